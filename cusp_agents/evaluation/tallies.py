"""What a run lost, spent and withheld."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from cusp_agents.evaluation.report import Column, Table, TableRow, named_columns, nonzero_columns
from cusp_agents.store import RunTable
from cusp_agents.store.rows import is_unsettled

_LOSSES = ("failed", "empty", "cut_off", "degenerate", "refused", "unreadable", "unjudged")
_ALWAYS_SHOWN = ("failed", "unreadable")


def losses_table(table: RunTable) -> Table:
    """Give the share of each member's samples, and of the answers, that could not be used."""
    samples: dict[str, Counter[str]] = defaultdict(Counter)
    for row in table.rows:
        for round_ in row.rounds:
            for name, member in round_.members.items():
                samples[name].update(member.statuses)
    answers = Counter[str](row.answer.status if row.answer else "failed" for row in table.rows)
    tallies = {(f"samples.{name}", f"Samples of {name}"): each for name, each in samples.items()}
    tallies["answers", "Final answers"] = answers
    met = sum(tallies.values(), Counter(_ALWAYS_SHOWN))
    shown, rows = [status for status in _LOSSES if status in met], []
    for (name, label), counts in tallies.items():
        shares = {status: counts[status] / (counts.total() or 1) for status in shown}
        rows.append(TableRow.of(name, label, {}, total=counts.total(), **shares))
    return Table(
        name="losses",
        title="Failed and unreadable",
        columns=[*named_columns("total"), *named_columns(*shown, form="share")],
        rows=rows,
        notes=[
            "A question with no usable answer lowers accuracy and coverage, and is in no AUROC."
        ],
    )


def usage_tables(table: RunTable) -> Iterator[Table]:
    """Add up calls, tokens and cost by role, if the run recorded them."""
    spent: dict[str, Counter[str]] = defaultdict(Counter)
    for row in table.rows:
        for role, usage in row.usage.items():
            spent[role].update(usage.model_dump(exclude_none=True))
    columns = named_columns("draws", "verdicts", "input_tokens", "output_tokens")
    columns += named_columns("seconds", form="number")
    if any("cost" in amounts for amounts in spent.values()):
        columns += named_columns("cost", form="number")
    if any("unpriced_tokens" in amounts for amounts in spent.values()):
        columns += named_columns("unpriced_tokens")
    if rows := [TableRow.of(role, role, {}, **amounts) for role, amounts in spent.items()]:
        yield Table(name="usage", title="Usage by role", columns=columns, rows=rows)


def gate_tables(table: RunTable) -> Iterator[Table]:
    """Count what a gate did, and grade what the user was then given, if the run had a gate."""
    actions: dict[str, dict[str, int]] = {}
    for row in table.rows:
        if row.action:
            empty = dict.fromkeys(["questions", "right", "wrong", "unsettled"], 0)
            counts = actions.setdefault(row.action, empty)
            counts["questions"] += 1
            if is_unsettled(row.released):
                counts["unsettled"] += 1
            elif row.right is not None:
                counts["right" if row.released_right else "wrong"] += 1
    if rows := [TableRow.of(action, action, {}, **counts) for action, counts in actions.items()]:
        columns = [
            *named_columns("questions", "right"),
            Column(name="wrong", label="Wrong or withheld", form="count"),
            *nonzero_columns(rows, "unsettled"),
        ]
        note = "The other tables judge the team's own answers, before the gate."
        yield Table(
            name="gate", title="What the gate did", columns=columns, rows=rows, notes=[note]
        )
