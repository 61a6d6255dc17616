"""A run as plain rows: a pandas frame by question, round or sample, and the CSV export."""

import csv
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from cusp_agents.errors import InputError, MissingExtra
from cusp_agents.evaluation.breakdown import WITH_CAUSE
from cusp_agents.parts.grading import assess
from cusp_agents.records import Answer, Opinion, Question, Round, Sample, Scores, Trace, Usage
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Run
from cusp_agents.store.rows import QuestionRow, RoundRow, is_answer, is_unsettled, read_rows
from cusp_agents.support.text import spreadsheet_cell

if TYPE_CHECKING:
    import pandas

Cells = dict[str, object]

_AMOUNTS = ("draws", "input_tokens", "output_tokens")
_COLUMN_TYPES = {
    "boolean": (
        "correct",
        "unsettled",
        "probe_correct",
        "counted",
        "answered",
        "selected",
        "degraded",
    ),
    "Int64": ("round", "sample", "class_index", "models", "classes", *_AMOUNTS),
    "float64": ("cost", "seconds", "weight"),
}
_CSV_FIRST = (
    *("id", "round", "question", "expected", "answer", "correct", "instruction", "statement"),
    *Scores.model_fields,
    *("pattern", "dissenters", "failed_draws", "probe", "probe_correct", "action", "error"),
)
_CSV_LAST = ("degraded", "faults", "cause", "team_answer", "team_correct", "unsettled")
CSV_START = ",".join(_CSV_FIRST)


def _value(answer: Answer | None) -> str | None:
    return answer.value if answer else None


def _grade_cells(row: QuestionRow) -> Cells:
    unsettled = None if row.right is None else is_unsettled(row.answer)
    return {"correct": row.right, "unsettled": unsettled}


def _question_cells(row: QuestionRow) -> Cells:
    question, cause, roles = row.question, row.extras["cause"], row.usage.values()
    return {
        "question": question.text,
        "choices": question.choices,
        "gold": question.gold_text,
        "selected": question.selected,
        "answer": _value(row.answer),
        "answered": is_answer(row.answer),
        **_grade_cells(row),
        "cause": cause and cause.kind,
        "cause_role": cause and cause.role,
        "cause_sentence": cause and cause.sentence,
        "degraded": row.degraded,
        **{name: row.signals["mean"].get(name) for name in SIGNALS},
        "rounds": len(row.rounds),
        "action": row.action,
        "gate_answer": _value(row.released) if row.action else None,
        "error": row.error,
        **{name: sum(getattr(role, name) for role in roles) for name in _AMOUNTS},
        "cost": sum(roles, Usage()).whole_cost,
        "seconds": row.seconds,
    }


def _round_cells(round_: RoundRow) -> Cells:
    return {
        "round": round_.index,
        "instruction": round_.instruction,
        "statement": round_.statement,
        **{name: round_.signals.get(name) for name, each in SIGNALS.items() if not each.of_trace},
        "models": round_.scores and round_.scores.models,
        "classes": round_.scores and round_.scores.classes,
        "pattern": round_.explanation and round_.explanation.pattern,
        "dissenters": round_.dissenters,
        "probe": _value(round_.probe),
        "probe_correct": round_.probe and round_.probe.correct,
    }


def _replies(opinion: Opinion, round_: Round) -> Iterator[tuple[str, int | None, Sample, float]]:
    """Give each reply's kind, its number, itself, and its weight in the opinion."""
    if opinion.main:
        yield "main", 0, opinion.main, 0.0
    valid = sum(opinion.counts)
    for number, sample in enumerate(opinion.samples, 1):
        counts = opinion.counted and valid and sample.class_index is not None
        yield "sample", number, sample, 1 / valid if counts else 0.0
    exact = opinion.distribution or opinion.probabilities or []
    for index, (text, share) in enumerate(zip(round_.classes, exact, strict=False)):
        yield "exact", None, Sample(claim=text, class_index=index), share


