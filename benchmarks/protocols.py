"""The time of `selective` over that of `demo`, which take turns on the same questions.

python -m benchmarks.protocols SCIENCEQA_DIR [--limit N]
"""

import argparse
import asyncio
import time

from benchmarks.measuring import spread
from cusp_agents import Team, ask
from cusp_agents.datasets import load_dataset
from cusp_agents.runner.preflight import Shape, try_models


def compare(path: str, limit: int) -> None:
    """Print each question's CPU seconds, then the ratios. The models are loaded beforehand."""
    teams = {"demo": Team("demo")}
    # With other options it has engines of its own, and so none of the pictures that `demo` cached.
    teams["selective"] = Team("selective", overrides={"subagents.*.options.batch_requests": 15})
    for team in teams.values():
        asyncio.run(team.check())
        asyncio.run(try_models(team, Shape()))
    seconds: dict[str, list[float]] = {name: [] for name in teams}
    for item in load_dataset(teams["demo"].scenario.data.at(path), limit):
        question = item.question
        for name, team in teams.items():
            started = time.process_time()
            trace = ask(
                question.text,
                [*item.images],
                choices=question.choices,
                hint=question.hint,
                scenario=team,
            )
            seconds[name].append(taken := time.process_time() - started)
            print(f"{question.id} {name}: {taken:.1f} s, {len(trace.rounds)} rounds", flush=True)
    for name, own in seconds.items():
        ratios = [ours / theirs for ours, theirs in zip(own, seconds["demo"], strict=True)]
        print(f"{name}: {sum(own) / len(own):.1f} s a question; over demo's, {spread(ratios)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="SCIENCEQA_DIR")
    parser.add_argument("--limit", type=int, default=4)
    arguments = parser.parse_args()
    compare(arguments.data, arguments.limit)
