"""The team's accuracy against rejection, its ROC curve and its reliability, where it answered."""

import numpy as np

from cusp_agents.evaluation.detection import Answerer
from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Line, Panel, Plot
from cusp_agents.evaluation.resampling import Resamples, estimate, only, rank
from cusp_agents.metrics.ranking import Floats, tie_groups
from cusp_agents.signals import SIGNALS

_DRAWN = ("uncertainty", "conflict", "vote_entropy", "mean_se", "doubt")
_POINTS = 400
_BINS, _PER_BIN = 10, 20
_PROBABILITIES = ("doubt", "carried_doubt")


def _line(label: str, x: Floats, y: Floats) -> Line:
    kept = np.unique(np.linspace(0, len(x) - 1, min(len(x), _POINTS)).round().astype(np.intp))
    return Line(label=label, x=x[kept].tolist(), y=y[kept].tolist())


def curve_plots(items: Items) -> list[Plot]:
    """Both plots; none unless there are right and wrong answers."""
    right = items.right_if_answered
    if not ((right == 1).any() and (right == 0).any()):
        return []
    rankings = {
        SIGNALS[name].label: rank(scores, right)
        for name in _DRAWN
        if not np.isnan(scores := items.scores(name)).all()
    }
    level = float(np.nanmean(right))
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


def _binned(label: str, answerer: Answerer, drawn: Resamples) -> Line | None:
    """The share wrong in bins of about equal size, which split no tie."""
    kept = ~np.isnan(answerer.right_if_answered + answerer.scores)
    if not (count := np.count_nonzero(kept)):
        return None
    ties = tie_groups(answerer.scores[kept])
    sizes, bins = np.bincount(ties), np.full(len(kept), -1)
    middles = (sizes.cumsum() - sizes / 2) / count
    bins[kept] = (middles * np.clip(count // _PER_BIN, 2, _BINS)).astype(np.intp)[ties]
    chosen = [bins == each for each in np.unique(bins[kept])]
    points = [estimate(drawn.mean(only(1 - answerer.right, rows))) for rows in chosen]
    return Line.through(label, (answerer.scores[rows].mean() for rows in chosen), points)


def reliability_plots(
    signal: str, team: Answerer, member: Answerer | None, drawn: Resamples
) -> list[Plot]:
    """How often answers are wrong at each level of the signal; none without scored answers."""
    if not (line := _binned("The team", team, drawn)):
        return []
    lines = [line]
    if signal in _PROBABILITIES:
        lines += filter(None, [_binned("Best member", member, drawn)] if member else [])
        lines.append(Line(label="Calibrated", x=[0, 1], y=[0, 1], reference=True))
    panel = Panel(x_label=SIGNALS[signal].label, y_label="Share wrong", lines=lines, marked=True)
    return [Plot(name="reliability", title="Reliability", panels=[panel])]
