"""Answers sorted by score once, then measured under any number of resamples."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Weights = NDArray[np.integer]  # (answers, resamples): how often each answer was drawn

TIE = 1e-12
LANES = 4  # the areas are fastest for a multiple of so many resamples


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
def _harmonic(count: int) -> tuple[Floats, Floats]:
    """The harmonic numbers from H(0) to H(count), and the sum of those before each."""
    numbers = np.concatenate([[0.0], np.cumsum(1.0 / np.arange(1, count + 1))])
    return numbers, np.concatenate([[0.0], np.cumsum(numbers[:-1])])


def _add_up(counts: Weights) -> Weights:
    """Running totals down each column, in place. None overflows, so several add as one number."""
    packed = counts.view(np.uint64) if counts.shape[1] % LANES == 0 else counts
    np.cumsum(packed, axis=0, out=packed)
    return counts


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
        """The matrix that adds up weights for `_totals`. Each row is a stretch of the answers."""
        from scipy.sparse import csr_array

        held = np.flatnonzero(np.diff(self._wrong_edges))
        count = len(self._right_rows)
        around = self._right_edges[np.column_stack([held, held + 1]).ravel()]
        stretches = np.concatenate(([0], around, [count], count + self._wrong_edges[held + 1]))
        columns = np.concatenate([self._right_rows, self._wrong_rows], dtype=np.int32)
        ones: Weights = np.ones(self._size, kind)
        return csr_array(
            (ones, columns, stretches.astype(np.int32)), (3 * len(held) + 1, questions)
        )

    def _totals(self, weights: Weights, heaviest: int | None) -> list[Weights]:
        """For each group with wrong answers: the right ones below it, its wrong ones, its right.

        The first array has one more row, of all the right answers.
        """
        heaviest = int(weights.sum(0).max()) if heaviest is None else heaviest
        # Narrow numbers go further in one step of the processor.
        kind = np.uint16 if heaviest * self._most_per_row < 2**15 else np.uint32
        if kind not in self._sums:
            self._sums[kind] = self._summing(len(weights), kind)
        sums = self._sums[kind] @ weights.astype(kind, copy=False)
        k = len(sums) // 3
        between, tied = sums[: 2 * k + 1 : 2], sums[1 : 2 * k : 2]
        between[1:] += tied
        return [_add_up(between), sums[2 * k + 1 :], tied]

    def auroc(self, weights: Weights, heaviest: int | None = None) -> Floats:
        """The AUROC under each column of `weights`, none of which sums to over `heaviest`."""
        below, wrong, wins = self._totals(weights, heaviest)
        wins += below[:-1]
        wins += below[:-1]  # twice the right answers that a wrong one is above, with ties as half
        wide: Any = np.uint32 if wins.dtype == np.uint16 else np.uint64
        total = np.einsum("ij,ij->j", wins, wrong, dtype=wide)
        return ratio(total, 2.0 * wrong.sum(0, dtype=wrong.dtype) * below[-1])

    def auarc(self, weights: Weights, heaviest: int | None = None) -> Floats:
        """The AUARC under each column of `weights`, none of which sums to over `heaviest`."""
        below, wrong, tied = self._totals(weights, heaviest)
        sizes, wrongs = wrong + tied, wrong.sum(0, dtype=np.int64)
        ends = _add_up(wrong.copy()) + below[:-1] + tied
        starts, total = ends - sizes, wrongs + below[-1]
        rates = wrong / np.maximum(sizes, 1)
        # A wrong answer in place p takes 1/n from the accuracy of the n kept, for each n from p
        # on: H(total) - H(p - 1) in all. Within its group, every place is as likely.
        harmonic, summed = _harmonic(1 << int(total.max()).bit_length())
        places = summed.take(ends)
        places -= summed.take(starts)
        lost = wrongs * harmonic[total] - np.einsum("ij,ij->j", rates, places)
        extremes = 2 - rates.sum(0, where=starts == 0) - ratio(wrongs, total)  # n = 1, n = total
        return ratio(total - lost - extremes / 2, total)

    def coverage(self, weights: Weights, risk: float) -> Floats:
        """The most answers that a threshold accepts with at most a share `risk` of them wrong."""
        right_edges, wrong_edges = self._edges(self._ties)
        wrong = _running(weights, self._wrong_rows)[wrong_edges]
        kept = wrong + _running(weights, self._right_rows)[right_edges]
        most: Floats = np.where(wrong <= (risk + TIE) * kept, kept, 0.0).max(0)
        return most

    def rejection_curve(self) -> tuple[Floats, Floats]:
        """The share rejected, k / B, and the accuracy of the rest, for k = 0 ... B - 1."""
        kept = np.arange(self._size, 0, -1)
        right = np.interp(kept, self._right_edges + self._wrong_edges, self._right_edges)
        return np.arange(self._size) / max(self._size, 1), right / kept

    def roc_curve(self) -> tuple[Floats, Floats]:
        """The shares of the right and of the wrong answers flagged, as the threshold falls."""
        right, wrong = self._right_edges[::-1], self._wrong_edges[::-1]
        return 1 - ratio(right, right[0]), 1 - ratio(wrong, wrong[0])
