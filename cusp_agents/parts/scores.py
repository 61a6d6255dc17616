"""Each field of a structured answer as a question of its own, with a trace and a score."""

import json
from typing import Any

from pydantic import JsonValue

from cusp_agents.parts.claim_golds import claim_verdicts
from cusp_agents.parts.grading import field_golds, grade_field, graded_fields
from cusp_agents.parts.objects import field_kind, in_words
from cusp_agents.records import Answer, Question, Record, Round, Trace

_REPEATS = {"value", "answer"}  # of a claim, these are its text


def _part(round_: Round, name: str) -> Round:
    own = round_.fields.get(name)
    return own.model_copy(update={"index": round_.index, "step": round_.step}) if own else round_


def _class_grades(name: str, round_: Round, gold: Any, question: Question) -> dict[str, bool]:
    samples = (s for opinion in round_.opinions for s in (opinion.main, *opinion.samples))
    claims = {s.claim: s.text for s in samples if s and s.claim is not None}
    return {
        claim: grade_field(name, json.loads(text), gold, question)[0]
        for claim, text in claims.items()
    }


def field_traces(trace: Trace) -> dict[str, Trace]:
    """Give each field of the team's own answer a trace. A plain answer gives none."""
    question, decision, answer = trace.question, trace.decision, trace.team_answer
    if answer is None or not answer.fields:
        return {}
    golds = claim_verdicts(answer, question) if answer.claims else field_golds(answer, question)
    found = {}
    is_graded = any(field.graded_by for field in answer.fields.values())  # those grades stand
    for name, own in (answer.fields if is_graded else graded_fields(answer, question)).items():
        rounds = [_part(round_, name) for round_ in trace.rounds]
        grades = {}
        if name in golds and own.claim:
            grades = {verdict: (verdict == "true") == golds[name] for verdict in rounds[-1].classes}
        elif name in golds:
            grades = _class_grades(name, rounds[-1], golds[name], question)
        if own.value is not None and own.correct is not None:
            grades[own.value] = own.correct
        asked = {
            "id": f"{question.id}/{name}",
            "text": f"{question.text} ({name})".lstrip(),
            "answer": in_words(golds[name]) if name in golds else None,
            "judged": grades,
            "metadata": question.metadata | {"field": field_kind(name)},
        }
        decided = decision and decision.fields.get(name)
        withheld = decided and decided.action != "answer"
        found[name] = Trace(
            question=question.model_copy(update=asked),
            position=trace.position,
            part=name,
            plan=trace.plan,
            rounds=rounds,
            answer=None if withheld else own,
            decision=decided and decided.model_copy(update={"proposed": own if withheld else None}),
            error=trace.error,
            served=trace.served,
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
    unsettled: bool = False  # why it is not correct
    expected: str | None = None
    withheld: str | None = None
    error: str | None = None


class ClaimScore(FieldScore):
    """One claim of a reply, at `reply[start:end]`. Its doubt is the chance that it is not true.

    Attributes:
        supported: Whether the team holds it more likely true than not, and is not degraded.
    """

    text: str
    start: int
    end: int
    supported: bool


def _score(trace: Trace) -> FieldScore:
    round_, decision = trace.rounds[-1], trace.decision
    answer = trace.team_answer or Answer()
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
        unsettled=answer.graded_by == "unsettled",
        expected=None if trace.question.answer is None else str(trace.question.answer),
        withheld=decision and decision.reason,
        error=answer.error,
    )


def field_scores(trace: Trace) -> dict[str, FieldScore]:
    """Return the value, scores and dissenters of each field, by a name like `items[0].price`."""
    return {name: _score(each) for name, each in field_traces(trace).items()}


def claim_scores(trace: Trace) -> list[ClaimScore]:
    """Return the place, scores and dissenters of each claim of a reply that was checked."""
    answer = trace.team_answer
    if answer is None or not answer.claims:
        return []
    degraded, scores, found = trace.health.degraded, field_scores(trace), []
    for name, part in answer.fields.items():
        if claim := part.claim:
            values = dict(scores[name]) | claim.model_dump(include={"text", "start", "end"})
            values |= {"degraded": degraded, "supported": part.is_supported and not degraded}
            found.append(ClaimScore.model_validate(values))
    return found


def part_scores(trace: Trace) -> dict[str, Any]:
    """Return the scores of the answer's parts as JSON, under "claims" or "fields"; or nothing."""
    if claims := claim_scores(trace):
        return {"claims": [each.model_dump(mode="json", exclude=_REPEATS) for each in claims]}
    fields = {name: each.model_dump(mode="json") for name, each in field_scores(trace).items()}
    return {"fields": fields} if fields else {}
