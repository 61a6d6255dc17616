"""Pooling in a batch against a plain Python loop: python -m benchmarks.pooling"""

import math

import numpy as np

from benchmarks.measuring import spread, timed
from cusp_agents.pooling import pool_counts

QUESTIONS, MODELS, CLASSES = 10_000, 3, 4


def plainly(counts: list[list[int]]) -> tuple[int, float, float]:
    """The winner, U and D of one question."""

    def bits(shares: list[float]) -> float:
        return -sum(share * math.log2(share) for share in shares if share)

    opinions = [[count / sum(row) for count in row] for row in counts]
    pool = [sum(column) / len(opinions) for column in zip(*opinions, strict=True)]
    whole, classes = bits(pool), sum(share > 0 for share in pool)
    jsd = whole - sum(map(bits, opinions)) / len(opinions)
    if classes == 1:
        return pool.index(max(pool)), 0.0, 0.0
    span = math.log2(min(len(opinions), classes))
    return pool.index(max(pool)), whole / math.log2(classes), jsd / span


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


if __name__ == "__main__":
    main()
