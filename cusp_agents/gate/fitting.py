"""Fitting the map from signals to the probability of error."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from cusp_agents.gate.policy import Logistic
from cusp_agents.metrics.ranking import Flags, Floats

_RIDGE = 1.0  # on standardized signals
_STEPS = 30


def fit_logistic(names: Sequence[str], values: Floats, wrong: Flags) -> Logistic:
    """A ridge logistic regression. `values` ends in one axis for `names`; NaN drops a row."""
    rows, labels = values.reshape(-1, len(names)), wrong.ravel()
    known = ~np.isnan(rows).any(1)
    rows, labels = rows[known], labels[known]
    if not len(rows):
        return Logistic(intercept=0.0, weights=dict.fromkeys(names, 0.0))
    centre, spread = rows.mean(0), np.where(rows.std(0) > 1e-9, rows.std(0), 1.0)
    design = np.column_stack([np.ones(len(rows)), (rows - centre) / spread])
    penalty, fitted = np.diag([0.1 * _RIDGE] + [_RIDGE] * len(names)), np.zeros(len(names) + 1)
    for _ in range(_STEPS):
        chance = expit(design @ fitted)
        curvature = (design.T * chance * (1 - chance)) @ design + penalty
        fitted += np.linalg.solve(curvature, design.T @ (labels - chance) - penalty @ fitted)
    weights = fitted[1:] / spread
    return Logistic(
        intercept=fitted[0] - weights @ centre,
        weights=dict(zip(names, weights.tolist(), strict=True)),
    )


def error_chances(model: Logistic, values: Floats) -> Floats:
    """`model` on a whole array; NaN where a signal is missing."""
    chances: Floats = expit(model.intercept + values @ np.array([*model.weights.values()]))
    return chances
