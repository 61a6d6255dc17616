"""The weights of a log-linear pool of given members, by maximum likelihood."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array

from cusp_agents.calibration.examples import Examples
from cusp_agents.consensus.fitted import Indices, cascade
from cusp_agents.metrics.ranking import Floats, ratio
from cusp_agents.scenario.fit import ANY_FIELD, FieldTerms, Fit, Stage

LEAST_WEIGHT = 0.005  # a member with less is not worth its call

_RIDGE = 3.0
_SHARED_RIDGE = 0.1  # of the terms that all fields share
_FIELD_RIDGE = 2.0  # of a kind of field's difference from those
_FIELD_WEIGHT_RIDGE = 6.0
_LEAST_GAIN = 1.0  # in nats over all groups, for one more round: Akaike's criterion


class _Likelihood:
    """The negative log-likelihood of the golds, for logits of `offset` + weights @ `features`.

    With fields, the values are a table: the weights and the two terms that all fields share, and
    then a row of what each kind adds to those.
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
        self._offset, self._counts = offset[candidates], data.counts * golds.any(1)
        self._golds = (golds * ratio(self._counts, golds.sum(1) + 1e-300)[:, None])[candidates]
        design = features[self._rows, :, classes]
        self._ridge = np.full((1, self._size), _RIDGE)
        if support.has_fields:
            unseen = classes == candidates.shape[1] - 1
            shared = np.column_stack([design, support.empty[candidates], unseen])
            design = _with_own_columns(shared, support.kind[self._rows], len(support.kinds))
            own = [[_FIELD_WEIGHT_RIDGE] * self._size + [_FIELD_RIDGE] * 2] * len(support.kinds)
            self._ridge = np.array([[_RIDGE] * self._size + [_SHARED_RIDGE] * 2, *own])
        self._design, self._transposed = design, design.T

    def __call__(self, values: Floats) -> tuple[float, Floats]:
        logits = self._offset + self._design @ values
        logits -= np.maximum.reduceat(logits, self._starts)[self._rows]
        odds = np.exp(logits)
        totals = np.add.reduceat(odds, self._starts)
        residuals = odds * (self._counts / totals)[self._rows] - self._golds
        pull = self._ridge.ravel() * values
        loss = self._counts @ np.log(totals) - self._golds @ logits + pull @ values / 2
        return loss, self._transposed @ residuals + pull

    def least(self, start: float, most: float = 10.0) -> tuple[float, Floats]:
        """Find the lowest loss, and its table of values. No shared weight is negative."""
        is_weight = np.arange(self._ridge.size) < self._size
        bounds = Bounds(np.where(is_weight, 0, -50), np.where(is_weight, most, 50))
        tolerance = 1e-7 if is_weight.all() else 1e-4
        found = minimize(
            self, is_weight * start, jac=True, method="L-BFGS-B", bounds=bounds, tol=tolerance
        )
        return found.fun, found.x.reshape(self._ridge.shape)


def _with_own_columns(shared: Floats, kinds: Indices, count: int) -> Any:
    """Follow the `shared` columns with a copy for each kind, which is zero in other kinds' rows."""
    rows, width = shared.shape
    columns = np.arange(width) + width * np.column_stack([0 * kinds, 1 + kinds])[..., None]
    parts = np.tile(shared, 2).ravel(), columns.ravel(), 2 * width * np.arange(rows + 1)
    matrix = csr_array(parts, shape=(rows, width * (1 + count)))
    matrix.eliminate_zeros()
    return matrix


def fit_stage(data: Examples, team: Sequence[int]) -> Stage:
    """Weigh the members at these places, and with fields fit each kind's terms."""
    support = data.support
    names = [support.members[member] for member in team]
    _, (shared, *by_kind) = _Likelihood(data, support.direct[:, team]).least(0.5 / len(team))

    def named(values: Floats) -> dict[str, float]:
        return dict(zip(names, values.round(4).tolist(), strict=False))

    def terms(own: Floats) -> FieldTerms:
        empty, unseen = (shared + own)[-2:].round(4).tolist()
        return FieldTerms(empty=empty, unseen=unseen, weights=named(own) if own.any() else {})

    fields = {ANY_FIELD: terms(0 * shared)} if by_kind else {}
    fields |= {k: terms(own) for k, own in zip(support.kinds, by_kind, strict=False) if own.any()}
    return Stage(weights=named(np.maximum(shared, LEAST_WEIGHT)), fields=fields)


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
        loss, ((weight,),) = _Likelihood(data, said[:, None], evidence).least(0.0, most=1.0)
        without, _ = _Likelihood(data, 0 * said[:, None], evidence)(np.zeros(1))
        if without - loss > _LEAST_GAIN and weight >= LEAST_WEIGHT:
            updates[step] = round(weight, 4)
            evidence = evidence + weight * said
    return fit.model_copy(update={"updates": updates})
