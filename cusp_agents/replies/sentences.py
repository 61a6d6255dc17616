"""Where a sentence ends, and what was whole in a reply before the token limit cut it off."""

import re
from collections.abc import Sequence

from cusp_agents.replies.choices import read_choice
from cusp_agents.replies.markup import SECOND_THOUGHTS, answer_spans, plain

_CLOSERS = "\"')\\]”’*"
_END = re.compile(rf"\n|[。！？]|(?<![.!?])[.!?]++[{_CLOSERS}]*+(?=\s)")
_OPEN_END = re.compile(rf"[.!?][{_CLOSERS}]*+$")
# A full stop after these need not end a sentence: an abbreviation, an initial or a list's number.
_NOT_AN_END = re.compile(r"(\b(mrs?|ms|dr|prof|st|mt|ft|vs|fig|approx)|\b[a-z]\.[a-z])$", re.I)
_LIST_NUMBER = re.compile(r"\d{1,2}|[a-z]", re.I)
_NEXT = re.compile(r" *+(.?)", re.DOTALL)
_INITIAL = re.compile(r"\b[A-Z]$")


def _abbreviates(text: str, first: int, stop: int) -> bool:
    """Whether the full stop at `stop` may end no sentence. The text begins at `first`."""
    word = _NOT_AN_END.search(text, max(0, stop - 6), stop)
    return bool(word or _LIST_NUMBER.fullmatch(text, first, stop))


def finished_sentence(text: str, start: int = 0) -> str | None:
    """Cut `text` at its first end of a sentence or line after `start`. None if there is none.

    A full stop counts only once a space follows it, so that "3.5" and "a.png" stay whole.
    """
    begun = len(text) - len(text[start:].lstrip())
    first = len(text) - len(text.lstrip())
    for end in _END.finditer(text, begun):
        stop = end.start()
        if end[0] == "." and _abbreviates(text, first, stop):
            continue
        if end[0] == "." and _INITIAL.search(text, max(0, stop - 1), stop):
            after = _NEXT.match(text, end.end())
            if after and (not after[1] or after[1].islower()):
                continue  # "E. coli", but not "It is sample B. It has..."
        return text[: end.end()].rstrip()
    return None


def first_sentence(text: str) -> str:
    """Return the first sentence or line of a whole reply, with its closing mark."""
    return (finished_sentence(text) or text).strip()


def looks_finished(text: str) -> bool:
    """Tell whether `text` stops at what can only be the end of a sentence."""
    end = _OPEN_END.search(text)
    if end is None:
        return False
    before = text[: end.start()]
    return not before[-1:].isdigit() and not _abbreviates(before.lstrip(), 0, len(before.lstrip()))


_FINISHED = re.compile(r"[.!?][\"')\]”*]{0,3}(?=\s)|[?。！？\n]")
_OPENS_WITH_LABEL = re.compile(r"(?:option )?\(?[A-Z](?:[.):]|$)", re.IGNORECASE)
_NO_ANSWER = re.compile(
    r"#|\d+[.)] |.*:$|(?:let|to|first|step|sure|ok|okay|certainly|of course|here|i|we|solution"
    r"|given|analysis|explanation)\b",
    re.IGNORECASE,
)
_SHORT_WORDS = 5


def finished_part(text: str) -> str:
    """Cut `text` at the end of its last finished sentence or line."""
    return text[: max((end.end() for end in _FINISHED.finditer(text)), default=0)].rstrip()


def whole_answer(text: str, choices: Sequence[str]) -> str | None:
    """Return the part of a cut-off reply that gives its answer: marked, or as its opening."""
    finished = plain(finished_part(text))
    marked = [start for start, end in answer_spans(finished) if start < end]
    if not finished or SECOND_THOUGHTS.search(plain(text), marked[-1] if marked else 0):
        return None
    if marked:
        return finished
    line = finished.partition("\n")[0]
    first = finished_sentence(line) or line
    if not choices:
        short = len(first.split()) <= _SHORT_WORDS and not _NO_ANSWER.match(first)
        return first if short else None
    if (choice := read_choice(first, choices)) is None or choice != read_choice(text, choices):
        return None
    is_option = first.rstrip(". ").casefold() == plain(choices[choice]).rstrip(". ").casefold()
    return first if is_option or _OPENS_WITH_LABEL.match(first) else None
