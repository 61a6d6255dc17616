"""Learn-then-Test: a threshold whose accepted answers are seldom wrong, with a guarantee."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cusp_agents.metrics.ranking import Flags, Floats

_CANDIDATES = 41
_MOST_NEEDED = 10**7


@dataclass(frozen=True)
class Outcomes:
    """Shaped (questions, chances): a score, infinite if there is none, and whether it was wrong.

    A question is accepted at its first chance whose score is within the threshold.
    """

    scores: Floats
    wrong: Flags

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, part: slice) -> "Outcomes":
        return Outcomes(self.scores[part], self.wrong[part])

    def stops(self, threshold: float) -> NDArray[np.intp]:
        """The chance at which each question is accepted; -1 if it never is."""
        within = self.scores <= threshold
        return np.where(within.any(1), within.argmax(1), -1)

    def tally(self, threshold: float) -> tuple[int, int]:
        """How many answers are accepted, and how many of those are wrong."""
        stops = self.stops(threshold)
        rows = np.flatnonzero(stops >= 0)
        return len(rows), int(self.wrong[rows, stops[rows]].sum())


def p_value(accepted: int, errors: int, risk: float) -> float:
    """The chance of so few errors, were the true rate `risk`."""
    from scipy.special import bdtr

    return float(bdtr(errors, accepted, risk)) if accepted else 1.0


def candidates(outcomes: Outcomes) -> list[float]:
    """Thresholds from strict to lenient, spread evenly over the questions' scores."""
    lowest = outcomes.scores.min(1, initial=np.inf)
    if not len(finite := lowest[np.isfinite(lowest)]):
        return []
    found = np.quantile(finite, np.linspace(0, 1, _CANDIDATES), method="higher")
    return [value + 1e-9 for value in np.unique(found).tolist()]  # so float error splits no tie


def plan(fitting: Outcomes, certifying: int, risk: float) -> list[float]:
    """The thresholds to test, in order. It sees no question that will be used to test them.

    The strictest thresholds accept too few questions to pass, and the first failure ends the
    test. So the order starts where passing looks likeliest, and grows more lenient from there.
    """
    grid = candidates(fitting)

    def promise(threshold: float) -> float:
        accepted, errors = fitting.tally(threshold)
        rate = (errors + risk) / (accepted + 2)
        expected = accepted * certifying / len(fitting)
        # Where even no error at all would hardly pass, only accepting more can help.
        shortfall = 1e3 / accepted if (1 - risk) ** expected > 0.05 else 0.0
        return (risk - rate) * math.sqrt(expected) - shortfall

    return grid[grid.index(max(grid, key=promise)) :] if grid else []


def certify(order: list[float], outcomes: Outcomes, risk: float, delta: float) -> float | None:
    """The last threshold of `order` before the first that fails its test."""
    kept = None
    for threshold in order:
        if p_value(*outcomes.tally(threshold), risk) > delta:
            break
        kept = threshold
    return kept


def questions_needed(outcomes: Outcomes, risk: float, delta: float) -> int | None:
    """How many questions a test needs if the rates seen here hold; None if none is below `risk`."""
    needs = []
    for accepted, errors in map(outcomes.tally, candidates(outcomes)):
        size = math.ceil(math.log(delta) / math.log1p(-risk))
        if errors >= risk * accepted:
            continue
        while size < _MOST_NEEDED and p_value(size, round(size * errors / accepted), risk) > delta:
            size += 1 + size // 50
        needs.append(math.ceil(size * len(outcomes) / accepted))
    return min(needs, default=None)
