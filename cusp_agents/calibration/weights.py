"""Fitting a log-linear pool by maximum likelihood: its members, their weights, and when to stop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cusp_agents.consensus.fitted import Indices, Support, cascade
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.scenario.fit import Fit, Stage

_RIDGE = 3.0
_LEAST_WEIGHT = 0.005  # a member with less is not worth its call
_LEAST_GAIN = 1.0  # in nats over all groups, for one more stage or round: Akaike's criterion
_SHORTLIST = 4  # the candidates with the steepest slopes are tried in full
_STAGES = 8
_THRESHOLDS = np.geomspace(1e-4, 1, 161)


def _stack(rows: Sequence[Floats], width: int) -> Floats:
    """Stack rows that have different numbers of classes, padded with zeros."""
    table = np.zeros((len(rows), *rows[0].shape[:-1], width))
    for place, row in zip(table, rows, strict=True):
        place[..., : row.shape[-1]] = row
    return table


@dataclass(frozen=True)
class Examples:
    """Questions with gold answers. The classes are those of `support`, less "none of these".

    Attributes:
        right: [question, class], whether the class is a right answer.
        groups: The number of each question's independent group.
    """

    support: Support
    right: Flags
    groups: Indices

    @classmethod
    def of(cls, questions: Sequence[tuple[Support, list[bool]]], groups: Indices) -> "Examples":
        """Join the support and the classes' grades of single questions."""
        supports = [support for support, _ in questions]
        width = max(1, *(len(right) for _, right in questions))
        later = {
            step: _stack([s.later.get(step, 0 * s.direct)[0] for s in supports], width + 1)
            for step in sorted({step for each in supports for step in each.later})
        }
        direct = _stack([each.direct[0] for each in supports], width + 1)
        options = np.concatenate([each.options for each in supports])
        right = _stack([np.array(right, np.float64) for _, right in questions], width) > 0
        return cls(Support(supports[0].members, direct, later, options), right, groups)

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Flags) -> "Examples":
        return Examples(self.support[rows], self.right[rows], self.groups[rows])

    def is_right(self, shares: Floats) -> Flags:
        """Grade each question's likeliest class. With none, it is wrong."""
        top = shares.round(12).argmax(1)
        return np.asarray(self.right[np.arange(len(self)), top] & shares.any(1))

    def first_to_ask(self) -> int:
        """Pick the member that is right most often, and of equals the surest of the golds."""
        members = self.support.direct[..., :-1].swapaxes(0, 1)
        merits = [(self.is_right(own).sum(), own[self.right].sum()) for own in members]
        return merits.index(max(merits))


class _Likelihood:
    """The negative log-likelihood of the golds, for logits of `offset` + weights @ `features`."""

    def __init__(self, data: Examples, features: Floats, offset: Floats | None = None) -> None:
        self._rows = 1 / np.bincount(data.groups)[data.groups]  # a group counts once
        self._offset = np.zeros_like(features[:, 0]) if offset is None else offset
        self._features = np.ascontiguousarray(features.swapaxes(0, 1)).reshape(
            features.shape[1], -1
        )
        self._candidates = data.support.candidates(self._offset + features.sum(1))
        named = data.right & self._candidates[:, :-1]
        golds = np.column_stack([named, ~named.any(1)]) & self._candidates
        self._golds = np.where(golds.any(1, keepdims=True), golds, self._candidates)

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        logits = self._offset + (weights @ self._features).reshape(self._offset.shape)
        odds = (np.exp(logits - logits.max(1, keepdims=True)) + 1e-300) * self._candidates
        total, right = odds.sum(1), (odds * self._golds).sum(1)
        slopes = odds / total[:, None] - odds * self._golds / right[:, None]
        loss = self._rows @ np.log(total / right) + _RIDGE * weights @ weights / 2
        return loss, self._features @ (slopes * self._rows[:, None]).ravel() + _RIDGE * weights

    def least(self, start: Sequence[float], most: float = 10.0) -> tuple[float, Floats]:
        """Find the lowest loss, and its weights, which are not negative."""
        bounds = [(0.0, most)] * len(start)
        found = minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
        return found.fun, found.x


def _stage(data: Examples, picked: Sequence[int], weights: Floats) -> Stage:
    named = zip((data.support.members[member] for member in picked), weights, strict=True)
    return Stage(weights={name: round(max(weight, _LEAST_WEIGHT), 4) for name, weight in named})


def _everyone(data: Examples) -> Stage:
    count = len(data.support.members)
    _, weights = _Likelihood(data, data.support.direct).least([0.5 / count] * count)
    picked = [member for member in np.argsort(-weights) if weights[member] >= _LEAST_WEIGHT]
    picked = picked or [data.first_to_ask()]
    return _stage(data, picked, weights[picked])


def _greedy(data: Examples, size: int, least_gain: float) -> list[Stage]:
    """Take the best member, and then each time the one that adds most to those before it."""
    direct, picked = data.support.direct, [data.first_to_ask()]
    loss, weights = _Likelihood(data, direct[:, picked]).least([0.5])
    stages, whole = [_stage(data, picked, weights)], _Likelihood(data, direct)
    while len(picked) < min(size, direct.shape[1]):
        _, slopes = whole(data.support.vector(stages[-1].weights))
        others = [int(member) for member in np.argsort(slopes) if member not in picked]
        tried = {
            member: _Likelihood(data, direct[:, [*picked, member]]).least([*weights, 0.0])
            for member in others[:_SHORTLIST]
        }
        best = min(tried, key=lambda member: tried[member][0])
        if loss - tried[best][0] <= least_gain:
            break
        picked.append(best)
        loss, weights = tried[best]
        stages.append(_stage(data, picked, weights))
    return stages


def _stop_at(data: Examples, stages: list[Stage], calls: float) -> float:
    """Find the lowest doubt to stop at whose mean calls are in budget by two standard errors."""
    support, groups = data.support, len(np.unique(data.groups))
    sure = [support.shares(support.vector(s.weights) @ support.direct).max(1) for s in stages[:-1]]
    lowest = np.minimum.accumulate(1 - np.reshape(sure, (-1, len(data))))
    for threshold in _THRESHOLDS:
        spent = 1 + (lowest > threshold).sum(0)
        if spent.mean() + 2 * spent.std() / np.sqrt(groups) <= calls:
            return float(f"{threshold:.3g}")
    return 1.0


def _updates(data: Examples, fit: Fit) -> dict[int, float]:
    """Weigh the later rounds that earn it. None can outweigh the direct round."""
    logits, _ = cascade(fit, data.support)
    updates = {}
    for step, table in data.support.later.items():
        said = data.support.vector(fit.stages[-1].weights) @ table
        likelihood = _Likelihood(data, said[:, None], logits)
        loss, (weight,) = likelihood.least([0.0], most=1.0)
        without, _ = _Likelihood(data, 0 * said[:, None], logits)(np.zeros(1))
        if without - loss > _LEAST_GAIN and weight >= _LEAST_WEIGHT:
            updates[step] = round(weight, 4)
            logits = logits + weight * said
    return updates


def fit_weights(data: Examples, size: int | None, calls: float | None) -> Fit:
    """Fit a pool of all who earn a weight, of `size` at most, or a cascade within `calls`."""
    if calls is not None:
        stages = _greedy(data, (size or _STAGES) if calls > 1 else 1, _LEAST_GAIN)
        return Fit(stages=stages, stop_at=_stop_at(data, stages, calls))
    fit = Fit(stages=[_everyone(data) if size is None else _greedy(data, size, 1e-3)[-1]])
    return fit.model_copy(update={"updates": _updates(data, fit)})
