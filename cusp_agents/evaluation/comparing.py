"""`compare` and `tabulate`: runs side by side, on the questions that they share."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cusp_agents.errors import InputError
from cusp_agents.evaluation.breakdown import measure_part, parts_by, values_of
from cusp_agents.evaluation.pairing import Paired
from cusp_agents.evaluation.plots import cost_plot, cost_point
from cusp_agents.evaluation.report import (
    DIFFERENCE,
    VERDICT,
    Column,
    Comparison,
    Findings,
    Flip,
    Table,
    TableRow,
    measure_columns,
    named_columns,
    nonzero_columns,
)
from cusp_agents.evaluation.trajectories import signal_areas
from cusp_agents.evaluation.verdicts import (
    FEW_QUESTIONS,
    check_risk,
    sample_notes,
    too_few_flips,
    too_small,
    verdict,
)
from cusp_agents.metrics.bootstrap import RESAMPLES, Measure, Resamples, only
from cusp_agents.metrics.ranking import Flags
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Run, RunTable, as_run
from cusp_agents.store.rows import QuestionRow, is_unsettled
from cusp_agents.store.table import CostUnit, Progress, no_progress

_COST_LABELS: dict[CostUnit, str] = {  # the best unit first
    "money": "Cost a question",
    "tokens": "Tokens a question",
    "replies": "Replies a question",
}
_SHOWN_CHARS = 200


def _paired_columns(a: str, b: str) -> list[Column]:
    return [Column(name="a", label=a), Column(name="b", label=b), DIFFERENCE, VERDICT]


def _paired_row(name: str, label: str, a: Measure, b: Measure, small: bool) -> TableRow:
    measures = {"a": a, "b": b, "difference": b - a}
    return TableRow.of(name, label, measures, verdict=verdict(b - a, small=small))


def _accuracy_rows(a: RunTable, b: RunTable, drawn: Resamples) -> Iterator[TableRow]:
    """Pair the accuracy of the final answer, and of each probe, where both runs have a grade."""
    grades = [("accuracy", "Accuracy", a.right, b.right)]
    for i in sorted(set(a.probed_rounds) & set(b.probed_rounds)):
        grades.append((f"probe.{i}", f"Probe accuracy, R{i}", a.probes(i), b.probes(i)))
    for name, label, ours, theirs in grades:
        both = ~np.isnan(ours - theirs)
        means = drawn.mean(only(ours, both)), drawn.mean(only(theirs, both))
        yield _paired_row(name, label, *means, too_few_flips(ours, theirs, drawn))


def _area_rows(a: RunTable, b: RunTable, drawn: Resamples) -> Iterator[TableRow]:
    ours, theirs = signal_areas(a, drawn), signal_areas(b, drawn)
    small = any(too_small(only(table.right, table.answered), drawn) for table in (a, b))
    for metric in ("auroc", "auarc"):
        for name in ("uncertainty", "conflict", "vote_entropy", "doubt"):
            if name in ours[metric] and name in theirs[metric]:
                label = f"{metric.upper()} of {SIGNALS[name].label}"
                areas = ours[metric][name], theirs[metric][name]
                yield _paired_row(f"{name}.{metric}", label, *areas, small)


def _flip(a: QuestionRow, b: QuestionRow) -> Flip | None:
    answer_a, answer_b = (row.answer.value if row.answer else None for row in (a, b))
    if a.right is None or b.right is None:
        change = None if answer_a == answer_b else "changed"
    elif a.right == b.right:
        change = None
    elif is_unsettled(a.answer) or is_unsettled(b.answer):
        change = "unsettled"
    else:
        change = "fixed" if b.right else "broken"
    if change is None:
        return None
    return Flip(
        id=a.id,
        text=(a.question.text or b.question.text)[:_SHOWN_CHARS],
        change=change,
        answer_a=answer_a,
        answer_b=answer_b,
        uncertainty_a=a.signals["mean"].get("uncertainty"),
        uncertainty_b=b.signals["mean"].get("uncertainty"),
    )


def ablation_table(run: Run, other: Run, resamples: int, seed: int) -> Table:
    """Set handing back the pool's one statement against handing back each main response."""
    runs = {each.manifest.setting("hand_back"): each for each in (run, other)}
    if set(runs) != {"representative", "separate"} or run.manifest.kind == "static":
        raise InputError(
            "the evidence ablation needs two trajectory runs, one with --set hand_back=separate"
        )
    paired = Paired([runs["representative"], runs["separate"]])
    first, second = paired.tables
    return Table(
        name="ablation",
        title=f"Evidence ablation, on {len(first):,} shared questions",
        columns=_paired_columns("Representative", "Separate responses"),
        rows=list(_accuracy_rows(first, second, paired.resamples(resamples, seed))),
        notes=list(paired.notes()),
    )


def compare(
    a: Run | str | Path, b: Run | str | Path, *, resamples: int = RESAMPLES, seed: int = 0
) -> Comparison:
    """Set run `b` against run `a`, with paired intervals and the questions that flipped."""
    return compare_paired(Paired([as_run(a), as_run(b)]), resamples, seed)


