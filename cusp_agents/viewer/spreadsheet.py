"""A run as CSV: a row for each question and round."""

import csv
from collections.abc import Iterator
from typing import TextIO

from cusp_agents.causes import cause_of
from cusp_agents.records import Answer, Round, Scores, Trace
from cusp_agents.signals import SIGNALS, own_values, team_trace
from cusp_agents.store import Run
from cusp_agents.support.text import spreadsheet_cell

_Cell = str | float | bool | None

COLUMNS = (
    *("id", "round", "question", "expected", "answer", "correct", "instruction", "statement"),
    *Scores.model_fields,
    *("pattern", "dissenters", "failed_draws", "probe", "probe_correct", "action", "error"),
)
_LAST_COLUMNS = ("degraded", "faults", "cause", "team_answer", "team_correct")
CSV_START = ",".join(COLUMNS)


def _value(answer: Answer | None) -> str | None:
    return answer.value if answer else None


def _question_cells(trace: Trace) -> dict[str, _Cell]:
    question, gold = trace.question, trace.question.answer
    options, own = dict(enumerate(question.choices)), team_trace(trace)
    return {
        "id": question.id,
        "question": question.text,
        "expected": options.get(gold, gold) if isinstance(gold, int) else gold,
        "answer": _value(trace.answer),
        "correct": trace.correct,
        "action": trace.decision.action if trace.decision else None,
        "error": trace.error,
        "degraded": (health := trace.health).degraded,
        "faults": "; ".join(health.faults),
        "cause": cause.kind if (cause := cause_of(trace)) else None,
        "team_answer": _value(own.answer),
        "team_correct": own.correct,
        **{s.name: s.value(own) for s in SIGNALS.values() if s.of_trace},
    }


def _round_cells(round_: Round) -> dict[str, _Cell]:
    explanation = round_.explanation
    return {
        "round": round_.index,
        "instruction": round_.instruction,
        "statement": round_.statement,
        **(round_.scores.model_dump() if round_.scores else {}),
        **own_values(round_),
        "pattern": explanation.pattern if explanation else None,
        "dissenters": "; ".join(explanation.dissenters) if explanation else None,
        "failed_draws": sum(s.status != "ok" for o in round_.opinions for s in o.samples),
        "probe": _value(round_.probe),
        "probe_correct": round_.probe.correct if round_.probe else None,
    }


def _written(cell: _Cell) -> _Cell:
    if isinstance(cell, bool):
        return str(cell).lower()
    return spreadsheet_cell(cell) if isinstance(cell, str) else cell


def _rows(trace: Trace) -> Iterator[dict[str, _Cell]]:
    shared = _question_cells(trace)
    # A question that failed before its first round keeps a row, so that it is still counted.
    for cells in [_round_cells(round_) for round_ in trace.rounds] or [{}]:
        yield {name: _written(cell) for name, cell in (shared | cells).items()}


def write_csv(run: Run, file: TextIO) -> None:
    """Write the table to a file that was opened with `newline=""`."""
    columns = dict.fromkeys([*COLUMNS, *SIGNALS, *_LAST_COLUMNS])
    writer = csv.DictWriter(file, list(columns))
    writer.writeheader()
    for trace in run.traces():
        writer.writerows(_rows(trace))
