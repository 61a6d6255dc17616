"""Answers sorted by score once, then measured under any number of resamples."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Weights = NDArray[np.integer]  # (answers, resamples): how often each answer was drawn

TIE = 1e-12
LANES = 4  # AUROC is fastest for a multiple of so many resamples


def ratio(numerator: NDArray[np.number], denominator: NDArray[np.number]) -> Floats:
    """The quotient, and NaN where the denominator is 0."""
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    quotient = np.full(shape, np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


def _sorted_groups(scores: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rising order of the scores, and in that order each one's rank among the distinct ones."""
    order = np.argsort(scores)
    ordered = scores[order]
    # Scores that are all tiny are on another scale, not all float error.
    scale = min(np.abs(ordered[np.isfinite(ordered)]).max(initial=0.0), 1.0)
    groups = np.zeros(len(scores), np.intp)
    groups[1:] = np.cumsum(ordered[1:] > ordered[:-1] + TIE * scale)
    return order, groups


def tie_groups(scores: Floats) -> NDArray[np.intp]:
    """The rank of each score among the distinct ones, from 0 for the lowest."""
    order, ranks = _sorted_groups(scores)
    groups = np.empty_like(ranks)
    groups[order] = ranks
    return groups


def _merged(groups: NDArray[np.intp], wrong: Flags) -> NDArray[np.intp]:
    """Neighbouring groups that are all right, or all wrong, as one: no area tells them apart."""
    sizes, wrongs = np.bincount(groups), np.bincount(groups, wrong)
    kinds = np.where(wrongs == 0, 0, np.where(wrongs == sizes, 1, -1))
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
        order, self._ties = _sorted_groups(scores)
        self._size, self._wrong = len(scores), wrong[order]
        ordered = order if rows is None else rows[order]
        groups = _merged(self._ties, self._wrong)
        self._right_rows, self._wrong_rows = ordered[~self._wrong], ordered[self._wrong]
        self._right_edges, self._wrong_edges = self._edges(groups)
        self._most_per_row = int(np.bincount(ordered).max(initial=0))
        self._sums: dict[type, csr_array] = {}

    def __len__(self) -> int:
        return self._size

    def _edges(self, groups: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        """How many right answers come before each group, and how many wrong ones."""
        count = groups.max(initial=-1) + 2
        parts = groups[~self._wrong], groups[self._wrong]
        return [np.bincount(part + 1, minlength=count).cumsum() for part in parts]

    def _summing(self, questions: int, kind: type) -> "csr_array":
        """A matrix whose product with weights has two parts, for k groups with wrong answers.

        Its first k + 1 rows add up, in turn, to twice the right answers below each such group
        with its ties as half, and then to twice all of them. The other k are its wrong answers.
        """
        from scipy.sparse import csr_array

        held = np.flatnonzero(np.diff(self._wrong_edges))
        k, count = len(held), len(self._right_rows)
        above, reached = (
            np.bincount(self._right_edges[held + end], minlength=count + 1).cumsum()[:count]
            for end in (0, 1)
        )
        tied = above != reached
        own = np.repeat(np.arange(k + 1, 2 * k + 1), np.diff(self._wrong_edges)[held])
        rows = np.concatenate([above, reached[tied], own])
        columns = np.concatenate([self._right_rows, self._right_rows[tied], self._wrong_rows])
        values: Weights = np.ones(len(rows), kind)
        values[:count] += ~tied
        return csr_array((values, (rows, columns)), (2 * k + 1, questions))

    def auroc(self, weights: Weights, heaviest: int | None = None) -> Floats:
        """The AUROC under each column of `weights`, none of which sums to over `heaviest`."""
        heaviest = int(weights.sum(0).max()) if heaviest is None else heaviest
        small = heaviest * self._most_per_row < 2**15  # narrow numbers go further in one step
        kind, product = (np.uint16, np.uint32) if small else (np.uint32, np.uint64)
        if kind not in self._sums:
            self._sums[kind] = self._summing(len(weights), kind)
        sums = self._sums[kind] @ weights.astype(kind, copy=False)
        wins, wrong = np.split(sums, [len(sums) // 2 + 1])
        # No column overflows into its neighbour, so several can be added up as one number.
        packed = wins.view(np.uint64) if wins.shape[1] % LANES == 0 else wins
        np.cumsum(packed, axis=0, out=packed)
        total = np.multiply(wins[:-1], wrong, dtype=product).sum(0, dtype=product)
        return ratio(total, wrong.sum(0, dtype=kind) * wins[-1].astype(np.float64))

    def coverage(self, weights: Weights, risk: float) -> Floats:
        """The most answers that a threshold accepts with at most a share `risk` of them wrong."""
        right_edges, wrong_edges = self._edges(self._ties)
        wrong = _running(weights, self._wrong_rows)[wrong_edges]
        kept = wrong + _running(weights, self._right_rows)[right_edges]
        most: Floats = np.where(wrong <= (risk + TIE) * kept, kept, 0.0).max(0)
        return most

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
