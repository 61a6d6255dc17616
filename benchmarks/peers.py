"""The embedded backend against llama-server and careful `transformers`, under the same scenarios.

    python -m benchmarks.peers SCIENCEQA_DIR [LLAMA_SERVER GGUF_DIR] [--questions 5] [--starts 3]

GGUF_DIR has a folder for each model, by its name, with model.gguf and mmproj.gguf in float16.
Each side has a process of its own, and they take turns on each question. Every side has a thread
for each core, so the machine must be quiet. On a busy one, use --brief with OMP_NUM_THREADS=1:
it takes the CPU time of trajectories alone, against the fastest peer alone.
"""

import argparse
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from json import dumps
from pathlib import Path
from typing import Any

import httpx
from tenacity import retry, stop_after_delay, wait_fixed

from benchmarks.measuring import spread
from cusp_agents import Team, ask, load_scenario
from cusp_agents.backends import BACKENDS
from cusp_agents.datasets import Item, load_dataset
from cusp_agents.scenario import DataSpec
from cusp_agents.support.plugins import load_object

WORK = {"trajectory": "demo", "static question": "scienceqa"}
ALONE = {"subagents.256m": False, "subagents.500m-padded": False}
OURS = {"embedded": "native", "embedded, auto": "auto"}
CAREFUL = {"transformers, float32": "float32", "transformers, bfloat16": "bfloat16"}
SERVER = "llama-server"
SIDES = ["embedded", "transformers, float32", SERVER]
BFLOAT_SIDES = ["embedded, auto", "transformers, bfloat16"]  # for a CPU with such instructions
COMMAND = "import benchmarks.peers; from cusp_agents.cli import main; raise SystemExit(main())"
Settings = dict[str, Any]

BACKENDS.register("careful", lambda spec: load_object("benchmarks.careful:Careful")(spec))


@dataclass(frozen=True)
class Servers:
    """llama-server and the folder of its models."""

    program: Path
    models: Path

    @contextmanager
    def serving(self, names: Iterable[str]) -> Iterator[dict[str, tuple[str, int]]]:
        """A server for each model, with its url and its process."""
        with ExitStack() as stack:
            started = {}
            for name in names:
                with socket.create_server(("127.0.0.1", 0)) as free:
                    port = free.getsockname()[1]
                files = self.models / Path(name).name
                line = [self.program, "-m", files / "model.gguf", "--mmproj", files / "mmproj.gguf"]
                line += ["--alias", name, "--host", "127.0.0.1", "--port", port]
                line += ["-np", 11, "-kvu", "-c", 8192, "-t", os.cpu_count()]
                process = subprocess.Popen([*map(str, line)], stderr=subprocess.DEVNULL)
                stack.enter_context(process)
                stack.callback(process.kill)
                started[name] = f"http://127.0.0.1:{port}/v1", process.pid
            for url, _ in started.values():
                _await(url)
            yield started


@retry(wait=wait_fixed(0.05), stop=stop_after_delay(120), reraise=True)
def _await(url: str) -> None:
    httpx.get(f"{url}/health", trust_env=False).raise_for_status()


def _tables(scenario: str, changes: Settings | None = None) -> dict[str, str]:
    """The model of each of the scenario's tables."""
    loaded = load_scenario(scenario, changes or {})
    tables = {f"subagents.{name}": spec.model for name, spec in loaded.subagents.items()}
    roles = {"captioner": loaded.captioner, "orchestrator": loaded.orchestrator}
    return tables | {role: spec.model for role, spec in roles.items() if spec}


def _settings(side: str, tables: dict[str, str], served: dict[str, tuple[str, int]]) -> Settings:
    def keys(model: str) -> Settings:
        if side in OURS:
            return {"options.precision": OURS[side]}
        if side in CAREFUL:
            return {"backend": "careful", "options.dtype": CAREFUL[side]}
        return {"backend": "openai", "url": served[model][0]}

    return {f"{table}.{k}": v for table, model in tables.items() for k, v in keys(model).items()}


