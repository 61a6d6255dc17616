"""What a report opens with: a few lines, and the summary that they quote."""

from collections.abc import Iterator

import numpy as np

from cusp_agents.evaluation.detection import Answerer, measure_columns
from cusp_agents.evaluation.formats import written
from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Cell, Column, Form, Table, TableRow
from cusp_agents.evaluation.resampling import Resamples, estimate
from cusp_agents.signals import SIGNALS


def summary(items: Items, signal: str, drawn: Resamples, risk: float) -> Table:
    """The whole team's figures, going by `signal`."""
    measures = Answerer.of(items, signal).measures(drawn, risk) if items.labelled else {}
    columns = measure_columns(risk) if items.labelled else []
    if items.failures:
        measures["accuracy_answered"] = drawn.mean(items.right_if_answered)
        columns.append(Column(name="accuracy_answered", label="Right if answered", form="share"))
    for name in ("uncertainty", "conflict"):
        measures[name] = drawn.mean(items.scores(name))
        columns.append(Column(name=name, label=f"Mean {SIGNALS[name].label}"))
    cells: dict[str, Cell] = {name: estimate(measure) for name, measure in measures.items()}
    cells["failed"] = int(np.count_nonzero(~items.answered))
    cells["degraded"] = items.degraded
    counts = ["failed", *["degraded"] * bool(items.degraded)]
    return Table(
        name="summary",
        title="Summary" + f", going by {SIGNALS[signal].label}" * bool(items.labelled),
        columns=[*columns, *(Column(name=n, label=n.capitalize(), form="count") for n in counts)],
        rows=[TableRow(name="team", label="The whole team", cells=cells)],
    )


def seen_warning(seen: int, total: int) -> list[str]:
    """What to say if the run's fit was fitted on some of its own questions."""
    remedy = "the table by fit has the new ones alone" if seen < total else "score other questions"
    warning = (
        f"The fit has seen the labels of {seen:,} of these {total:,} questions, which flatters "
        f"the team: {remedy}."
    )
    return [warning] * bool(seen)


def headlines(
    items: Items, own: Table, versus: Table | None, member: str, signal: str, risk: float
) -> Iterator[str]:
    """The lines that matter. `member` names the best one, or says why there is no `versus`."""

    def line(name: str, form: Form) -> str:
        ours = written(own["team", name], form)
        if versus is None or versus[name, "verdict"] == "undefined":
            return f"{ours}."
        gain = written(versus[name, "difference"], "points" if form == "share" else "difference")
        if (shared := written(versus[name, "team"], form)) != ours:
            ours += f". On the questions that they share, {shared}"
        theirs = written(versus[name, "member"], form)
        return (
            f"{ours} against the best member's {theirs}. "
            f"Difference {gain} ({versus[name, 'verdict']})."
        )

    label = SIGNALS[signal].label
    if items.labelled:
        yield f"Accuracy: {line('accuracy', 'share')}"
        yield f"AUROC of {label}, the recommended signal: {line('auroc', 'score')}"
        yield f"Answered at {100 * risk:g}% risk: {line('coverage', 'share')}"
    if versus is None:
        yield f"There is no baseline of a best single member: {member}."
    else:
        yield f"The best single member: {member}."
    if failed := np.count_nonzero(~items.answered):
        yield (
            f"{failed:,} of {len(items):,} questions got no usable answer. They count against "
            "accuracy and coverage, and are in no AUROC or AUARC unless it says 'with failures'."
        )
    if items.degraded:
        yield (
            f"{items.degraded:,} answers have a degraded score, from less than the planned team. "
            "They are in these figures, though a gate may refuse them."
        )
