"""The whole team's accuracy against rejection, and its ROC curve."""

import numpy as np

from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Line, Panel, Plot
from cusp_agents.evaluation.resampling import rank
from cusp_agents.metrics.ranking import Floats
from cusp_agents.signals import SIGNALS

_DRAWN = ("uncertainty", "conflict", "vote_entropy", "mean_se", "doubt")
_POINTS = 400


def _line(label: str, x: Floats, y: Floats) -> Line:
    kept = np.unique(np.linspace(0, len(x) - 1, min(len(x), _POINTS)).round().astype(np.intp))
    return Line(label=label, x=x[kept].tolist(), y=y[kept].tolist())


def curve_plots(items: Items) -> list[Plot]:
    """Both plots; none unless there are right and wrong answers."""
    if not ((items.right == 1).any() and (items.right == 0).any()):
        return []
    rankings = {
        SIGNALS[name].label: rank(scores, items.right)
        for name in _DRAWN
        if not np.isnan(scores := items.scores(name)).all()
    }
    level = float(np.nanmean(items.right))
    rejection = [_line(label, *ranking.rejection_curve()) for label, ranking in rankings.items()]
    rejection.append(Line(label="Chance", x=[0, 1], y=[level, level], reference=True))
    roc = [_line(label, *ranking.roc_curve()) for label, ranking in rankings.items()]
    roc.append(Line(label="Chance", x=[0, 1], y=[0, 1], reference=True))
    return [
        Plot(
            name="rejection",
            title="Accuracy against rejection",
            panels=[
                Panel(x_label="Share rejected", y_label="Accuracy of the rest", lines=rejection)
            ],
        ),
        Plot(
            name="roc",
            title="ROC",
            panels=[
                Panel(x_label="Right answers flagged", y_label="Wrong answers flagged", lines=roc)
            ],
        ),
    ]
