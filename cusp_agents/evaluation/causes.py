"""The wrong answers of a run, counted by cause."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cusp_agents.causes import CAUSES, Cause
from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Cell, Column, Table, TableRow
from cusp_agents.evaluation.resampling import Resamples, estimate, only, rank
from cusp_agents.signals import SIGNALS

_NAMED = 3


def _most_named(causes: list[Cause]) -> str:
    counts = Counter(name for cause in causes for name in cause.members)
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_NAMED))


def cause_tables(items: Items, signal: str, drawn: Resamples) -> Iterator[Table]:
    """The count of each cause, the commonest first, if any answer is wrong."""
    causes = [item.cause for item in items if item.cause]
    kinds = np.array([item.cause.kind if item.cause else "" for item in items])
    rows, label = [], SIGNALS[signal].label
    for kind, count in Counter(cause.kind for cause in causes).most_common():
        own = kinds == kind
        against_right = only(items.right_if_answered, own | (items.right == 1))
        cells: dict[str, Cell] = {
            "wrong": count,
            "share": estimate(drawn.mean(only(own.astype(np.float64), kinds != ""))),
            "auroc": estimate(drawn.auroc(rank(items.scores(signal), against_right))),
            "members": _most_named([cause for cause in causes if cause.kind == kind]),
            "advice": CAUSES[kind].advice,
        }
        rows.append(TableRow(name=kind, label=f"{CAUSES[kind].label} ({kind})", cells=cells))
    columns = [
        Column(name="wrong", label="Wrong", form="count"),
        Column(name="share", label="Share", form="share"),
        Column(name="auroc", label=f"AUROC of {label}"),
        Column(name="members", label="Named most", form="text"),
        Column(name="advice", label="What to try", form="text"),
    ]
    notes = [
        "Each AUROC sets that cause's answers against the right ones. "
        "`cusp show RUN --cause KIND` lists them."
    ]
    if unsettled := sum(bool(cause.unasked) for cause in causes):
        notes.append(f"`cusp counterfactuals RUN` asks the models about {unsettled:,} of these.")
    if rows:
        title = "Why answers are wrong"
        yield Table(
            name="causes", title=title, heading="Cause", columns=columns, rows=rows, notes=notes
        )
