"""How quickly each over-limit input is refused under a 2 GB cap: python -m benchmarks.refusals

The time is the whole command's, start-up included. No model is contacted.
"""

import json
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from cusp_agents import limits

MEMORY_CAP = 2 * 2**30


def _png(width: int, height: int) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(1000)))


def cases(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each limit's name, and arguments of `cusp` that pass it."""

    def file(name: str, start: str | bytes, size: int = 0) -> str:
        with (folder / name).open("wb") as handle:
            handle.write(start.encode() if isinstance(start, str) else start)
            handle.truncate(size or None)  # a hole, which takes no room on disk
        return str(folder / name)

    def row(**fields: object) -> list[str]:
        return ["score", file("row.jsonl", json.dumps({"id": 1, "samples": {"a": "A"}} | fields))]

    ask = ["ask", "Which?", "--scenario", "paper", "--image"]
    run = ["run", "paper", "--out", str(folder / "run"), "--data"]
    yield "pixels", [*ask, file("huge.png", _png(60_000, 60_000))]
    yield "image bytes", [*ask, file("long.png", _png(9, 9), 3 * 2**30)]
    yield "document bytes", [*run, file("long.json", "[" + " " * 5000, 3 * 2**30)]
    yield "document values", [*run, file("many.json", "[" + "0," * limits.DOCUMENT_VALUES + "0]")]
    yield "line bytes", ["score", file("line.jsonl", "{" + " " * 5000, 3 * 2**30)]
    yield "CSV line bytes", [*run, file("line.csv", "question\n" + "x" * 5000, 3 * 2**30)]
    yield "columns", [*run, file("wide.csv", "question" + ",x" * 100_000)]
    yield "nesting", ["score", file("deep.jsonl", "[" * 500_000 + "]" * 500_000)]
    yield "options", row(choices=list(map(str, range(100_000))))
    yield "text", row(question="x" * 5_000_000)
    yield "samples in a row", row(samples={"a": ["A"] * 500_000})
    yield "reply length", row(samples={"a": "A " * 2_000_000})
    yield "scenario bytes", ["run", file("long.toml", "#", 3 * 2**30)]
    for key in ("samples", "rounds", "captioner.max_tokens"):
        yield key, ["run", "paper", "--set", f"{key}=1000000000"]


def capped(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    """Run `cusp` with its memory capped."""
    return subprocess.run(
        [sys.executable, "-m", "cusp_agents", *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for name, arguments in cases(Path(temporary)):
            started = time.perf_counter()
            done = capped(arguments)
            seconds, line = time.perf_counter() - started, done.stderr.partition("\n")[0]
            print(f"{name:22} {seconds:.2f} s, status {done.returncode}: {line[-90:]}")
