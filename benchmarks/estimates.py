"""`--estimate` against the bill, over the questions that were left after its trial.

python -m benchmarks.estimates SCIENCEQA loopback|queued|embedded
"""

import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measuring import spread
from cusp_agents import estimate, load_scenario, open_run, run
from cusp_agents.runner import Observer
from cusp_agents.scenario import Scenario
from cusp_agents.store.bills import bill_of
from tests.loopback import Fault, Loopback

PRICES = {"input_price": 2.5, "output_price": 10}
SHOWN = ("calls", "input_tokens", "output_tokens", "cost", "seconds")


class Clock(Observer):
    """Notes when the work on questions begins."""

    def started(self, total: int, done: int) -> None:
        self.began = time.perf_counter()


def errors(scenario: Scenario) -> dict[str, float]:
    """By how many percent each estimate is above what came to pass."""
    with TemporaryDirectory() as folder:
        found = estimate(scenario, out=(out := Path(folder, "run")))
        run(scenario, out=out, observer=(clock := Clock()))
        seconds = time.perf_counter() - clock.began
        spent = bill_of(open_run(out)).as_dict()["spent"]
    actual = {name: (spent[name] or 0) - found.amounts[name].spent for name in SHOWN[:-1]}
    actual["seconds"] = seconds
    return {name: 100 * (found.amounts[name].to_come / actual[name] - 1) for name in SHOWN}


def served(body: dict[str, Any]) -> Fault:
    """A token for four characters and 255 for a picture; 20 to 180 out, at 4 ms each."""
    parts = body["messages"][-1]["content"]
    read = sum(len(part["text"]) // 4 if "text" in part else 255 for part in parts)
    written = random.Random(body["seed"]).randint(20, 180)
    return Fault(stall=written * 0.004, usage={"prompt_tokens": read, "completion_tokens": written})


def main(data: str, kind: str) -> None:
    """A static ensemble on random samples of the data."""
    server: Any = Loopback()  # type: ignore[no-untyped-call]
    server.always = served
    settings: dict[str, object]
    member: dict[str, object]
    if kind != "embedded":
        slots = 2 if kind == "queued" else 32
        member = {"backend": "openai", "url": f"{server.url}/v1", "concurrency": slots, **PRICES}
        members = {name: {"model": name, **member} for name in "ab"}
        settings, size, first, repeats = {"samples": 2, "in_flight": 4}, 50, 5, 5
    else:
        member = {"model": "embedded:HuggingFaceTB/SmolVLM-256M-Instruct", "max_tokens": 24}
        members = {"256m": {**member, "options": {"precision": "half"}, **PRICES}}
        settings, size, first, repeats = {"opinions": "sampled", "rotations": False}, 12, 0, 1
    chosen = {"subagents": members, "data.path": data, "data.sample": size, **settings}
    found = [
        errors(load_scenario("scienceqa", {**chosen, "data.seed": first + n}))
        for n in range(repeats)
    ]
    for name in SHOWN:
        print(f"{name}: {spread([each[name] for each in found], '+.1f')} %")
    server.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
