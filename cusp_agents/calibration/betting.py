"""Certifying a risk by betting against it: plain functions on arrays of scores and losses.

A loss is 1 for a wrong answer and 0 for a right one, or a share between them for a group of parts
that fail together. A bettor starts with a wealth of 1, and each accepted answer multiplies it by
1 + stake × (risk − loss). If the true risk is higher than `risk` the bet is unfavourable, and by
Ville's inequality the wealth ever reaches 1 / δ with a probability of at most δ. Reaching it is
therefore a certificate. See Waudby-Smith and Ramdas, arXiv 2010.09686.

Each row of an array must be an independent question, drawn like those that the guarantee is for.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cusp_agents.metrics.ranking import Flags, Floats

Indices = NDArray[np.intp]

_BOLDEST = 0.78  # the largest share of the wealth that one error may cost
_HORIZON = 0.7  # a stake is tuned for this share of the labels
_TIE = 1e-9  # scores this close differ by rounding alone
_RUNGS = range(20, 101, 5)  # the coverages of a ladder's thresholds, in percent
_STARTS = {20: 0.02, 40: 0.96, 70: 0.02}  # the share of δ that enters a ladder at these rungs
_MOST_QUESTIONS = 10**7


def share_of_try(number: int) -> float:
    """Return the share of δ for a try on the same labels, counted from 1. They add up to 1."""
    return 0.8 if number == 1 else 0.2 / ((number - 1) * number)


def _stake(labels: ArrayLike, risk: float, delta: float) -> Floats:
    """Return the stake that certifies the narrowest margin with so many labels."""
    spread = risk * (1 - risk) * _HORIZON * np.maximum(labels, 1)
    return np.asarray(np.minimum(np.sqrt(-2 * math.log(delta) / spread), _BOLDEST / (1 - risk)))


def _growth(rates: Floats, stake: Floats, risk: float) -> Floats:
    """Return the mean gain in log wealth from one accepted answer, at these rates of error."""
    return np.asarray((1 - rates) * np.log1p(stake * risk) + rates * np.log1p(stake * (risk - 1)))


def certify_threshold(scores: Floats, losses: Floats, risk: float, delta: float) -> float | None:
    """Find the most lenient threshold on `scores` whose accepted answers are within `risk`.

    All thresholds are tested at once, on every label, and the chance that any false one passes
    is at most `delta`. The labels must be a random sample whose size was fixed beforehand.

    Proof. Let g be a question's factor, s its score, and W(t) the product of g where s ≤ t. Give
    each question with s > t the factor c(t) = (1 − E[g; s ≤ t]) / P(s > t). The product of all
    factors is then a martingale in t that starts at 1. At a false threshold E[g; s ≤ t] is at most
    P(s ≤ t), so c(t) ≥ 1 and the martingale is at least W(t). As E[g; s ≤ t] only grows, c is not
    negative below such a threshold either. Ville's inequality thus covers them all together.

    Args:
        scores: Lower is surer. NaN or infinity is never accepted.

    >>> scores = np.arange(100) / 100
    >>> certify_threshold(scores, (scores >= 0.5) * 1.0, risk=0.1, delta=0.1)
    0.505
    """
    order = np.argsort(scores)[: np.isfinite(scores).sum()]
    ranked, stake = scores[order], _stake(len(scores), risk, delta)
    log_wealth = np.log1p(stake * (risk - losses[order])).cumsum()
    gaps = np.diff(ranked, append=np.inf)
    passing = np.flatnonzero((log_wealth >= -math.log(delta)) & (gaps > 2 * _TIE))
    if not len(passing):
        return None
    last = passing[-1]
    return float(ranked[last] + (gaps[last] / 2 if np.isfinite(gaps[last]) else _TIE))


def could_certify(labels: int, risk: float, delta: float) -> bool:
    """Tell whether so many labels would pass if no answer were wrong."""
    return labels * math.log1p(_stake(labels, risk, delta) * risk) >= -math.log(delta)


def questions_needed(scores: Floats, losses: Floats, risk: float, delta: float) -> int | None:
    """Estimate the sample that `certify_threshold` needs if these rates hold; None if none does."""
    thresholds, _ = threshold_ladder(scores)
    accepted = scores[:, None] <= thresholds
    rates, coverages = losses @ accepted / accepted.sum(0), accepted.mean(0)
    size = len(scores)
    while (rates < risk).any() and size < _MOST_QUESTIONS:
        size += 1 + size // 20
        gains = size * coverages * _growth(rates, _stake(size, risk, delta), risk)
        if gains.max() >= -math.log(delta):
            return size
    return None


def threshold_ladder(scores: Floats) -> tuple[Floats, Floats]:
    """Place thresholds from strict to lenient at quantiles, and give each its share of δ.

    The scores need no labels. They must be of other questions than the `Ladder` is tested on.
    """
    if not len(finite := scores[np.isfinite(scores)]):
        return np.empty(0), np.empty(0)
    thresholds = np.unique(np.percentile(finite, _RUNGS, method="higher")) + _TIE
    coverages, shares = 100 * (finite[:, None] <= thresholds).mean(0), np.zeros(len(thresholds))
    for coverage, share in _STARTS.items():
        shares[np.abs(coverages - coverage).argmin()] += share  # ties may put no rung just there
    return thresholds, shares


@dataclass(frozen=True)
class Ladder:
    """Learn-then-Test on a stream of questions, for policies ordered from safe to ambitious.

    Each policy, or rung, is tested with its own share of δ, and with all that the rung before it
    had if that one passed. A missing label counts as an error. So the labels may be picked in any
    way and looked at any number of times: the chance that a false rung ever passes is at most
    `delta`. The rungs, the shares and the stream's order must be fixed without these labels.

    Proof. A missing label only lowers a rung's wealth, so a false rung passes with a probability
    of at most the δ that it is tested with. Until one does, that is at most the shares since the
    false rung before it, and those sums add up to `delta` at most.

    Attributes:
        accepted: [question, rung], in the stream's random order.
        losses: [question, rung], or [question, 1] if all rungs give the same answer. NaN is a
            question without a label.
        shares: Of δ, for each rung. They add up to 1 at most.
        stakes: For each rung, if not those that suit losses of 0 or 1. They must use no label.

    >>> accepted = np.ones((100, 1), bool)
    >>> losses = np.where(np.arange(100) < 20, 0.0, np.nan)[:, None]
    >>> ladder = Ladder(accepted, losses, np.ones(1), risk=0.1, delta=0.1)
    >>> ladder.best, ladder.next_to_label(3).tolist()
    (None, [20, 21, 22])
    """

    accepted: Flags
    losses: Floats
    shares: Floats
    risk: float
    delta: float
    stakes: Floats | None = None

    @property
    def passed(self) -> Flags:
        """Whether each rung is certified."""
        return self._tests[0]

    @property
    def best(self) -> int | None:
        """The highest rung that is certified."""
        return int(np.flatnonzero(self.passed)[-1]) if self.passed.any() else None

    @property
    def coverages(self) -> Floats:
        """The share of the stream that each rung accepts."""
        return np.asarray(self.accepted.sum(0) / max(len(self.accepted), 1))

    @cached_property
    def labels_needed(self) -> Floats:
        """About how many more labels would certify each rung that is under test.

        It is infinite for the other rungs, and where the errors so far leave little hope.
        """
        levels, known = self._tests[1], self.accepted & ~np.isnan(self.losses)
        counts, errors = known.sum(0), np.where(known, self.losses, 0).sum(0)
        rates = (errors + 0.5) / (counts + 2 / self.risk)  # a quarter of the risk, until known
        growth = _growth(rates, _stake(counts + 1 / self.risk, self.risk, self.delta), self.risk)
        hopeful = (growth > 0) & (levels > 0)
        hopeful &= (self.accepted & ~known).any(0)
        if self.best is not None:
            hopeful[: self.best + 1] = False
        log_wealth = self._log_gains(np.where(known, self.losses, self.risk)).sum(0)
        needed = np.full(len(levels), np.inf)
        lacking = -np.log(levels[hopeful]) - log_wealth[hopeful]
        needed[hopeful] = np.maximum(np.ceil(lacking / growth[hopeful]), 1)
        return needed

    @property
    def target(self) -> int | None:
        """The rung that promises the most coverage for a label; None if none is hopeful."""
        if not np.isfinite(self.labels_needed).any():
            return None
        coverages = self.coverages
        gains = coverages - (0 if self.best is None else coverages[self.best])
        return int(np.argmin(self.labels_needed / np.maximum(gains, _TIE)))

    def next_to_label(self, count: int) -> Indices:
        """Pick the places in the stream of up to `count` questions, most worth labelling first.

        They are the earliest unlabelled ones that the target accepts. A batch that is larger
        than the target needs aims at a higher rung, whose questions include the target's.
        """
        unlabelled = self.accepted & np.isnan(self.losses)
        if not unlabelled.any():
            return np.empty(0, np.intp)
        coverages, rung = self.coverages, self.target
        if rung is None:
            rung = int(self.shares.argmax()) if self.best is None else self.best + 1
        else:
            have = np.count_nonzero(self.accepted[:, rung]) - unlabelled[:, rung].sum()
            surplus = (have + count) / (have + self.labels_needed[rung])
            within_reach = np.flatnonzero(coverages <= coverages[rung] * max(surplus, 1) ** 0.7)
            rung = int(within_reach[-1])
        first_rung = np.where(unlabelled.any(1), unlabelled.argmax(1), -1)
        places = np.flatnonzero(first_rung >= 0)
        return places[np.argsort(np.maximum(first_rung[places], rung), kind="stable")][:count]

    def _log_gains(self, losses: Floats) -> Floats:
        if (stakes := self.stakes) is None:
            stakes = _stake(self.accepted.cumsum(0), self.risk, self.delta)
        return np.asarray(np.log1p(stakes * (self.risk - losses)) * self.accepted)

    @cached_property
    def _tests(self) -> tuple[Flags, Floats]:
        """Whether each rung passed, and the δ that it was tested with."""
        log_wealth = self._log_gains(np.nan_to_num(self.losses, nan=1.0)).cumsum(0)
        peaks = log_wealth.max(0, initial=0)
        passed, levels, carried = np.zeros(len(peaks), np.bool_), self.shares * self.delta, 0.0
        for rung, peak in enumerate(peaks):
            levels[rung] += carried
            passed[rung] = levels[rung] > 0 and peak >= -math.log(levels[rung])
            carried = levels[rung] if passed[rung] else 0.0
        return passed, levels
