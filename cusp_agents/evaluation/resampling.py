"""One set of resampled questions under every figure, so that any two figures are paired.

A measure is an array: the figure on the questions themselves, then its value in each resample.
Differences and means of measures are measures.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from functools import partial
from itertools import chain

import numpy as np

from cusp_agents.evaluation.report import Estimate
from cusp_agents.metrics.bootstrap import (
    check_resampling,
    numbered,
    once,
    percentiles,
    resample_groups,
)
from cusp_agents.metrics.ranking import LANES, Flags, Floats, Ranking, Weights, ratio

Measure = Floats

RESAMPLES = 1000
_KEPT_CELLS = 2**27  # past this, resamples are drawn again for each figure
_JOINED_CELLS = 2**23  # up to this, they are one block
_WORKING_CELLS = 2**17  # so that the arrays of one step stay in the processor's cache
_NARROWEST = 16


class Resamples:
    """The bootstrap resamples of `size` questions. Those of one group are drawn together.

    Attributes:
        independent: The number of groups.
    """

    def __init__(
        self, size: int, resamples: int, seed: int, groups: Iterable[Hashable] | None = None
    ) -> None:
        check_resampling(resamples, seed)
        self.size, self.resamples, self.seed = size, resamples, seed
        self.groups = numbered(range(size) if groups is None else groups)
        self.independent = int(self.groups.max(initial=-1)) + 1
        self._kept = list(self._draw()) if size * resamples <= _KEPT_CELLS else None
        if self._kept and size * resamples <= _JOINED_CELLS:
            padding = np.zeros((size, -(1 + resamples) % LANES), np.uint16)
            self._kept = [np.hstack([*self._kept, padding])]
        self._heaviest = max(int(block.sum(0).max()) for block in self._kept or self._draw())

    def _draw(self) -> Iterator[Weights]:
        drawn = resample_groups(self.groups, self.resamples, self.seed)
        return (block.astype(np.uint16) for block in chain([once(self.size)], drawn))

    def _measure(
        self, metric: Callable[[Weights], Floats], rows: int, cells: int = _WORKING_CELLS
    ) -> Measure:
        width = max(cells // max(rows, 1) // LANES * LANES, _NARROWEST)
        return np.concatenate(
            [
                metric(block[:, start : start + width])
                for block in self._kept or self._draw()
                for start in range(0, block.shape[1], width)
            ]
        )[: 1 + self.resamples]

    def among(self, chosen: Flags) -> "Resamples":
        """The same resamples, of the chosen questions alone. One group has no interval."""
        part = copy(self)
        part.groups = numbered(self.groups[chosen])
        part.size, part.independent = len(part.groups), self.count(chosen)
        part._kept = [block[chosen] for block in self._kept or self._draw()]
        if part.independent == 1:
            part._kept = [once(part.size), np.zeros((part.size, self.resamples), np.uint16)]
        return part

    def count(self, chosen: Flags) -> int:
        """How many independent questions are among the chosen ones."""
        return len(np.unique(self.groups[chosen]))

    def rate(self, totals: Floats, counts: Floats) -> Measure:
        """The sum of each question's total over the sum of its count."""
        terms = np.stack([totals, counts])
        return self._measure(lambda weights: ratio(*terms @ weights), self.size)

    def mean(self, values: Floats) -> Measure:
        """The mean of one value a question, leaving out those that are NaN."""
        known = ~np.isnan(values)
        return self.rate(np.where(known, values, 0.0), known.astype(np.float64))

    def auroc(self, ranking: Ranking) -> Measure:
        metric = partial(ranking.auroc, heaviest=self._heaviest)
        return self._measure(metric, len(ranking), _JOINED_CELLS)

    def auarc(self, ranking: Ranking) -> Measure:
        metric = partial(ranking.auarc, heaviest=self._heaviest)
        return self._measure(metric, len(ranking), _JOINED_CELLS)

    def coverage(self, ranking: Ranking, among: Flags, risk: float) -> Measure:
        """The largest share of the questions `among` that a threshold accepts within `risk`."""
        accepted = self._measure(partial(ranking.coverage, risk=risk), len(ranking))
        return ratio(accepted, self._measure(lambda w: among.astype(np.float64) @ w, self.size))


def only(values: Floats, chosen: Flags) -> Floats:
    """`values` with NaN, which leaves a question out, for all but the chosen ones."""
    return np.where(chosen, values, np.nan)


def rank(scores: Floats, right: Floats) -> Ranking:
    """The questions by score. NaN in `right` leaves one out; no score (NaN) is the highest."""
    rows = np.flatnonzero(~np.isnan(right))
    return Ranking(np.where(np.isnan(scores), np.inf, scores)[rows], right[rows] == 0, rows)


def average(measures: Iterable[Measure]) -> Measure:
    """The mean of the measures that are defined."""
    stacked = np.stack(list(measures))
    return ratio(np.nansum(stacked, 0), (~np.isnan(stacked)).sum(0))


def estimate(measure: Measure) -> Estimate:
    """The figure and its interval."""
    if np.isnan(measure[0]):
        return Estimate()
    low, high = percentiles(measure[1:])
    if np.isnan(low):
        return Estimate(value=measure[0])
    return Estimate(value=measure[0], low=low, high=high)
