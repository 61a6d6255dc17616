"""Asking a judge about the answers that the grading rules cannot settle."""

from collections.abc import Iterable

from cusp_agents.judges.base import Judge, Pair
from cusp_agents.parts.grading import assess, graded, open_fields
from cusp_agents.parts.objects import json_object
from cusp_agents.records import Question, Trace
from cusp_agents.replies.golds import open_golds

_GOLDS = 10  # the judge is asked about the first so many


async def settle_grades(question: Question, answers: Iterable[str], judge: Judge) -> Question:
    """Add to `question` the judge's grade of each unsettled answer: whether it entails a gold.

    Of an object, it grades each unsettled field. One for which a verdict failed stays unsettled,
    unless another verdict accepts it.
    """
    asked: dict[str, list[Pair]] = {}
    for answer in dict.fromkeys(answers):
        asked |= _open_pairs(answer, question)
    pairs = list(dict.fromkeys(pair for own in asked.values() for pair in own))
    if not pairs:
        return question
    verdicts = dict(zip(pairs, await judge.entails(pairs, question.text), strict=True))
    grades = dict(question.judged)
    for key, own in asked.items():
        said = {verdicts[pair].entails for pair in own}
        if True in said or said == {False}:
            grades[key] = True in said
    return question.model_copy(update={"judged": grades})


def _open_pairs(answer: str, question: Question) -> dict[str, list[Pair]]:
    """The pairs that would settle `answer` or its fields, by their keys in `Question.judged`."""
    if json_object(question.answer) and json_object(answer) is not None:
        fields = open_fields(answer, question).items()
        return {
            key: [_pair(key.removesuffix(f": {given}"), given, gold)]
            for key, (given, gold) in fields
        }
    if assess(question, choice=None, value=answer)[1] != "unsettled":
        return {}
    golds = open_golds(answer, question)[:_GOLDS]
    return {answer: [_pair(question.text, answer, gold) for gold in golds]}


def _pair(asked: str, answer: str, gold: str) -> Pair:
    opening = f'The answer to "{asked}" is' if asked else "The answer is"
    return f"{opening} {answer}.", f"{opening} {gold}."


async def grade_with_judge(trace: Trace, question: Question, judge: Judge | None) -> Trace:
    """Grade `trace`, and ask `judge`, if there is one, about what the rules leave open.

    Where the pool gives the answer, its classes and each member's own reply are answers too.
    """
    if judge is not None and not question.choices:
        withheld = trace.decision.proposed if trace.decision else None
        answers = [trace.answer, withheld, *(round_.probe for round_ in trace.rounds)]
        texts = [answer.value for answer in answers if answer]
        for round_ in [last for last in trace.rounds[-1:] if set(texts) & set(last.classes)]:
            texts += [*round_.classes, *(o.main.claim for o in round_.opinions if o.main)]
        question = await settle_grades(question, filter(None, texts), judge)
    return graded(trace, question)