def compare_paired(paired: Paired, resamples: int = RESAMPLES, seed: int = 0) -> Comparison:
    """Compare two runs that are paired already."""
    (a, b), drawn = paired.tables, paired.resamples(resamples, seed)
    labelled = int(min(a.labelled.sum(), b.labelled.sum()))
    rows, notes = [], []
    for name in ("uncertainty", "conflict"):
        means = drawn.mean(a.scores(name)), drawn.mean(b.scores(name))
        few = drawn.independent < FEW_QUESTIONS
        rows.append(_paired_row(name, f"Mean {SIGNALS[name].label}", *means, few))
    if labelled:
        rows = [*_accuracy_rows(a, b, drawn), *rows, *_area_rows(a, b, drawn)]
    if a.unsettled.any() or b.unsettled.any():
        ours, theirs = a.team(a.recommended).counts(), b.team(b.recommended).counts()
        rows += [TableRow.of(n, n.capitalize(), {}, a=ours[n], b=theirs[n]) for n in ours]
    failed = {"a": int((~a.answered).sum()), "b": int((~b.answered).sum())}
    rows.append(TableRow.of("failed", "Failed", {}, **failed))
    if any(failed.values()):
        notes.append("Each run's AUROC and AUARC are on the questions that it answered.")
    columns = _paired_columns("A", "B")
    return Comparison(
        title=f"{a.run.path.name} against {b.run.path.name}",
        questions=len(a),
        independent=drawn.independent,
        labelled=labelled,
        resamples=resamples,
        seed=seed,
        notes=[
            f"A is {a.run.path} and B is {b.run.path}; a difference is B less A.",
            *paired.notes(),
            *sample_notes(a.right, drawn),
        ],
        tables=[
            Table(name="paired", title="Paired figures", columns=columns, rows=rows, notes=notes)
        ],
        flips=[flip for flip in map(_flip, a.rows, b.rows) if flip],
    )


def _names(runs: Sequence[Run]) -> list[str]:
    """Name the runs by their folders, or by their paths if those are needed to tell them apart."""
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("a run is named twice: name each one once")
    names = [run.path.resolve().name for run in runs]
    return names if len(set(names)) == len(names) else [str(run.path) for run in runs]


def _cost_unit(tables: Sequence[RunTable]) -> CostUnit:
    """Find the best unit in which every run knows the cost of all its answers."""
    for unit in _COST_LABELS:
        unknown = [(np.isnan(table.costs(unit)), table.answered) for table in tables]
        if not any(gaps.all() or gaps[answered].any() for gaps, answered in unknown):
            return unit
    return "replies"


def _run_rows(
    tables: dict[str, RunTable], labelled: Flags, chosen: Flags, drawn: Resamples, risk: float
) -> Iterator[TableRow]:
    """Give a row for each run on the chosen questions, and under each later one its gains."""
    first, baseline = next(iter(tables.values())), None
    for name, table in tables.items():
        signal = table.recommended
        measures, counts = measure_part(table.team(signal).on(labelled), chosen, drawn, risk)
        yield TableRow.of(name, name, measures, signal=SIGNALS[signal].label, **counts)
        if baseline is None:
            baseline = measures
            continue
        gains = {column: measures[column] - baseline[column] for column in measures}
        if signal != first.recommended:
            del gains["score"]
        yield TableRow.of(f"{name}.gain", "gain", gains).model_copy(update={"gains": True})


def tabulate(
    runs: Sequence[Run | str | Path],
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
    by: str | Sequence[str] = (),
    risk: float = 0.1,
    progress: Progress = no_progress,
) -> Findings:
    """Give each run's main figures, and its paired gains over the first. See `evaluate`."""
    check_risk(risk)
    if isinstance(runs, str | Path | Run) or len(runs) < 2:
        raise InputError("a table of runs needs a list of two or more: for one, use evaluate")
    opened = [as_run(run) for run in runs]
    names, paired = _names(opened), Paired(opened, progress)
    tables, drawn = dict(zip(names, paired.tables, strict=True)), paired.resamples(resamples, seed)
    labelled = np.logical_and.reduce([table.labelled for table in paired.tables])
    unit = _cost_unit(paired.tables)
    costs = {name: float(np.nan_to_num(table.costs(unit)).mean()) for name, table in tables.items()}
    rows = [
        row.model_copy(update={"cells": row.cells | {"cost": costs.get(row.name)}})
        for row in _run_rows(tables, labelled, np.ones(drawn.size, np.bool_), drawn, risk)
    ]
    figures = measure_columns(risk) if labelled.any() else [Column(name="score", label="Its mean")]
    figures += [*nonzero_columns(rows, "unsettled"), *named_columns("failed")]
    cost = Column(name="cost", label=_COST_LABELS[unit], form="number")
    columns = [*named_columns("signal", form="text"), *figures, cost]
    note = (
        f"A gain is the paired difference from the run {names[0]}. A failure counts against "
        "accuracy and coverage, and is in no AUROC or AUARC."
    )
    found = [Table(name="runs", title="Runs", columns=columns, rows=rows, notes=[note])]
    for field in [by] if isinstance(by, str) else dict.fromkeys(by):
        rows, columns = [], [*named_columns("questions"), *figures]
        for part, chosen in parts_by(values_of(paired.tables, field)):
            named = {f"{part}: {name}": table for name, table in tables.items()}
            rows += _run_rows(named, labelled, chosen, drawn, risk)
        found.append(Table(name=f"by_{field}", title=f"By {field}", columns=columns, rows=rows))
    grades = {name: only(table.right, labelled) for name, table in tables.items()}
    points = [cost_point(name, costs[name], grades[name], drawn) for name in names]
    return Findings(
        title=f"{len(names)} runs, on the questions that they share",
        questions=drawn.size,
        independent=drawn.independent,
        labelled=int(labelled.sum()),
        resamples=resamples,
        seed=seed,
        notes=[*paired.notes(), *sample_notes(grades[names[0]], drawn)],
        tables=found,
        plots=[cost_plot(_COST_LABELS[unit], points)] if labelled.any() else [],
    )
