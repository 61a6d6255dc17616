"""The percentile bootstrap, with each resample a column of counts."""

import math
from collections.abc import Hashable, Iterable, Iterator
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import Floats, Weights

MAX_RESAMPLES = 100_000
_BLOCK_CELLS = 2**20


def check_resampling(resamples: int, seed: int) -> None:
    """Refuse settings with which nothing can be resampled."""
    if not isinstance(resamples, Integral) or not 1 <= resamples <= MAX_RESAMPLES:
        raise InputError(
            f"resamples must be a whole number from 1 to {MAX_RESAMPLES:,}, not {resamples!r}"
        )
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")


def once(size: int) -> Weights:
    """The weights of the sample itself."""
    return np.ones((size, 1), np.int32)


def resample(size: int, resamples: int, seed: int) -> Iterator[Weights]:
    """How often each of `size` rows is drawn in each resample, in blocks of bounded memory."""
    random = np.random.default_rng(seed)
    width = max(_BLOCK_CELLS // max(size, 1), 1)
    for start in range(0, resamples, width):
        columns = min(width, resamples - start)
        drawn = random.integers(0, max(size, 1), (columns, size))
        cells = drawn * columns + np.arange(columns)[:, None]
        counts = np.bincount(cells.ravel(), minlength=size * columns)
        yield counts.astype(np.int32).reshape(size, columns)


def numbered(groups: Iterable[Hashable]) -> NDArray[np.intp]:
    """Each row's group as a number from 0, in the order of their first rows."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups], np.intp)


def resample_groups(groups: NDArray[np.intp], resamples: int, seed: int) -> Iterator[Weights]:
    """`resample` for rows in `numbered` groups, each of which is drawn whole."""
    width = max(_BLOCK_CELLS // max(len(groups), 1), 1)
    for block in resample(groups.max(initial=-1) + 1, resamples, seed):
        for start in range(0, block.shape[1], width):
            yield block[:, start : start + width][groups]


def percentiles(values: Floats) -> tuple[float, float]:
    """The middle 95% of the values that are defined; NaN if none is."""
    defined = values[~np.isnan(values)]
    if not len(defined):
        return math.nan, math.nan
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
