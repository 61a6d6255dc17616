"""Grading any answer, with a record of how the grade was reached."""

from cusp_agents.records import Answer, GradedBy, Question, Trace
from cusp_agents.replies.fielded import graded_fields
from cusp_agents.replies.golds import find_gold
from cusp_agents.replies.objects import json_object, matches
from cusp_agents.replies.short_answers import read_answer

__all__ = ["assess", "grade", "graded", "read_answer"]


def assess(
    question: Question, *, choice: int | None, value: str | None
) -> tuple[bool, GradedBy] | tuple[None, None]:
    """`grade`, and how it was reached. What neither rules nor a judge settled is wrong."""
    gold, options = question.answer, question.choices
    if gold is None:
        return None, None
    if choice is None and value is None:
        return False, "no_answer"
    if value is not None and value in question.settled:
        return question.settled[value], "person"
    if options and isinstance(gold, int):
        return choice is not None and options[choice:][:1] == options[gold:][:1], "option"
    if options and choice is not None and 0 <= choice < len(options):
        if gold in options:
            return options[choice] == gold, "option"
        value = options[choice]
    if value is None:
        return False, "no_answer"
    if (
        (wanted := json_object(gold))
        and not question.accepted
        and (given := json_object(value)) is not None
    ):
        return matches(given, wanted), "value"
    if value in question.judged:
        return question.judged[value], "judge"
    return find_gold(value, question) or (False, "unsettled")


def grade(question: Question, *, choice: int | None, value: str | None) -> bool | None:
    """Whether an answer is right: None if the question is unlabelled, False if nothing was read.

    `choice` is the option that was read, and `value` its text or the free-form answer.
    """
    return assess(question, choice=choice, value=value)[0]


def graded(trace: Trace, question: Question) -> Trace:
    """`trace` as that of `question`, with its answer, its probes and a withheld answer graded."""

    def marked(answer: Answer | None) -> Answer | None:
        if answer is None:
            return None
        correct, by = assess(question, choice=answer.choice, value=answer.value)
        fields = graded_fields(answer, question)
        return answer.model_copy(update={"correct": correct, "graded_by": by, "fields": fields})

    decision = trace.decision
    return trace.model_copy(
        update={
            "question": question,
            "answer": marked(trace.answer),
            "rounds": [r.model_copy(update={"probe": marked(r.probe)}) for r in trace.rounds],
            "decision": decision
            and decision.model_copy(update={"proposed": marked(decision.proposed)}),
        }
    )
