"""One set of resampled questions under every figure, so that any two figures are paired.

A measure is an array: the figure on the questions themselves, then its value in each resample.
Differences and means of measures are measures.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from cusp_agents.evaluation.report import Estimate
from cusp_agents.metrics.bootstrap import check_resampling, once, percentiles, resample
from cusp_agents.metrics.ranking import Floats, Ranking, Weights, ratio

Measure = Floats

RESAMPLES = 1000
_KEPT_CELLS = 2**28  # past this, resamples are drawn again for each figure
_WORKING_CELLS = 2**17  # so that the arrays of one step stay in the processor's cache
_NARROWEST = 16


class Resamples:
    """The bootstrap resamples of `size` questions."""

    def __init__(self, size: int, resamples: int, seed: int) -> None:
        check_resampling(resamples, seed)
        self.size = size
        self._resamples, self._seed = resamples, seed
        self._kept = list(self._draw()) if size * resamples <= _KEPT_CELLS else None

    def _draw(self) -> Iterator[Weights]:
        # A question is drawn about once a resample, so a byte holds its count.
        for block in chain([once(self.size)], resample(self.size, self._resamples, self._seed)):
            yield block.astype(np.uint8)

    def _measure(self, metric: Callable[[Weights], Floats], rows: int) -> Measure:
        width = max(_WORKING_CELLS // max(rows, 1), _NARROWEST)
        return np.concatenate(
            [
                metric(block[:, start : start + width])
                for block in self._kept or self._draw()
                for start in range(0, block.shape[1], width)
            ]
        )

    def rate(self, totals: Floats, counts: Floats) -> Measure:
        """The sum of each question's total over the sum of its count."""
        terms = np.stack([totals, counts])
        return self._measure(lambda weights: ratio(*terms @ weights), self.size)

    def mean(self, values: Floats) -> Measure:
        """The mean of one value a question, leaving out those that are NaN."""
        known = ~np.isnan(values)
        return self.rate(np.where(known, values, 0.0), known.astype(np.float64))

    def auroc(self, ranking: Ranking) -> Measure:
        return self._measure(ranking.auroc, len(ranking))

    def auarc(self, ranking: Ranking) -> Measure:
        return self._measure(ranking.auarc, len(ranking))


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
