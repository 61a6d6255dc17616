"""The weights of a log-linear pool of given members, by maximum likelihood."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from cusp_agents.calibration.examples import Examples
from cusp_agents.consensus.fitted import cascade
from cusp_agents.metrics.ranking import Floats
from cusp_agents.scenario.fit import ANY_FIELD, FieldTerms, Fit, Stage

LEAST_WEIGHT = 0.005  # a member with less is not worth its call

_RIDGE = 3.0
_SHARED_RIDGE = 0.1  # of the terms that all fields share
_FIELD_RIDGE = 2.0  # of a kind of field's difference from those
_LEAST_GAIN = 1.0  # in nats over all groups, for one more round: Akaike's criterion


class _Likelihood:
    """The negative log-likelihood of the golds, for logits of `offset` + weights @ `features`.

    With fields, the weights are followed by the terms [1 + kind, 2], the shared ones first.
    """

    def __init__(self, data: Examples, features: Floats, offset: Floats | None = None) -> None:
        support, self._size = data.support, features.shape[1]
        offset = np.zeros_like(features[:, 0]) if offset is None else offset
        candidates = support.candidates(offset + features.sum(1))
        named = data.right * candidates[:, :-1]
        golds = np.column_stack([named, np.maximum(1 - named.sum(1), 0)]) * candidates
        # Only the candidates are kept, as the cells of one flat array.
        self._rows, classes = np.nonzero(candidates)
        self._starts = np.flatnonzero(np.diff(self._rows, prepend=-1))
        self._features = features[self._rows, :, classes]
        self._offset = offset[candidates]
        self._counts = data.counts * golds.any(1)
        scale = self._counts / np.maximum(golds.sum(1), 1e-300)
        self._golds = (golds * scale[:, None])[candidates]
        self._kind = support.kind[self._rows]
        self._kinds = len(support.kinds) if support.has_fields else 0
        self._marks = np.stack([support.empty[candidates], classes == candidates.shape[1] - 1]) * 1.0
        terms = [_SHARED_RIDGE] * 2 + [_FIELD_RIDGE] * 2 * self._kinds if self._kinds else []
        self._ridge = np.array([_RIDGE] * self._size + terms)

    def __call__(self, values: Floats) -> tuple[float, Floats]:
        logits = self._offset + self._features @ values[: self._size]
        if self._kinds:
            terms = values[self._size :].reshape(-1, 2)
            for marks, own in zip(self._marks, (terms[0] + terms[1:]).T, strict=True):
                logits += marks * own[self._kind]
        logits -= np.maximum.reduceat(logits, self._starts)[self._rows]
        odds = np.exp(logits)
        totals = np.add.reduceat(odds, self._starts)
        loss = self._counts @ np.log(totals) - self._golds @ logits
        residuals = odds * (self._counts / totals)[self._rows] - self._golds
        slopes = [residuals @ self._features]
        if self._kinds:
            by_kind = [np.bincount(self._kind, residuals * m, self._kinds) for m in self._marks]
            slopes += [np.sum(by_kind, axis=1), np.transpose(by_kind).ravel()]
        return loss + self._ridge @ values**2 / 2, np.concatenate(slopes) + self._ridge * values

    def least(self, weights: Sequence[float], most: float = 10.0) -> tuple[float, Floats]:
        """Find the lowest loss and its values, starting at `weights`. No weight is negative."""
        terms = len(self._ridge) - self._size
        bounds = [(0.0, most)] * self._size + [(-50.0, 50.0)] * terms
        start, tolerance = [*weights, *[0.0] * terms], 1e-5 if terms else 1e-7
        found = minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=tolerance)
        return found.fun, found.x


def fit_stage(data: Examples, team: Sequence[int]) -> Stage:
    """Weigh the members at these places, and with fields fit each kind's terms."""
    support, size = data.support, len(team)
    _, values = _Likelihood(data, support.direct[:, team]).least([0.5 / size] * size)
    weights = np.maximum(values[:size], LEAST_WEIGHT).round(4).tolist()
    fields = {}
    if support.has_fields:
        terms = values[size:].reshape(-1, 2)
        terms[1:] += terms[0]
        labelled = {ANY_FIELD, *(support.kinds[kind] for kind in np.unique(support.kind))} - {""}
        named = zip([ANY_FIELD, *support.kinds], terms.round(4).tolist(), strict=True)
        fields = {k: FieldTerms(empty=e, unseen=u) for k, (e, u) in named if k in labelled}
    names = [support.members[member] for member in team]
    return Stage(weights=dict(zip(names, weights, strict=True)), fields=fields)


def fit_everyone(data: Examples) -> Stage:
    """Weigh all members, and keep those that earn a weight, the heaviest first."""
    stage = fit_stage(data, range(len(data.support.members)))
    weights = data.support.vector(stage.weights)
    ranked = np.argsort(-weights, kind="stable").tolist()
    return fit_stage(data, [m for m in ranked if weights[m] > LEAST_WEIGHT] or ranked[:1])


def with_updates(data: Examples, fit: Fit) -> Fit:
    """Weigh the later rounds that earn it. None can outweigh the direct round."""
    evidence, _ = cascade(fit, data.support)
    updates = {}
    for step, table in data.support.later.items():
        said = data.support.vector(fit.stages[-1].weights) @ table
        loss, (weight,) = _Likelihood(data, said[:, None], evidence).least([0.0], most=1.0)
        without, _ = _Likelihood(data, 0 * said[:, None], evidence)(np.zeros(1))
        if without - loss > _LEAST_GAIN and weight >= LEAST_WEIGHT:
            updates[step] = round(weight, 4)
            evidence = evidence + weight * said
    return fit.model_copy(update={"updates": updates})