def first_answer(side: str, item: Item, servers: Servers) -> float:
    """The seconds from nothing running to the end of `cusp ask`, with the 500M model alone."""
    tables, question = _tables("scienceqa", ALONE), item.question
    started = time.perf_counter()
    with servers.serving(tables.values() if side == SERVER else []) as served:
        line = ["ask", question.text, "--scenario=scienceqa", f"--image={item.images[0]!s}"]
        line += [f"--choice={choice}" for choice in question.choices]
        line += [
            f"--set={k}={dumps(v)}" for k, v in (ALONE | _settings(side, tables, served)).items()
        ]
        subprocess.run([sys.executable, "-c", COMMAND, *line], check=True, capture_output=True)
        return time.perf_counter() - started


@cache
def _team(scenario: str, settings: tuple[tuple[str, Any], ...]) -> Team:
    return Team(scenario, overrides=dict(settings))


def _answer(scenario: str, settings: Settings, item: Item, brief: bool) -> float:
    team, question = _team(scenario, tuple(settings.items())), item.question
    clock = time.process_time if brief else time.perf_counter
    started = clock()
    trace = ask(
        question.text, [*item.images], choices=question.choices, hint=question.hint, scenario=team
    )
    seconds = clock() - started
    if not any(each.scores for each in trace.rounds):
        raise SystemExit(f"{settings} gave no usable draw, so its time means nothing")
    return seconds


def _peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def warm(
    names: list[str], items: list[Item], servers: Servers, brief: bool
) -> dict[str, dict[str, list[float]]]:
    """The seconds of each kind of work on each side, with the models loaded. Prints the memory."""
    works = [*WORK.items()][: 1 if brief else None]
    seconds: dict[str, dict[str, list[float]]] = {work: defaultdict(list) for work, _ in works}
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        models = {*_tables("demo").values()} if SERVER in names else set()
        served = stack.enter_context(servers.serving(models))
        sides = {side: stack.enter_context(ProcessPoolExecutor(1, spawn)) for side in names}
        for number, item in enumerate(items):
            work, scenario = works[number % len(works)]  # so no picture is seen twice
            for side, process in sides.items():
                settings = _settings(side, _tables(scenario), served)
                taken = process.submit(_answer, scenario, settings, item, brief).result()
                print(f"{item.question.id}, {work}, {side}: {taken:.1f} s", flush=True)
                if number >= len(works):  # the first of each kind warms up
                    seconds[work][side].append(taken)
        for side, process in sides.items():
            processes = [process.submit(os.getpid).result()]
            processes += [pid for _, pid in served.values() if side == SERVER]
            print(f"{side}: a peak of {sum(map(_peak_megabytes, processes)):,.0f} MB")
    return seconds


def report(work: str, seconds: dict[str, list[float]]) -> None:
    print(f"\n{work}")
    for side, own in seconds.items():
        print(f"  {side}: {spread(own, '.1f')} s")
        for ours in (each for each in OURS if each in seconds and side not in OURS):
            ratios = [a / b for a, b in zip(own, seconds[ours], strict=True)]
            print(f"    over {ours}: {spread(ratios)}", flush=True)


def main() -> None:
    from cusp_agents.backends.embedded import linear  # here, or every side would load torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for name in ("program", "models"):
        parser.add_argument(name, type=Path, nargs="?")
    parser.add_argument("--questions", type=int, default=5)
    parser.add_argument("--starts", type=int, default=3)
    parser.add_argument("--brief", action="store_true")
    given = parser.parse_args()
    servers = Servers(given.program, given.models)
    count = (1 + given.questions) * (1 if given.brief else len(WORK))
    items = [*load_dataset(DataSpec(path=str(given.data)), count)]
    sides = [side for side in SIDES if side != SERVER or given.models]
    sides += BFLOAT_SIDES * linear.has_bfloat_instructions()
    if given.brief:
        sides = ["embedded", [side for side in sides if side in CAREFUL][-1]]
    for work, seconds in warm(sides, items, servers, given.brief).items():
        report(work, seconds)
    if not given.brief:
        firsts = items[: given.starts]
        starts = [{side: first_answer(side, item, servers) for side in sides} for item in firsts]
        report("first answer", {side: [start[side] for start in starts] for side in sides})


if __name__ == "__main__":
    main()
