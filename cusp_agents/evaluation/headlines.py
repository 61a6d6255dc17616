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
    return Table(
        name="summary",
        title="Summary" + f", going by {SIGNALS[signal].label}" * bool(items.labelled),
        columns=[*columns, Column(name="failed", label="Failed", form="count")],
        rows=[TableRow(name="team", label="The whole team", cells=cells)],
    )


def headlines(
    items: Items, own: Table, versus: Table | None, member: str, signal: str, risk: float
) -> Iterator[str]:
    """The lines that matter. `member` names the best one, or says why there is no `versus`."""

    def line(name: str, form: Form) -> str:
        ours = written(own["team", name], form)
        if versus is None:
            return f"{ours}."
        gain = written(versus[name, "difference"], "points" if form == "share" else "difference")
        if versus[name, "team"] != own["team", name]:
            ours += f". Where both can be compared, {written(versus[name, 'team'], form)}"
        theirs = written(versus[name, "member"], form)
        return f"{ours} against the best member's {theirs}: {gain}, {versus[name, 'verdict']}."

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
