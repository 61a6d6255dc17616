"""`Run.to_pandas`: a run as a data frame, by question, round or sample."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cusp_agents.causes import cause_of
from cusp_agents.errors import InputError, MissingExtra
from cusp_agents.evaluation.items import is_answer
from cusp_agents.evaluation.labelling import gold_text
from cusp_agents.evaluation.systems import is_asking
from cusp_agents.records import Opinion, Round, Sample, Trace
from cusp_agents.replies.grading import grade
from cusp_agents.signals import SIGNALS, signal_values, team_trace
from cusp_agents.store import Run

if TYPE_CHECKING:
    import pandas

Cells = dict[str, object]

_FLAGS = ("correct", "probe_correct", "counted", "answered", "selected", "degraded")
_WHOLE = ("round", "sample", "class_index", "models", "classes", "draws")
_TOKENS = ("input_tokens", "output_tokens")
_REAL = ("cost", "seconds", "weight")


def _question_rows(trace: Trace) -> Iterator[Cells]:
    question, own, roles = trace.question, team_trace(trace), trace.usage.values()
    costs = [role.cost for role in roles if role.cost is not None]
    yield {
        "question": question.text,
        "choices": question.choices,
        "gold": gold_text(question),
        "selected": question.selected,
        "answer": own.answer and own.answer.value,
        "answered": is_answer(own.answer),
        "correct": own.correct,
        "cause": (cause := cause_of(trace)) and cause.kind,
        "cause_role": cause and cause.role,
        "cause_sentence": cause and cause.sentence,
        "degraded": trace.health.degraded,
        **signal_values(own),
        "rounds": len(trace.rounds),
        "action": trace.decision and trace.decision.action,
        "gate_answer": trace.answer.value if trace.decision and trace.answer else None,
        "error": trace.error,
        **{name: sum(getattr(role, name) for role in roles) for name in ("draws", *_TOKENS)},
        "cost": sum(costs) if costs else None,
        "seconds": trace.seconds,
    }


def _round_rows(trace: Trace) -> Iterator[Cells]:
    for round_ in trace.rounds:
        scores, explanation, probe = round_.scores, round_.explanation, round_.probe
        yield {
            "round": round_.index,
            "instruction": round_.instruction,
            "statement": round_.statement,
            **{name: s.in_round(round_) for name, s in SIGNALS.items() if not s.of_trace},
            "degraded": round_.health.degraded,
            "models": scores and scores.models,
            "classes": scores and scores.classes,
            "pattern": explanation and explanation.pattern,
            "dissenters": explanation.dissenters if explanation else [],
            "probe": probe and probe.value,
            "probe_correct": probe and probe.correct,
            "correct": team_trace(trace).correct,
        }


def _said(opinion: Opinion, round_: Round) -> Iterator[tuple[str, int | None, Sample, float]]:
    """Each reply's kind, its number, itself, and its weight in the opinion."""
    if opinion.main:
        yield "main", 0, opinion.main, 0.0
    valid = sum(opinion.counts)
    for number, sample in enumerate(opinion.samples, 1):
        counts = opinion.counted and valid and sample.class_index is not None
        yield "sample", number, sample, 1 / valid if counts else 0.0
    exact = opinion.distribution or opinion.probabilities or []
    for index, (text, share) in enumerate(zip(round_.classes, exact, strict=False)):
        yield "exact", None, Sample(claim=text, class_index=index), share


def _sample_rows(trace: Trace) -> Iterator[Cells]:
    for round_ in trace.rounds:
        asking = is_asking(trace, round_)
        for opinion in round_.opinions:
            for kind, number, sample, weight in _said(opinion, round_):
                choice = sample.class_index if round_.multiple_choice else None
                correct = (
                    grade(trace.question, choice=choice, value=sample.claim) if asking else None
                )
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
                }


_ROWS = {"question": _question_rows, "round": _round_rows, "sample": _sample_rows}


def frame(run: Run, by: str) -> "pandas.DataFrame":
    """The frame that `Run.to_pandas` describes."""
    if by not in _ROWS:
        raise InputError(f"a frame is by question, round or sample, not by {by!r}")
    try:
        import pandas
    except ImportError:
        raise MissingExtra("pandas", "Run.to_pandas") from None
    rows = []
    for trace in run:
        question = trace.question
        for cells in _ROWS[by](trace):
            row = {"id": question.id, "group": question.group, **cells}
            fields = {k: v for k, v in question.metadata.items() if k != "group"}
            rows.append(row | {f"field_{k}" if k in row else k: v for k, v in fields.items()})
    if not rows:
        return pandas.DataFrame(columns=["id", "group"])
    kinds = dict.fromkeys(_FLAGS, "boolean") | dict.fromkeys([*_WHOLE, *_TOKENS], "Int64")
    kinds |= dict.fromkeys([*_REAL, *SIGNALS], "float64")
    return pandas.DataFrame(rows).astype({name: kinds[name] for name in cells if name in kinds})