def _sample_cells(trace: Trace) -> Iterator[Cells]:
    for round_ in trace.rounds:
        answers = round_.multiple_choice or RoundRow.of(trace, round_).outright
        for opinion in round_.opinions:
            for kind, number, sample, weight in _replies(opinion, round_):
                correct, graded_by = None, None
                if answers:
                    choice = sample.class_index if round_.multiple_choice else None
                    correct, graded_by = assess(trace.question, choice=choice, value=sample.claim)
                yield {
                    "round": round_.index,
                    "agent": opinion.agent,
                    "kind": kind,
                    "sample": number,
                    **sample.model_dump(
                        include={"status", "text", "claim", "class_index", "error"}
                    ),
                    "weight": weight,
                    "counted": opinion.counted,
                    "correct": correct,
                    "unsettled": None if correct is None else graded_by == "unsettled",
                }


def _degraded_rounds(trace: Trace) -> list[bool]:
    return [round_.health.degraded for round_ in trace.rounds]


def _frame_rows(run: Run, by: str) -> Iterator[tuple[Question, Cells]]:
    if by == "sample":  # the one view that needs the texts, which a table's rows drop
        yield from ((trace.question, cells) for trace in run for cells in _sample_cells(trace))
    elif by == "round":
        for row in read_rows(run, extras={"degraded": _degraded_rounds}):
            for round_, degraded in zip(row.rounds, row.extras["degraded"], strict=True):
                yield (
                    row.question,
                    {**_round_cells(round_), "degraded": degraded, **_grade_cells(row)},
                )
    else:
        yield from ((r.question, _question_cells(r)) for r in read_rows(run, extras=WITH_CAUSE))


def frame(run: Run, by: str) -> "pandas.DataFrame":
    """Make the frame that `Run.to_pandas` describes."""
    if by not in ("question", "round", "sample"):
        raise InputError(f"a frame is by question, round or sample, not by {by!r}")
    try:
        import pandas
    except ImportError:
        raise MissingExtra("pandas", "Run.to_pandas") from None
    rows = []
    for question, cells in _frame_rows(run, by):
        row = {"id": question.id, "group": question.group, **cells}
        fields = {name: value for name, value in question.metadata.items() if name != "group"}
        rows.append(row | {f"field_{k}" if k in row else k: v for k, v in fields.items()})
    if not rows:
        return pandas.DataFrame(columns=["id", "group"])
    types = {name: kind for kind, names in _COLUMN_TYPES.items() for name in names}
    types |= dict.fromkeys(SIGNALS, "float64")
    return pandas.DataFrame(rows).astype({name: types[name] for name in cells if name in types})


def _csv_rows(row: QuestionRow) -> Iterator[Cells]:
    """Give a line for each round. Its `answer` is what the user was given, after any gate."""
    own = _question_cells(row)
    shared = {name: own[name] for name in ("question", "action", "error", "degraded", "cause")}
    shared |= {name: own[name] for name, signal in SIGNALS.items() if signal.of_trace}
    shared |= {
        "id": row.id,
        "expected": own["gold"],
        "answer": _value(row.released),
        "correct": row.released_right,
        "faults": "; ".join(row.faults),
        "team_answer": own["answer"],
        "team_correct": own["correct"],
        "unsettled": own["unsettled"],
    }
    if not row.rounds:  # a question that failed before its first round is still counted
        yield shared
    for round_ in row.rounds:
        cells = _round_cells(round_) | (round_.scores.model_dump() if round_.scores else {})
        cells |= {"dissenters": "; ".join(round_.dissenters), "failed_draws": round_.failed_draws}
        yield cells | shared


def _csv_cell(cell: object) -> object:
    if isinstance(cell, bool):
        return str(cell).lower()
    return spreadsheet_cell(cell) if isinstance(cell, str) else cell


def write_csv(run: Run, file: TextIO) -> None:
    """Write a line for each question and round, to a file that was opened with `newline=""`."""
    writer = csv.DictWriter(file, list(dict.fromkeys([*_CSV_FIRST, *SIGNALS, *_CSV_LAST])))
    writer.writeheader()
    for row in read_rows(run, extras=WITH_CAUSE):
        for cells in _csv_rows(row):
            writer.writerow({name: _csv_cell(cell) for name, cell in cells.items()})
