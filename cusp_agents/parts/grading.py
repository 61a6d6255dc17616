"""Grading an answer and its parts, with a record of how each grade was reached."""

import json
from typing import Any

from cusp_agents.parts.claim_golds import graded_claims
from cusp_agents.parts.matching import compare_fields, is_prose, labelled_fields
from cusp_agents.parts.objects import in_words, is_null, json_object
from cusp_agents.records import Answer, GradedBy, Question, Trace
from cusp_agents.replies.comparison import Match
from cusp_agents.replies.golds import find_gold

Grade = tuple[bool, GradedBy]

UNSETTLED: Grade = False, "unsettled"


def assess(
    question: Question, *, choice: int | None, value: str | None
) -> Grade | tuple[None, None]:
    """Grade an answer, and say how. What neither rules nor a judge settled is not right."""
    gold, options = question.answer, question.choices
    if gold is None:
        return None, None
    if choice is None and value is None:
        return False, "no_answer"
    if options and isinstance(gold, int):
        return choice is not None and options[choice:][:1] == options[gold:][:1], "option"
    if options and choice is not None and 0 <= choice < len(options):
        if gold in options:
            return options[choice] == gold, "option"
        value = options[choice]
    if value is None:
        return False, "no_answer"
    if value in question.settled:
        return question.settled[value], "person"
    if value in question.judged:
        return question.judged[value], "judge"
    if fields := _labelled(value, question):
        grades = [grade_field(name, *pair, question) for name, pair in fields.items()]
        # The grade that decides: a wrong field, else an unsettled one, else the judge's.
        return min(grades, key=lambda each: (each[0], each == UNSETTLED, each[1] != "judge"))
    return find_gold(value, question) or UNSETTLED


def grade(question: Question, *, choice: int | None, value: str | None) -> bool | None:
    """Tell whether an answer is right: None if it is unlabelled, False if nothing was read.

    `choice` is the option that was read, and `value` its text or the free-form answer.
    """
    return assess(question, choice=choice, value=value)[0]


def graded(trace: Trace, question: Question) -> Trace:
    """Return `trace` as that of `question`, with its answers and its probes graded."""

    def with_grade(answer: Answer | None) -> Answer | None:
        if answer is None:
            return None
        if by_claims := graded_claims(answer, question):
            return by_claims
        correct, by = assess(question, choice=answer.choice, value=answer.value)
        fields = graded_fields(answer, question)
        return answer.model_copy(update={"correct": correct, "graded_by": by, "fields": fields})

    decision = trace.decision
    return trace.model_copy(
        update={
            "question": question,
            "answer": with_grade(trace.answer),
            "rounds": [r.model_copy(update={"probe": with_grade(r.probe)}) for r in trace.rounds],
            "decision": decision
            and decision.model_copy(update={"proposed": with_grade(decision.proposed)}),
        }
    )


def _labelled(value: str, question: Question) -> dict[str, tuple[Any, Any]]:
    gold = None if question.accepted else json_object(question.answer)
    if not gold or (given := json_object(value)) is None:
        return {}
    return {name: (own, wanted) for name, own, wanted in labelled_fields(given, gold)}


def field_golds(answer: Answer, question: Question) -> dict[str, Any]:
    """Return the gold of each field of `answer` that has one."""
    return {name: gold for name, (_, gold) in _labelled(answer.text, question).items()}


def field_key(name: str, given: Any) -> str:
    """Return the key under which `Question.judged` and `settled` hold a field's grade."""
    return f"{name}: {in_words(given)}"


def grade_field(name: str, given: Any, gold: Any, question: Question) -> Grade:
    """Grade the value `given` for the field `name`."""
    verdict = Match.SAME if is_null(given) and is_null(gold) else compare_fields(given, gold)
    if verdict is not Match.CANNOT_TELL:
        return verdict is Match.SAME, "value"
    if (key := field_key(name, given)) in question.settled:
        return question.settled[key], "person"
    if key in question.judged:
        return question.judged[key], "judge"
    return UNSETTLED


def open_fields(value: str, question: Question) -> dict[str, tuple[str, str]]:
    """Return the value and the gold of each field that a judge could settle, by `field_key`."""
    return {
        field_key(name, given): (given, gold)
        for name, (given, gold) in _labelled(value, question).items()
        if is_prose(given) and is_prose(gold)
        if grade_field(name, given, gold, question) == UNSETTLED
    }


def graded_fields(answer: Answer, question: Question) -> dict[str, Answer]:
    """Return the fields of `answer`, each graded if the gold object has it."""
    golds = field_golds(answer, question) if answer.fields else {}
    fields = {}
    for name, field in answer.fields.items():
        found: Grade | tuple[None, None] = None, None
        if name in golds and field.status != "ok":
            found = False, "no_answer"
        elif name in golds:
            found = grade_field(name, json.loads(field.text), golds[name], question)
        fields[name] = field.model_copy(update={"correct": found[0], "graded_by": found[1]})
    return fields
