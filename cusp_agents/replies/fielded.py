"""Each field of a structured answer as a small question of its own, graded and scored."""

import json
from typing import Any

from pydantic import JsonValue

from cusp_agents.records import Answer, Question, Record, Round, Trace
from cusp_agents.replies.objects import alike, expected_in, json_object, kind_of, shown


def _golds(answer: Answer, question: Question) -> dict[str, Any]:
    gold, value = json_object(question.answer), json_object(answer.text)
    if gold is None or value is None:
        return {}
    return {name: wanted for name, _, wanted in expected_in(value, gold)}


def graded_fields(answer: Answer, question: Question) -> dict[str, Answer]:
    """The fields of `answer`, each graded if the gold object has it."""
    golds = _golds(answer, question) if answer.fields else {}

    def grade(name: str, field: Answer) -> dict[str, object]:
        if name not in golds:
            return {"correct": None, "graded_by": None}
        if field.status != "ok":
            return {"correct": False, "graded_by": "no_answer"}
        return {"correct": alike(json.loads(field.text), golds[name]), "graded_by": "value"}

    return {name: each.model_copy(update=grade(name, each)) for name, each in answer.fields.items()}


def _part(round_: Round, name: str) -> Round:
    own = round_.fields.get(name)
    return own.model_copy(update={"index": round_.index, "step": round_.step}) if own else round_


def _class_grades(round_: Round, gold: Any) -> dict[str, bool]:
    samples = (s for opinion in round_.opinions for s in (opinion.main, *opinion.samples))
    return {s.claim: alike(json.loads(s.text), gold) for s in samples if s and s.claim is not None}


def field_traces(trace: Trace) -> dict[str, Trace]:
    """A trace for each field of the team's own answer; none if that is not structured."""
    question, decision = trace.question, trace.decision
    answer = (decision and decision.proposed) or trace.answer
    if answer is None or not answer.fields:
        return {}
    golds, found = _golds(answer, question), {}
    for name, own in graded_fields(answer, question).items():
        rounds = [_part(round_, name) for round_ in trace.rounds]
        asked = {
            "id": f"{question.id}/{name}",
            "text": f"{question.text} ({name})".lstrip(),
            "answer": shown(golds[name]) if name in golds else None,
            "judged": _class_grades(rounds[-1], golds[name]) if name in golds else {},
            "metadata": question.metadata | {"field": kind_of(name)},
        }
        decided = decision and decision.fields.get(name)
        withheld = decided and decided.action != "answer"
        found[name] = Trace(
            question=question.model_copy(update=asked),
            position=trace.position,
            plan=trace.plan,
            rounds=rounds,
            answer=None if withheld else own,
            decision=decided and decided.model_copy(update={"proposed": own if withheld else None}),
            error=trace.error,
        )
    return found


class FieldScore(Record):
    """One field of a structured answer. Without an answer it has an `error`, and no scores.

    Attributes:
        value: The team's own. Of a list, it is the length, and each item has fields of its own.
        answer: `value` in words.
        degraded: Whether so many samples lack it that a low score is no sign of confidence.
        withheld: Why a gate holds it back, if one does.
    """

    value: JsonValue = None
    answer: str | None = None
    doubt: float | None = None
    uncertainty: float | None = None
    conflict: float | None = None
    dissenters: list[str] = []
    degraded: bool = False
    explanation: str = ""
    correct: bool | None = None
    expected: str | None = None
    withheld: str | None = None
    error: str | None = None


def _score(trace: Trace) -> FieldScore:
    round_, decision = trace.rounds[-1], trace.decision
    answer = (decision and decision.proposed) or trace.answer or Answer()
    scores, why = round_.scores if answer.status == "ok" else None, round_.explanation
    return FieldScore(
        value=json.loads(answer.text) if scores else None,
        answer=answer.value,
        doubt=answer.doubt,
        uncertainty=scores and scores.uncertainty,
        conflict=scores and scores.conflict,
        dissenters=why.dissenters if why else [],
        degraded=trace.health.degraded,
        explanation=why.text if why else "",
        correct=answer.correct,
        expected=None if trace.question.answer is None else str(trace.question.answer),
        withheld=decision and decision.reason,
        error=answer.error,
    )


def field_scores(trace: Trace) -> dict[str, FieldScore]:
    """The value, scores and dissenters of each field, by a name such as `items[0].price`."""
    return {name: _score(each) for name, each in field_traces(trace).items()}
