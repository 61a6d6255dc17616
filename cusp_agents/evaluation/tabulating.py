"""`tabulate`: several runs in one table, on the questions that they all share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cusp_agents.errors import InputError
from cusp_agents.evaluation.breakdown import parts_by, values_of
from cusp_agents.evaluation.costs import UNITS, cost_plot, mean_costs, point
from cusp_agents.evaluation.detection import Answerer, check_risk, measure_columns
from cusp_agents.evaluation.pairing import Paired
from cusp_agents.evaluation.reading import Progress, silent
from cusp_agents.evaluation.report import Cell, Column, Findings, Table, TableRow
from cusp_agents.evaluation.resampling import RESAMPLES, Resamples, estimate, only
from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.metrics.ranking import Flags
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Run, as_run


@dataclass(frozen=True)
class _Entrant:
    name: str
    signal: str
    answers: Answerer


def _names(runs: Sequence[Run]) -> list[str]:
    """The folders' names, or their paths if those are needed to tell them apart."""
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("a run is named twice: name each one once")
    names = [run.path.resolve().name for run in runs]
    return names if len(set(names)) == len(names) else [str(run.path) for run in runs]


def _rows(
    entrants: list[_Entrant], chosen: Flags, part: str, drawn: Resamples, risk: float
) -> Iterator[TableRow]:
    """A row for each run on the chosen questions, and under each later one its gains."""
    base, prefix = None, f"{part}: " * bool(part)
    for entrant in entrants:
        answers, name = entrant.answers, prefix + entrant.name
        measures = answers.on(chosen).measures(drawn, risk)
        measures["score"] = drawn.mean(only(answers.scores, chosen))
        cells: dict[str, Cell] = {key: estimate(measure) for key, measure in measures.items()}
        cells["signal"] = SIGNALS[entrant.signal].label
        cells["questions"] = int(chosen.sum())
        cells["failed"] = int((chosen & ~answers.answered).sum())
        yield TableRow(name=name, label=name, cells=cells)
        if base is None:
            base = measures
            continue
        gains: dict[str, Cell] = {key: estimate(measures[key] - base[key]) for key in measures}
        if entrant.signal != entrants[0].signal:
            del gains["score"]
        yield TableRow(name=f"{name}.gain", label="gain", cells=gains, gains=True)


def tabulate(
    runs: Sequence[Run | str | Path],
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
    by: str | Sequence[str] = (),
    risk: float = 0.1,
    progress: Progress = silent,
) -> Findings:
    """Each run's main figures, and its paired gains over the first. Arguments as in `evaluate`."""
    check_risk(risk)
    if isinstance(runs, str | Path | Run) or len(runs) < 2:
        raise InputError("a table of runs needs a list of two or more: for one, use evaluate")
    opened = [as_run(run) for run in runs]
    names, paired = _names(opened), Paired(opened, progress)
    drawn, entrants = paired.resamples(resamples, seed), []
    labelled = ~np.isnan(np.sum([items.right for items in paired.items], axis=0))
    for name, run, items in zip(names, opened, paired.items, strict=True):
        signal = items.recommended(run.plan)
        entrants.append(_Entrant(name, signal, Answerer.of(items, signal).on(labelled)))
    figures = measure_columns(risk) if labelled.any() else [Column(name="score", label="Its mean")]
    columns = [Column(name="signal", label="Signal", form="text"), *figures]
    columns.append(Column(name="failed", label="Failed", form="count"))
    unit, costs = mean_costs(paired.items)
    spent = dict(zip(names, costs, strict=True))
    rows = [
        row.model_copy(update={"cells": row.cells | {"cost": spent.get(row.name)}})
        for row in _rows(entrants, np.ones(drawn.size, np.bool_), "", drawn, risk)
    ]
    note = (
        f"A gain is the row above less {names[0]}, with its paired interval. A failure counts "
        "against accuracy and coverage, and is in no AUROC or AUARC."
    )
    cost = Column(name="cost", label=UNITS[unit], form="number")
    tables = [Table(name="runs", title="Runs", columns=[*columns, cost], rows=rows, notes=[note])]
    columns = [Column(name="questions", label="Questions", form="count"), *columns[1:]]
    for field in [by] if isinstance(by, str) else dict.fromkeys(by):
        parts = parts_by(values_of(paired.items, field))
        rows = [row for part, chosen in parts for row in _rows(entrants, chosen, part, drawn, risk)]
        tables.append(Table(name=f"by_{field}", title=f"By {field}", columns=columns, rows=rows))
    points = [point(each.name, spent[each.name], each.answers.right, drawn) for each in entrants]
    return Findings(
        title=f"{len(names)} runs, on the questions that they share",
        questions=drawn.size,
        independent=drawn.independent,
        labelled=int(labelled.sum()),
        resamples=resamples,
        seed=seed,
        notes=[*paired.notes(), *sample_notes(entrants[0].answers.right, drawn)],
        tables=tables,
        plots=[cost_plot(UNITS[unit], points)] * bool(labelled.any()),
    )
