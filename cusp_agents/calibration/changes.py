"""Tests for a change in a stream of questions, which keep their rate however often they are read.

Each bets that the stream has changed, from every possible start at once. While it has not, the
wealth reaches 1 / α with a probability of at most α, at whatever time (Ville's inequality).
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cusp_agents.metrics.bootstrap import numbered
from cusp_agents.metrics.ranking import Floats, ratio
from cusp_agents.store.table import RunTable

SHARES = {"scores": 0.25, "member": 0.4, "guarantee": 0.35}  # of α; the members split theirs

_POWERS = np.array([[0.4], [0.75]])  # bets that grow as a p-value shrinks
_CUTS = np.array([[0.2], [0.5]])  # bets on a p-value below these
_KEPT = 0.15  # the share of the wealth that such a bet does not stake
_EXCESSES = np.array([[0.03], [0.1], [0.25]])  # errors beyond the risk, that an audit bets on
_AT_ONCE = 0.5  # the share of the wealth that bets on a change before the first question
_PATIENCE = 100  # half of the rest bets on a change within so many questions


class Wealth(NamedTuple):
    """How strongly a stream has changed.

    Attributes:
        log_wealth: After each question.
        log_gains: [bet, question].
    """

    log_wealth: Floats
    log_gains: Floats

    @classmethod
    def of(cls, gains: Floats) -> "Wealth":
        """Spread a wealth of 1 over the bets [bet, question] and over the starts of a change."""
        log_gains = np.log(gains)
        waiting = (1 - _AT_ONCE) * _PATIENCE / (_PATIENCE + np.arange(gains.shape[1]))
        starts = -np.diff(waiting, prepend=1)
        totals = log_gains.cumsum(1)
        started = totals + np.logaddexp.accumulate(np.log(starts) - (totals - log_gains), axis=1)
        mixed = np.logaddexp.reduce(started, axis=0) - np.log(len(gains))
        return cls(np.logaddexp(mixed, np.log(waiting)), log_gains)

    @property
    def p_value(self) -> float:
        """The lowest rate of false alarms at which it would have raised one by now."""
        return float(np.exp(-self.log_wealth.max(initial=0)))

    def alarm(self, alpha: float) -> tuple[int, int] | None:
        """Return where the change likeliest began and where it was found, if it was."""
        if not len(crossed := np.flatnonzero(self.log_wealth >= -np.log(alpha))):
            return None
        found = int(crossed[0])
        since_each_start = self.log_gains[:, found::-1].cumsum(1).max(0)
        return found - int(since_each_start.argmax()), found


def conformal_p_values(reference: Sequence[float], values: Floats, ties: Floats) -> Floats:
    """Rank each value among all before it. While nothing changes, the ranks are uniform.

    Args:
        ties: A uniform random number for each value, which places it among its equals.
    """
    seen, ranks = sorted(reference), np.empty(len(values))
    for place, value in enumerate(values.tolist()):
        below, up_to = bisect_left(seen, value), bisect_right(seen, value)
        ranks[place] = (below + ties[place] * (up_to - below + 1)) / (len(seen) + 1)
        seen.insert(up_to, value)
    return ranks


def against_uniform(*p_values: Floats) -> Wealth:
    """Bet that any of these series of p-values has become small: a conformal test martingale."""
    smooth = [_POWERS * each ** (_POWERS - 1) for each in p_values]
    steps = [_KEPT + (1 - _KEPT) * (each < _CUTS) / _CUTS for each in p_values]
    return Wealth.of(np.vstack([*smooth, *steps]))


def against_risk(losses: Floats, risk: float) -> Wealth:
    """Bet that accepted answers are wrong more often than `risk`."""
    return Wealth.of(1 + _EXCESSES / risk * (losses - risk))


def member_agreement(table: RunTable) -> dict[str, Floats]:
    """Measure, for each row, the overlap of each member's opinion with the nearest other one.

    The nearest, since a mean would make all members look changed when one has. A member that was
    asked and failed has 0, and one that was not asked or has nobody to agree with has NaN. The
    fields of one answer all get their mean.
    """
    opinions = table.opinions(row.direct or next(iter(row.rounds), None) for row in table.rows)
    shares = np.nan_to_num(ratio(opinions.own, opinions.own.sum(2, keepdims=True)))
    items, found = numbered(row.item for row in table.rows), {}
    for member, name in enumerate(table.members):
        others = np.delete(shares, member, axis=1)
        nearest = np.minimum(others, shares[:, member, None]).sum(2).max(1, initial=0)
        known = opinions.asked[:, member] & others.any((1, 2))
        means = ratio(np.bincount(items, nearest * known), np.bincount(items, known))
        found[name] = means[items].round(3)
    return found
