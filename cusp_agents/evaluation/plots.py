"""The data of the plots that any run has: rejection, ROC, reliability, and accuracy by cost."""

from collections.abc import Iterator

import numpy as np

from cusp_agents.evaluation.report import Line, Panel, Plot
from cusp_agents.metrics.answers import GradedAnswers
from cusp_agents.metrics.bootstrap import Resamples, estimate, only
from cusp_agents.metrics.ranking import Floats, tie_groups
from cusp_agents.signals import SIGNALS
from cusp_agents.store import RunTable
from cusp_agents.store.members import BestMember

_DRAWN_SIGNALS = ("uncertainty", "conflict", "vote_entropy", "mean_se", "doubt")
_PROBABILITY_SIGNALS = ("doubt", "carried_doubt")
_MOST_POINTS = 400
_MOST_BINS, _PER_BIN = 10, 20


def _curve(label: str, x: Floats, y: Floats) -> Line:
    places = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS))
    kept = np.unique(places.round().astype(np.intp))
    return Line(label=label, x=x[kept].tolist(), y=y[kept].tolist())


def curve_plots(table: RunTable) -> Iterator[Plot]:
    """Plot accuracy against rejection, and the ROC, if there are right and wrong answers."""
    right = only(table.right, table.answered)
    if not ((right == 1).any() and (right == 0).any()):
        return
    rankings = {
        SIGNALS[name].label: table.team(name).ranking()
        for name in _DRAWN_SIGNALS
        if not np.isnan(table.scores(name)).all()
    }
    accuracy = float(np.nanmean(right))
    lines = [_curve(label, *ranking.rejection_curve()) for label, ranking in rankings.items()]
    lines.append(Line(label="Chance", x=[0, 1], y=[accuracy, accuracy], reference=True))
    panel = Panel(x_label="Share rejected", y_label="Accuracy of the rest", lines=lines)
    yield Plot(name="rejection", title="Accuracy against rejection", panels=[panel])
    lines = [_curve(label, *ranking.roc_curve()) for label, ranking in rankings.items()]
    lines.append(Line(label="Chance", x=[0, 1], y=[0, 1], reference=True))
    panel = Panel(x_label="Right answers flagged", y_label="Wrong answers flagged", lines=lines)
    yield Plot(name="roc", title="ROC", panels=[panel])


def _share_wrong(label: str, answers: GradedAnswers, drawn: Resamples) -> Line | None:
    """Draw the share wrong in bins of about equal size, which split no tie."""
    kept = ~np.isnan(answers.right_if_answered + answers.scores)
    if not (count := np.count_nonzero(kept)):
        return None
    ties = tie_groups(answers.scores[kept])
    sizes, bins = np.bincount(ties), np.full(len(kept), -1)
    middles = (sizes.cumsum() - sizes / 2) / count
    bins[kept] = (middles * np.clip(count // _PER_BIN, 2, _MOST_BINS)).astype(np.intp)[ties]
    chosen = [bins == each for each in np.unique(bins[kept])]
    points = [estimate(drawn.mean(only(1 - answers.right, rows))) for rows in chosen]
    return Line.through(label, (answers.scores[rows].mean() for rows in chosen), points)


def reliability_plots(table: RunTable, best: BestMember | None, drawn: Resamples) -> Iterator[Plot]:
    """Plot how often answers are wrong at each level of the signal, if any answer has a score."""
    signal = table.recommended
    if not (team := _share_wrong("The team", table.team(signal), drawn)):
        return
    lines = [team]
    if signal in _PROBABILITY_SIGNALS:
        if best and (member := _share_wrong("Best member", best.with_doubts, drawn)):
            lines.append(member)
        lines.append(Line(label="Calibrated", x=[0, 1], y=[0, 1], reference=True))
    panel = Panel(x_label=SIGNALS[signal].label, y_label="Share wrong", lines=lines, marked=True)
    yield Plot(name="reliability", title="Reliability", panels=[panel])


def cost_point(label: str, cost: float, right: Floats, drawn: Resamples) -> Line:
    """Draw one accuracy at one cost."""
    line = Line.through(label, [cost], [estimate(drawn.mean(right))])
    return line.model_copy(update={"joined": False})


def cost_plot(unit: str, lines: list[Line]) -> Plot:
    """Plot accuracies against their costs."""
    panel = Panel(x_label=unit, y_label="Accuracy", lines=lines, marked=True)
    return Plot(name="accuracy_cost", title="Accuracy against cost", panels=[panel])


def run_cost_plot(table: RunTable, members: bool, systems: list[Line], drawn: Resamples) -> Plot:
    """Plot the team beside what costs less. A run records tokens by role, so this is in replies."""
    replies = np.zeros((len(table), max(table.round_count, 1)))
    for counts, row in zip(replies, table.rows, strict=True):
        counts[: len(row.rounds)] = [round_.replies for round_ in row.rounds]
    so_far = replies.mean(0).cumsum()
    lines = [cost_point("The team", so_far[-1], table.right, drawn), *systems]
    if probed := table.probed_rounds:
        points = [estimate(drawn.mean(table.probes(index))) for index in probed]
        lines.append(Line.through("The probe after each round", so_far[probed], points))
    if members:
        alone = (table.direct.member(index) for index in range(len(table.members)))
        accuracies = [estimate(drawn.mean(member.right)).value for member in alone]
        costs = table.direct.mean_replies().tolist()
        lines.append(Line(label="Each member alone", x=costs, y=accuracies, joined=False))
    return cost_plot("Subagents' replies a question", lines)
