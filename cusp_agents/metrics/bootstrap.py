"""The percentile bootstrap. All figures share one set of resamples, so any two are paired.

A resample is a column of counts: how often each question was drawn. A measure is an array: the
figure on the questions themselves, then its value in each resample. Differences and means of
measures are measures.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import chain
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import LANES, Flags, Floats, Ranking, Weights, ratio

Measure = Floats

RESAMPLES = 1000
MAX_RESAMPLES = 100_000
_BLOCK_CELLS = 2**20
_KEPT_CELLS = 2**27  # past this, resamples are drawn again for each figure
_JOINED_CELLS = 2**23  # up to this, they are one block
_WORKING_CELLS = 2**17  # so that the arrays of one step stay in the processor's cache
_NARROWEST = 16


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% bootstrap interval. `value` is None where the figure is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def check_resampling(resamples: int, seed: int) -> None:
    """Refuse settings with which nothing can be resampled."""
    if not isinstance(resamples, Integral) or not 1 <= resamples <= MAX_RESAMPLES:
        raise InputError(
            f"resamples must be a whole number from 1 to {MAX_RESAMPLES:,}, not {resamples!r}"
        )
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")


def once(size: int) -> Weights:
    """Return the weights of the sample itself."""
    return np.ones((size, 1), np.int32)


def resample(size: int, resamples: int, seed: int) -> Iterator[Weights]:
    """Count how often each resample draws each of `size` rows, in blocks of bounded memory."""
    random = np.random.default_rng(seed)
    width = max(_BLOCK_CELLS // max(size, 1), 1)
    for start in range(0, resamples, width):
        columns = min(width, resamples - start)
        drawn = random.integers(0, max(size, 1), (columns, size))
        cells = drawn * columns + np.arange(columns)[:, None]
        counts = np.bincount(cells.ravel(), minlength=size * columns)
        yield counts.astype(np.int32).reshape(size, columns)


def numbered(groups: Iterable[Hashable]) -> NDArray[np.intp]:
    """Number the rows' groups from 0, in the order of their first rows."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups], np.intp)


def resample_groups(groups: NDArray[np.intp], resamples: int, seed: int) -> Iterator[Weights]:
    """Resample rows whose groups are `numbered`, drawing each group whole."""
    width = max(_BLOCK_CELLS // max(len(groups), 1), 1)
    for block in resample(groups.max(initial=-1) + 1, resamples, seed):
        for start in range(0, block.shape[1], width):
            yield block[:, start : start + width][groups]


def percentiles(values: Floats) -> tuple[float, float]:
    """Return the ends of the middle 95% of the defined values, or NaN if none is defined."""
    defined = values[~np.isnan(values)]
    if not len(defined):
        return math.nan, math.nan
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)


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
        """Narrow the resamples to the chosen questions. A single group gets no interval."""
        part = copy(self)
        part.groups = numbered(self.groups[chosen])
        part.size, part.independent = len(part.groups), self.count(chosen)
        part._kept = [block[chosen] for block in self._kept or self._draw()]
        if part.independent == 1:
            part._kept = [once(part.size), np.zeros((part.size, self.resamples), np.uint16)]
        return part

    def count(self, chosen: Flags) -> int:
        """Count the independent questions among the chosen ones."""
        return len(np.unique(self.groups[chosen]))

    def rate(self, totals: Floats, counts: Floats) -> Measure:
        """Measure the sum of the questions' totals over the sum of their counts."""
        terms = np.stack([totals, counts])
        return self._measure(lambda weights: ratio(*terms @ weights), self.size)

    def mean(self, values: Floats) -> Measure:
        """Measure the mean of one value a question, leaving out those that are NaN."""
        known = ~np.isnan(values)
        return self.rate(np.where(known, values, 0.0), known.astype(np.float64))

    def auroc(self, ranking: Ranking) -> Measure:
        """Measure the AUROC of a ranking."""
        metric = partial(ranking.auroc, heaviest=self._heaviest)
        return self._measure(metric, len(ranking), _JOINED_CELLS)

    def auarc(self, ranking: Ranking) -> Measure:
        """Measure the AUARC of a ranking."""
        metric = partial(ranking.auarc, heaviest=self._heaviest)
        return self._measure(metric, len(ranking), _JOINED_CELLS)

    def coverage(self, ranking: Ranking, among: Flags, risk: float) -> Measure:
        """Measure the largest share of `among` that a threshold accepts within `risk`."""
        accepted = self._measure(partial(ranking.coverage, risk=risk), len(ranking))
        return ratio(accepted, self._measure(lambda w: among.astype(np.float64) @ w, self.size))


def only(values: Floats, chosen: Flags) -> Floats:
    """Keep the chosen questions' values, and leave the others out by making them NaN."""
    return np.where(chosen, values, np.nan)


def rank(scores: Floats, right: Floats) -> Ranking:
    """Sort the questions by score. NaN in `right` leaves one out, and a NaN score is highest."""
    rows = np.flatnonzero(~np.isnan(right))
    return Ranking(np.where(np.isnan(scores), np.inf, scores)[rows], right[rows] == 0, rows)


def average(measures: Iterable[Measure]) -> Measure:
    """Average the measures that are defined."""
    stacked = np.stack(list(measures))
    return ratio(np.nansum(stacked, 0), (~np.isnan(stacked)).sum(0))


def estimate(measure: Measure) -> Estimate:
    """Reduce a measure to its figure and interval."""
    if np.isnan(measure[0]):
        return Estimate()
    low, high = percentiles(measure[1:])
    if np.isnan(low):
        return Estimate(float(measure[0]))
    return Estimate(float(measure[0]), low, high)
