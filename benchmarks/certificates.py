"""A gate's coverage and false certificates: python -m benchmarks.certificates SAMPLES.jsonl...

Each file of `cusp score` gives a population: the uniform pool of its three most accurate members,
on one row of each group. A trial draws its questions from that with replacement, so the
population's error at the threshold is the truth. No certificate counts as a coverage of 0.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cusp_agents.calibration.betting import (
    Ladder,
    certify_threshold,
    share_of_try,
    threshold_ladder,
)
from cusp_agents.metrics.ranking import Floats

TRIALS, DELTA = 300, 0.1
FIRST_DELTA = DELTA * share_of_try(1)
BUDGETS = ((100, 0.1), (200, 0.05))  # labels and risk
STREAM, REFERENCE = 1400, 200  # as in a run of 1,600 questions


class Population(NamedTuple):
    """The score and the loss of each question."""

    scores: Floats
    losses: Floats

    def draw(self, random: Generator, size: int) -> "Population":
        """Draw questions with replacement."""
        rows = random.integers(len(self.scores), size=size)
        return Population(self.scores[rows], self.losses[rows])


def recorded(path: Path) -> Population:
    """Pool the three most accurate members of a file."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    letters = sorted(next(iter(rows[0]["samples"].values())))
    given = np.array([[[p[k] for k in letters] for p in row["samples"].values()] for row in rows])
    golds = np.array([letters.index(row["answer"]) for row in rows])
    best = np.argsort(-(given.argmax(2) == golds[:, None]).mean(0))[:3]
    pool = (given / given.sum(2, keepdims=True))[:, best].mean(1)
    _, first = np.unique([row["group"] for row in rows], return_index=True)
    return Population(1 - pool.max(1)[first], 1.0 * (pool.argmax(1) != golds)[first])


def simulated(error_rate: Callable[[Floats], Floats]) -> Population:
    """Give 10,000 even scores these chances of error."""
    scores = (np.arange(10_000) + 0.5) / 10_000
    return Population(scores, 1.0 * np.diff(error_rate(scores).cumsum().round(), prepend=0))


def at_random(population: Population, random: Generator, labels: int, risk: float) -> float | None:
    """Certify on a random sample."""
    return certify_threshold(*population.draw(random, labels), risk, FIRST_DELTA)


def aimed(
    population: Population, random: Generator, labels: int, risk: float, batch: int
) -> float | None:
    """Certify on labels that are picked in batches."""
    thresholds, shares = threshold_ladder(population.draw(random, REFERENCE).scores)
    scores, truth = population.draw(random, STREAM)
    accepted, losses = scores[:, None] <= thresholds, np.full((STREAM, 1), np.nan)
    batch = min(batch, labels)
    for _ in range(labels // batch):
        picked = Ladder(accepted, losses, shares, risk, FIRST_DELTA).next_to_label(batch)
        losses[picked, 0] = truth[picked]
    best = Ladder(accepted, losses, shares, risk, FIRST_DELTA).best
    return None if best is None else float(thresholds[best])


def cell(population: Population, thresholds: list[float | None], risk: float) -> str:
    """Give the mean coverage with its 95% interval, and the share of false certificates."""
    accepted = population.scores <= np.array(thresholds, np.float64)[:, None]
    coverage, false = accepted.mean(1), accepted @ population.losses > risk * accepted.sum(1)
    margin = 1.96 * coverage.std() / np.sqrt(len(coverage))
    return f"{100 * coverage.mean():.0f} ± {100 * margin:.0f} ({100 * false.mean():.1f})"


def retries(tries: int, trials: int = 3000) -> float:
    """Try useless signals until one passes, where every certificate is false."""
    random, passed = np.random.default_rng(0), 0
    for losses in 1.0 * (random.random((trials, 300)) < 0.1001):
        deltas = (DELTA * share_of_try(number + 1) for number in range(tries))
        found = (certify_threshold(random.random(300), losses, 0.1, delta) for delta in deltas)
        passed += any(threshold is not None for threshold in found)
    return passed / trials


def main(paths: list[Path]) -> None:
    """Print a row for each population and budget."""
    ways: dict[str, Callable[[Population, Generator, int, float], float | None]] = {
        "Random labels": at_random,
        "Aimed, 25 at a time": partial(aimed, batch=25),
        "Aimed, all at once": partial(aimed, batch=10**6),
    }
    populations = {path.stem: recorded(path) for path in paths}
    populations["wrong when surest"] = simulated(lambda s: np.where(s < 0.05, 0.35, 0.35 * s**3))
    populations["10.1% wrong"] = simulated(lambda s: 0.101 + 0 * s)
    print(f"| Questions | Labels and risk | {' | '.join(ways)} |")
    for name, population in populations.items():
        for labels, risk in BUDGETS:
            random = np.random.default_rng(2)
            found = (
                [way(population, random, labels, risk) for _ in range(TRIALS)]
                for way in ways.values()
            )
            cells = " | ".join(cell(population, thresholds, risk) for thresholds in found)
            print(f"| {name} | {labels} at {risk:.0%} | {cells} |", flush=True)
    print(f"False certificates after 1 and 20 signals: {retries(1):.1%}, {retries(20):.1%}")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
