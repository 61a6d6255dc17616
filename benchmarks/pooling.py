"""Pooling in a batch against a loop, and by the size of the team: python -m benchmarks.pooling"""

import math
import string
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.measuring import spread, timed
from cusp_agents import pool
from cusp_agents.judges.base import Pair
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Verdict

QUESTIONS, MODELS, CLASSES = 10_000, 3, 4
SMALL, LARGE, SAMPLES = 10, 100, 10


def plainly(counts: list[list[int]]) -> tuple[int, float, float]:
    """The winner, U and D of one question."""

    def bits(shares: list[float]) -> float:
        return -sum(share * math.log2(share) for share in shares if share)

    opinions = [[count / sum(row) for count in row] for row in counts]
    pooled = [sum(column) / len(opinions) for column in zip(*opinions, strict=True)]
    whole, classes = bits(pooled), sum(share > 0 for share in pooled)
    jsd = whole - sum(map(bits, opinions)) / len(opinions)
    if classes == 1:
        return pooled.index(max(pooled)), 0.0, 0.0
    span = math.log2(min(len(opinions), classes))
    return pooled.index(max(pooled)), whole / math.log2(classes), jsd / span


class Denying:
    """A judge that takes no time, so that only the work around its verdicts is measured."""

    name = "denying"

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        return [Verdict(premise=a, hypothesis=b, entails=False) for a, b in pairs]


def team(members: int, classes: int, exact: bool, random: np.random.Generator) -> dict[str, Any]:
    """Each member's samples or distribution. The answers are new, so that no cache has them."""
    words = random.choice([*string.ascii_lowercase], (classes, 7))
    answers = [f"a {''.join(word)} leaf" for word in words]
    drawn = [[answers[i] for i in row] for row in random.integers(classes, size=(members, SAMPLES))]
    return {
        f"m{member}": {text: own.count(text) / SAMPLES for text in own} if exact else own
        for member, own in enumerate(drawn)
    }


def by_members(exact: bool, growing: bool, judge: Denying | None = None) -> str:
    """The processor time of `pool` on a small team and on a large one, in turns."""
    random = np.random.default_rng(0)

    def seconds(members: int) -> float:
        samples = team(members, 3 * members if growing else CLASSES, exact, random)
        started = time.process_time()
        pool(samples, judge=judge)
        return time.process_time() - started

    pairs = [(seconds(SMALL), seconds(LARGE)) for _ in range(16)][1:]  # the first imports
    small, large = (spread([1e3 * pair[side] for pair in pairs], ".1f") for side in (0, 1))
    return f"{spread([b / a for a, b in pairs], '.1f')}; ms {large} against {small}"


def main() -> None:
    counts = np.random.default_rng(0).multinomial(10, [0.55, 0.25, 0.15, 0.05], (QUESTIONS, MODELS))
    lists = counts.tolist()

    def batch() -> object:
        pooled = pool_counts(counts)
        return pooled.winner, pooled.uncertainty, pooled.conflict

    expected = np.array([plainly(one) for one in lists]).T
    np.testing.assert_allclose(np.array(batch())[1:], expected[1:], atol=1e-9)
    pairs = [(timed(lambda: [plainly(one) for one in lists]), timed(batch)) for _ in range(15)]
    print(f"µs a question, loop:  {spread([1e6 * loop / QUESTIONS for loop, _ in pairs])}")
    print(f"µs a question, batch: {spread([1e6 * ours / QUESTIONS for _, ours in pairs])}")
    print(f"ratio: {spread([loop / ours for loop, ours in pairs], '.1f')}")
    print(f"pool with {LARGE} members, against {SMALL}:")
    for kind, exact in (("distributions", True), ("samples", False)):
        print(f"  {kind}, {CLASSES} classes: {by_members(exact, growing=False)}")
        print(f"  {kind}, 3 classes a member: {by_members(exact, growing=True)}")
    print(f"  samples, {CLASSES} classes, judged: {by_members(False, False, Denying())}")


if __name__ == "__main__":
    main()
