"""The CPU time of `demo`'s trajectories beside two busy processes, over that on a quiet machine.

    python -m benchmarks.threads SCIENCEQA_DIR [--questions 3] [--loaded]

With --loaded, other work keeps the machine busy already. No process is added, and one thread,
which never waits for another, stands in for the quiet machine.
"""

import argparse
import asyncio
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib import import_module

from benchmarks.measuring import spread
from cusp_agents import Team, ask
from cusp_agents.datasets import load_dataset
from cusp_agents.runner.preflight import Shape, try_models


def _trajectories(path: str, count: int, threads: int, spinning: bool) -> list[float]:
    """The CPU seconds of each question. It must run in a process that has not imported torch."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    import_module("cusp_agents.backends.embedded")
    if spinning:
        del os.environ["OMP_WAIT_POLICY"]
    team, seconds = Team("demo"), []
    asyncio.run(team.check())
    asyncio.run(try_models(team, Shape()))
    for item in load_dataset(team.scenario.data.at(path), count):
        asked, started = item.question, time.process_time()
        ask(asked.text, [*item.images], choices=asked.choices, hint=asked.hint, scenario=team)
        seconds.append(time.process_time() - started)
    return seconds


def measure(path: str, count: int, threads: int, busy: int, *, spinning: bool) -> list[float]:
    """Time the questions in a new process, beside `busy` others."""
    with ExitStack() as stack:
        for _ in range(busy):
            other = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(other.kill)
        process = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        return process.submit(_trajectories, path, count, threads, spinning).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="SCIENCEQA_DIR")
    parser.add_argument("--questions", type=int, default=3)
    parser.add_argument("--loaded", action="store_true")
    given = parser.parse_args()
    work, cores = (given.data, given.questions), os.cpu_count() or 1
    quiet = measure(*work, 1 if given.loaded else cores, 0, spinning=False)
    print(f"quiet: {spread(quiet, '.1f')} s", flush=True)
    for name, spinning in {"the default": False, "OpenMP's own default": True}.items():
        busy = measure(*work, cores, 0 if given.loaded else 2, spinning=spinning)
        ratios = [ours / theirs for ours, theirs in zip(busy, quiet, strict=True)]
        print(f"busy, {name}: {spread(ratios)} times that", flush=True)


if __name__ == "__main__":
    main()
