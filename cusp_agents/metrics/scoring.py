"""The metrics of one list of scores, with their input checked."""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cusp_agents.errors import InputError
from cusp_agents.metrics.bootstrap import (
    check_resampling,
    numbered,
    once,
    percentiles,
    resample_groups,
)
from cusp_agents.metrics.ranking import Flags, Floats, Ranking, tie_groups


def _vector(name: str, values: ArrayLike) -> Floats:
    try:
        given = np.asarray(values)
        if given.dtype.kind not in "biufO":
            raise TypeError
        vector = given.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a flat list of numbers, one for each answer") from None
    if vector.ndim != 1:
        raise InputError(f"{name} must be a flat list, one for each answer, not of {vector.shape}")
    return vector


def _checked(scores: ArrayLike, wrong: ArrayLike) -> tuple[Floats, Flags]:
    values, labels = _vector("scores", scores), _vector("wrong", wrong)
    if len(values) != len(labels):
        raise InputError(
            f"there are {len(values)} scores and {len(labels)} labels: give one of each an answer"
        )
    if len(missing := np.flatnonzero(np.isnan(values))):
        raise InputError(
            f"scores[{missing[0]}] is missing: give an answer with no score math.inf, "
            "which is rejected first, or leave it out"
        )
    if len(odd := np.flatnonzero((labels != 0) & (labels != 1))):
        raise InputError(
            f"wrong[{odd[0]}] is neither true nor false: give True or 1 for a wrong answer, "
            "False or 0 for a right one, and leave out unlabelled ones"
        )
    return values, labels == 1


def auroc(scores: ArrayLike, wrong: ArrayLike) -> float:
    """The chance that a wrong answer scores above a right one, ties counting half.

    NaN unless there are both right and wrong answers.
    """
    values, labels = _checked(scores, wrong)
    return float(Ranking(values, labels).auroc(once(len(values)))[0])


def auarc(scores: ArrayLike, wrong: ArrayLike) -> float:
    """The area under `rejection_curve`, by the trapezoid rule; NaN with no answers.

    The curve ends at (B - 1) / B, so that is the area of B right answers.
    """
    values, labels = _checked(scores, wrong)
    return float(Ranking(values, labels).auarc(once(len(values)))[0])


def rejection_curve(scores: ArrayLike, wrong: ArrayLike) -> tuple[Floats, Floats]:
    """The shares rejected, k / B, and the accuracy left after rejecting the k highest scores.

    Among tied scores the accuracy is the expectation over their orders.
    """
    return Ranking(*_checked(scores, wrong)).rejection_curve()


def interval(
    metric: Callable[[Floats, Flags], float],
    scores: ArrayLike,
    wrong: ArrayLike,
    resamples: int = 1000,
    seed: int = 0,
    *,
    groups: Sequence[Hashable] | None = None,
) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of `metric`: `auroc`, `auarc` or one of your own.

    Resamples in which the metric is undefined are left out; if all are, both ends are NaN.
    Answers with the same value in `groups` are not independent, and are resampled together.
    """
    if not callable(metric):
        raise InputError(f"metric must be a function, such as auroc or auarc, not {metric!r}")
    check_resampling(resamples, seed)
    values, labels = _checked(scores, wrong)
    if groups is not None and len(groups) != len(values):
        raise InputError(f"there are {len(values)} scores and {len(groups)} groups: give one each")
    if not len(values):
        return math.nan, math.nan
    names = np.arange(len(values)) if groups is None else np.array([*map(repr, groups)])
    order = np.lexsort((names, values, labels, tie_groups(values)))  # row order cannot matter
    values, labels = values[order], labels[order]
    blocks = resample_groups(numbered(names[order].tolist()), resamples, seed)
    if metric is auroc or metric is auarc:
        ranking = Ranking(values, labels)
        measure = ranking.auroc if metric is auroc else ranking.auarc
        return percentiles(np.concatenate([measure(weights) for weights in blocks]))
    results = [
        metric(values.repeat(counts), labels.repeat(counts))
        for weights in blocks
        for counts in weights.T
    ]
    return percentiles(np.array(results, np.float64))
