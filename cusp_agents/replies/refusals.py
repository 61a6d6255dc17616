"""Replies that decline to answer, or say that no image came. They belong in no class.

A reply is a refusal if its first clause, after any apology, declines, and it goes on to no answer.
What a model does not see *in* the image is evidence.
"""

import re

from cusp_agents.records import Sample
from cusp_agents.replies.markup import answer_spans, plain
from cusp_agents.replies.reasoning import without_reasoning
from cusp_agents.replies.refusal_words import (
    ABSTAINS,
    DECLINES,
    DOUBT,
    GUESS,
    LACKS,
    NO_IMAGE,
    OFFER,
    PREFACE,
    REQUEST,
    TURN,
    WITHIN_IMAGE,
)

_OPENING_CHARS = 400
_CLAUSE_END = re.compile(r"[.!?,;:](?=\s|$)|[,;!?](?!\d)|[\n。、،।]| [-–—] |—")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[\n。]")
_QUOTATION = re.compile(r"(?<=\s)[\"«„][^\"»]{0,200}[\"»]?|(?<=\s)'[^\n]{0,200}")


def is_refusal(reply: str) -> bool:
    """Whether `reply` declines, or says that it sees no image, and gives no answer after that."""
    text = without_reasoning(reply)
    end = _declining_clause_end(plain(text[:_OPENING_CHARS]))
    return end is not None and not _goes_on(plain(text), end)


def refused(reply: str) -> Sample:
    """The sample of a refusal."""
    return Sample(status="refused", text=reply, error="the model declined, or saw no image")


def abstains(option: str) -> bool:
    """Whether an option or an answer is of the kind "cannot be determined"."""
    return ABSTAINS.search(option.lower()) is not None


def _declining_clause_end(opening: str) -> int | None:
    start = 0
    for stop in _CLAUSE_END.finditer(f"{opening}\n"):
        clause = _QUOTATION.sub("", opening[start : stop.start()].strip(' "')).lower()
        if turn := TURN.search(clause, 1):
            clause = clause if PREFACE.match(clause) else clause[: turn.start()]
        if (
            DECLINES.search(clause)
            or (NO_IMAGE.search(clause) and not WITHIN_IMAGE.search(clause))
            or (LACKS.match(clause) and REQUEST.search(opening.lower()))
        ):
            return min(stop.start(), start + len(clause) + 1)
        if clause and not PREFACE.match(clause):
            return None
        start = stop.end()
    return None


def _goes_on(text: str, start: int) -> bool:
    """Whether an answer follows after all, under a marker, as a guess or after a "but"."""
    for begin, end in answer_spans(text):
        answer = text[begin : min(end, begin + 80)].partition("\n")[0]
        if begin > start and answer and not abstains(answer) and not OFFER.search(answer.lower()):
            return True
    lower = text[: start + _OPENING_CHARS].lower()
    if DOUBT.search(lower, 0, start) and GUESS.match(lower, start):
        return not abstains(lower[start:])
    if not (turn := TURN.search(lower, start - 1)):
        return False
    rest = _SENTENCE_END.split(lower[turn.end() :], maxsplit=1)[0]
    return not (OFFER.search(rest) or DECLINES.search(rest.strip(" ,")) or abstains(rest))
