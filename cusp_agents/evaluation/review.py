"""A person for what a gate holds back: the sheet to fill in, and the finished objects."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TextIO

from pydantic import JsonValue

from cusp_agents.calibration.gate import Gate
from cusp_agents.errors import InputError
from cusp_agents.parts.objects import as_json, in_words, leaves
from cusp_agents.parts.review import HeldBack, apply_decision, finish, held_back, is_structured
from cusp_agents.records import Record, Trace
from cusp_agents.store import Run, as_run
from cusp_agents.store.files import Layout
from cusp_agents.support.text import spreadsheet_cell

_BOM = "\ufeff"  # without which Excel misreads UTF-8
_REVIEW = ("id", "field", "proposed", "correction", "confirmed", "doubt", "candidates", "reason")
_REVIEW_COLUMNS = (*_REVIEW, "pictures")
_TABLE_COLUMNS = ("_id", "_status", "_pending")  # a schema may well have an id and a status

GateSource = Gate | str | Path | None


class FinishedObject(Record):
    """One question's object, after the gate and any corrections.

    Attributes:
        status: "accepted" by a gate; "corrected", if a person or the stronger model gave or
            confirmed some fields; "pending", while `object` lacks those that are held back; or
            "unchecked", if no gate has seen it.
    """

    id: str
    status: Literal["accepted", "corrected", "pending", "unchecked"]
    object: dict[str, JsonValue]
    pending: list[str]
    corrected: list[str]


def finished_objects(run: Run | str | Path, gate: GateSource = None) -> Iterator[FinishedObject]:
    """Give the object of each question, with the corrections that `label` has stored.

    Args:
        gate: Decides what is held back, in place of the run's own gate.
    """
    for trace in _gated(as_run(run), gate):
        if trace.rounds and not is_structured(trace):
            raise InputError(f"question {trace.question.id} has no schema, so no object: use --csv")
        done = finish(trace)
        status: Literal["accepted", "corrected", "pending", "unchecked"] = "accepted"
        if done.pending:
            status = "pending"
        elif trace.decision is None:
            status = "unchecked"
        elif done.corrected:
            status = "corrected"
        yield FinishedObject(
            id=trace.question.id,
            status=status,
            object=done.value,
            pending=done.pending,
            corrected=done.corrected,
        )


def _gated(run: Run, source: GateSource) -> Iterator[Trace]:
    run.require_intact()  # or a lost correction would pass for the team's value
    if source is None:
        yield from run
        return
    gate = Gate.load(source)
    if scenario := run.scenario:
        gate = gate.under(scenario, run.manifest.prompts)
    elif gate.scenario:
        raise InputError(f"the gate is a scenario's, and {run.path} is of samples made elsewhere")
    if changes := gate.changes(run.manifest.code, run.manifest.models):
        raise InputError(f"{changes[0]}: calibrate again")
    for trace in run:
        earlier = trace.decision.corrections if trace.decision else {}
        yield trace if trace.error else apply_decision(trace, gate.decide(trace), earlier)


def write_review(run: Run | str | Path, file: TextIO, gate: GateSource = None) -> int:
    """Write a CSV row for each field or answer that waits for a person, and count them.

    `label` reads the sheet back, once its rows have a `correction` or are `confirmed`.
    """
    run, writer, count = as_run(run), csv.writer(file), 0
    if gate is None and not run.manifest.gate:
        raise InputError(f"{run.path} was made without a gate: name one with --gate")
    file.write(_BOM)
    writer.writerow(_REVIEW_COLUMNS)
    for trace in _gated(run, gate):
        pictures = "; ".join(str(Layout(run.path).image(each)) for each in trace.question.images)
        for held in held_back(trace):
            writer.writerow(map(spreadsheet_cell, [trace.question.id, *_cells(held), pictures]))
            count += 1
    return count


def _cells(held: HeldBack) -> list[str]:
    candidates = (f"{c.value} ({c.share:.0%}: {', '.join(c.members)})" for c in held.candidates)
    proposed = held.answer or ""
    if held.name and isinstance(held.value, list):
        proposed += f": {as_json(held.value)}"
    doubt = "" if held.doubt is None else f"{held.doubt:.2f}"
    return [held.name, proposed, "", "", doubt, " | ".join(candidates), held.reason]


def is_blank_review(path: Path) -> bool:
    """Tell whether `path` is a sheet of `write_review` that holds nobody's work."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        try:
            return tuple(next(rows)) == _REVIEW_COLUMNS and not any(any(row[3:5]) for row in rows)
        except (csv.Error, StopIteration):
            return False


def write_lines(objects: Iterable[FinishedObject], file: TextIO) -> None:
    """Write each object as a line of JSON."""
    file.writelines(f"{each.model_dump_json()}\n" for each in objects)


def write_table(objects: Iterable[FinishedObject], file: TextIO) -> None:
    """Write a CSV row for each object, and a column for each field, such as `lines[0].price`."""
    rows = []
    for each in objects:
        own = dict(
            zip(_TABLE_COLUMNS, (each.id, each.status, "; ".join(each.pending)), strict=True)
        )
        fields = {name: leaf for name, leaf in leaves(each.object) if name and leaf != "0 items"}
        rows.append({name: _cell(value) for name, value in (fields | own).items()})
    fullest_first = sorted(rows, key=len, reverse=True)  # so that columns follow the schema
    columns = dict.fromkeys([*_TABLE_COLUMNS, *(name for row in fullest_first for name in row)])
    file.write(_BOM)
    writer = csv.writer(file)
    writer.writerow(map(spreadsheet_cell, columns))
    writer.writerows([row.get(name) for name in columns] for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return spreadsheet_cell(value)
    return "" if value is None else in_words(value)


def is_objects_file(path: Path) -> bool:
    """Tell whether `path` came from `write_lines` or `write_table`."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline(2**24)
    try:
        return dict(json.loads(line)).keys() == FinishedObject.model_fields.keys()
    except (ValueError, TypeError, RecursionError):
        return line.startswith(",".join(_TABLE_COLUMNS))
