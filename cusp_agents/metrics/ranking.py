"""Answers sorted by score once, then measured under any number of resamples."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Weights = NDArray[np.integer]  # (answers, resamples): how often each answer was drawn

TIE = 1e-12


def ratio(numerator: NDArray[np.number], denominator: NDArray[np.number]) -> Floats:
    """The quotient, and NaN where the denominator is 0."""
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    quotient = np.full(shape, np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


def tie_groups(scores: Floats) -> NDArray[np.intp]:
    """The rank of each score among the distinct ones, from 0 for the lowest."""
    order = np.argsort(scores)
    ordered = scores[order]
    # Scores that are all tiny are on another scale, not all float error.
    scale = min(np.abs(ordered[np.isfinite(ordered)]).max(initial=0.0), 1.0)
    groups = np.zeros(len(scores), np.intp)
    groups[order[1:]] = np.cumsum(ordered[1:] > ordered[:-1] + TIE * scale)
    return groups


def _merged(groups: NDArray[np.intp], wrong: Flags) -> NDArray[np.intp]:
    """Neighbouring groups that are all right, or all wrong, as one: no metric tells them apart."""
    sizes, wrongs = np.bincount(groups), np.bincount(groups, wrong)
    kinds = np.select([wrongs == 0, wrongs == sizes], [0, 1], -1)
    merged = np.zeros(len(kinds), np.intp)
    merged[1:] = np.cumsum((kinds[1:] != kinds[:-1]) | (kinds[1:] < 0))
    return merged[groups]


@lru_cache(maxsize=4)
def _harmonic(count: int) -> Floats:
    return np.concatenate([[0.0], np.cumsum(1.0 / np.arange(1, count + 1))])


def _running(weights: Weights, rows: NDArray[np.intp]) -> Weights:
    """The total weight of the first 0, 1, 2, ... of `rows`."""
    totals = np.zeros((len(rows) + 1, weights.shape[1]), np.int32)
    totals[1:] = weights[rows]
    return np.cumsum(totals, axis=0, out=totals)


class Ranking:
    """Right and wrong answers in rising order of score, in groups of tied scores.

    `rows` names each answer's row of the weights, where several answers share one question.
    """

    def __init__(self, scores: Floats, wrong: Flags, rows: NDArray[np.intp] | None = None) -> None:
        groups = _merged(tie_groups(scores), wrong)
        order = np.argsort(groups, kind="stable")
        right_ones, wrong_ones = order[~wrong[order]], order[wrong[order]]
        self._size = len(scores)
        self._right_rows = right_ones if rows is None else rows[right_ones]
        self._wrong_rows = wrong_ones if rows is None else rows[wrong_ones]
        self._wrong_groups = groups[wrong_ones]
        edges = np.arange(groups.max(initial=-1) + 2)
        self._right_edges = np.searchsorted(groups[right_ones], edges)
        self._wrong_edges = np.searchsorted(self._wrong_groups, edges)

    def __len__(self) -> int:
        return self._size

    def auroc(self, weights: Weights) -> Floats:
        """The AUROC under each column of `weights`."""
        right = _running(weights, self._right_rows)
        wrong = weights[self._wrong_rows]
        # The right answers below a group and those up to its end: twice the wins, ties as half.
        wins = right[self._right_edges[self._wrong_groups]]
        wins += right[self._right_edges[self._wrong_groups + 1]]
        total = np.einsum("ij,ij->j", wrong, wins, dtype=np.int64)
        return ratio(total, 2 * wrong.sum(0, dtype=np.int64) * right[-1])

    def auarc(self, weights: Weights) -> Floats:
        """The AUARC under each column of `weights`."""
        if not self._size:
            return np.full(weights.shape[1], np.nan)
        right = _running(weights, self._right_rows)[self._right_edges]
        kept = right + _running(weights, self._wrong_rows)[self._wrong_edges]
        sizes, total = np.diff(kept, axis=0), kept[-1]
        rates = np.diff(right, axis=0) / np.maximum(sizes, 1)
        # Inside a group, the expected right answers among the n kept are `intercept + rate * n`,
        # so the accuracies of its steps sum to a difference of harmonic numbers.
        intercepts = right[:-1] - kept[:-1] * rates
        harmonic = np.diff(_harmonic(int(total.max()))[kept], axis=0)
        accuracies = np.einsum("ij,ij->j", intercepts, harmonic) + right[-1]
        last = rates[(sizes > 0).argmax(0), np.arange(len(total))]
        return ratio(accuracies - (last + ratio(right[-1], total)) / 2, total)

    def rejection_curve(self) -> tuple[Floats, Floats]:
        """The share rejected, k / B, and the accuracy of the rest, for k = 0 ... B - 1."""
        kept = np.arange(self._size, 0, -1)
        right = np.interp(kept, self._right_edges + self._wrong_edges, self._right_edges)
        return np.arange(self._size) / max(self._size, 1), right / kept

    def roc_curve(self) -> tuple[Floats, Floats]:
        """The shares of the right and of the wrong answers flagged, as the threshold falls."""
        right, wrong = self._right_edges[::-1], self._wrong_edges[::-1]
        return 1 - ratio(right, right[0]), 1 - ratio(wrong, wrong[0])
