"""Accuracy against cost."""

from collections.abc import Sequence

import numpy as np

from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Line, Panel, Plot
from cusp_agents.evaluation.resampling import Resamples, estimate
from cusp_agents.evaluation.systems import Systems
from cusp_agents.metrics.ranking import Floats

UNITS = {"money": "Cost a question", "tokens": "Tokens a question", "replies": "Replies a question"}


def mean_costs(runs: Sequence[Items]) -> tuple[str, list[float]]:
    """The best of `UNITS` that every run knows for its answers, and each run's mean in it."""
    for unit in UNITS:
        each = [np.array([item.spent[unit] for item in items], np.float64) for items in runs]
        gaps = zip(map(np.isnan, each), runs, strict=True)
        if not any(unknown.all() or unknown[items.answered].any() for unknown, items in gaps):
            break
    return unit, [float(np.nan_to_num(spent).mean()) for spent in each]


def point(label: str, cost: float, right: Floats, drawn: Resamples) -> Line:
    """One accuracy at one cost."""
    line = Line.through(label, [cost], [estimate(drawn.mean(right))])
    return line.model_copy(update={"joined": False})


def cost_plot(x_label: str, lines: list[Line]) -> Plot:
    panel = Panel(x_label=x_label, y_label="Accuracy", lines=lines, marked=True)
    return Plot(name="accuracy_cost", title="Accuracy against cost", panels=[panel])


def run_cost_plot(
    items: Items, systems: Systems | None, smaller: list[Line], drawn: Resamples
) -> Plot:
    """The team beside what costs less. A run records tokens by role, so the unit is replies."""
    rounds = np.zeros((len(items), max(items.rounds, 1)))
    for row, item in zip(rounds, items, strict=True):
        row[: len(item.replies)] = item.replies
    so_far = rounds.mean(0).cumsum()
    lines = [point("The team", so_far[-1], items.right, drawn), *smaller]
    if probed := items.probed_rounds:
        points = [estimate(drawn.mean(items.probes(index))) for index in probed]
        lines.append(Line.through("The probe after each round", so_far[probed], points))
    if systems:
        models = range(len(systems.models))
        alone = [estimate(drawn.mean(systems.member(model).right)).value for model in models]
        replies = [*map(systems.replies, models)]
        lines.append(Line(label="Each member alone", x=replies, y=alone, joined=False))
    return cost_plot("Subagents' replies a question", lines)
