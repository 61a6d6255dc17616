"""Fitting the map from signals to the probability of error."""

from collections.abc import Sequence

import numpy as np

from cusp_agents.calibration.gate import Logistic
from cusp_agents.metrics.ranking import Flags, Floats

_RIDGE = 1.0  # on standardized signals


def fit_logistic(names: Sequence[str], values: Floats, wrong: Flags) -> Logistic:
    """A ridge logistic regression. `values` ends in one axis for `names`; NaN drops a row."""
    from scipy.optimize import minimize
    from scipy.special import expit

    rows, labels = values.reshape(-1, len(names)), wrong.ravel()
    known = ~np.isnan(rows).any(1)
    rows, labels = rows[known], labels[known]
    if not len(rows):
        return Logistic(intercept=0.0, weights=dict.fromkeys(names, 0.0))
    centre, spread = rows.mean(0), np.where(rows.std(0) > 1e-9, rows.std(0), 1.0)
    design = np.column_stack([np.ones(len(rows)), (rows - centre) / spread])
    ridge = _RIDGE * np.array([0.1] + [1.0] * len(names))

    def loss(fitted: Floats) -> tuple[float, Floats]:
        logits = design @ fitted
        value = np.logaddexp(0, logits).sum() - labels @ logits + ridge @ fitted**2 / 2
        return value, design.T @ (expit(logits) - labels) + ridge * fitted

    fitted = minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", tol=1e-14).x
    weights = fitted[1:] / spread
    return Logistic(
        intercept=fitted[0] - weights @ centre,
        weights=dict(zip(names, weights.tolist(), strict=True)),
    )


def error_chances(model: Logistic, values: Floats) -> Floats:
    """`model` on a whole array; NaN where a signal is missing."""
    from scipy.special import expit

    chances: Floats = expit(model.intercept + values @ np.array([*model.weights.values()]))
    return chances
