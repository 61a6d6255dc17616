"""Asking a judge about the answers that the grading rules cannot settle."""

from collections.abc import Iterable, Iterator

from cusp_agents.judges.base import Judge, Pair
from cusp_agents.parts.grading import assess, graded
from cusp_agents.records import Question, Trace
from cusp_agents.replies.golds import find_gold, golds_of

_GOLDS = 10  # the judge is asked about the first so many


async def settle_grades(question: Question, answers: Iterable[str], judge: Judge) -> Question:
    """Add to `question` the judge's grade of each unsettled answer: whether it entails a gold.

    An answer for which a verdict failed stays unsettled, unless another verdict accepts it.
    """
    asked = {
        answer: list(_pairs(answer, question))
        for answer in dict.fromkeys(answers)
        if assess(question, choice=None, value=answer)[1] == "unsettled"
    }
    if not (pairs := [pair for own in asked.values() for pair in own]):
        return question
    verdicts = dict(zip(pairs, await judge.entails(pairs, question.text), strict=True))
    said = {answer: {verdicts[pair].entails for pair in own} for answer, own in asked.items()}
    judged = {answer: True in own for answer, own in said.items() if True in own or own == {False}}
    return question.model_copy(update={"judged": question.judged | judged})


def _pairs(answer: str, question: Question) -> Iterator[Pair]:
    opening = f'The answer to "{question.text}" is' if question.text else "The answer is"
    for gold in golds_of(question)[:_GOLDS]:
        alone = question.model_copy(update={"answer": gold, "accepted": []})
        if find_gold(answer, alone) is None:
            yield f"{opening} {answer}.", f"{opening} {gold}."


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
