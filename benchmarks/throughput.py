"""A run against a loopback server with a fixed latency and 64 slots, as a share of the ideal.

python -m benchmarks.throughput [--latency 0.5] [--questions 64]
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from benchmarks import scripted
from benchmarks.measuring import timed
from cusp_agents import open_run, run

SLOTS = 64


async def _serve(listener: socket.socket, latency: float) -> None:
    slots = asyncio.Semaphore(SLOTS)

    async def answer(body: bytes) -> object:
        if not body:
            return {"data": [{"id": "m"}]}
        request = json.loads(body)
        async with slots:
            await asyncio.sleep(latency)
        text = scripted.reply(str(request["messages"][-1]), request["seed"])
        return {"choices": [{"finish_reason": "stop", "message": {"content": text}}]}

    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"content-length: (\d+)", head.lower())
                body = json.dumps(
                    await answer(await reader.readexactly(int(length[1]) if length else 0))
                )
                writer.write(
                    f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
                )

    await (await asyncio.start_server(connection, sock=listener, backlog=512)).serve_forever()


def _server(listener: socket.socket, latency: float) -> None:
    asyncio.run(_serve(listener, latency))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.5)
    parser.add_argument("--questions", type=int, default=64)
    arguments = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=_server, args=(listener, arguments.latency), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    # A few requests more than the slots, so that a freed slot never waits for the client.
    model = {"backend": "openai", "model": "m", "url": url, "concurrency": SLOTS + 16}
    scenario = scripted.scenario(model, in_flight=SLOTS)
    import openai  # noqa: F401 - start-up is not part of the measure

    with tempfile.TemporaryDirectory() as folder:
        data, out = scripted.write_questions(Path(folder), arguments.questions), Path(folder, "run")
        seconds = timed(lambda: run(scenario, data=data, out=out))
        calls = sum(usage.draws for trace in open_run(out) for usage in trace.usage.values())
    ideal = calls * arguments.latency / SLOTS
    print(f"{calls:,} requests in {seconds:.1f} s; ideal {ideal:.1f} s: {ideal / seconds:.1%}")


if __name__ == "__main__":
    main()
