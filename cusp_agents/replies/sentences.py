"""Where the first sentence of a reply ends."""

import re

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
    """`text` up to its first end of a sentence or line after `start`; None if there is none yet.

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
    """The first sentence or line of a whole reply, with its closing mark."""
    return (finished_sentence(text) or text).strip()


def looks_finished(text: str) -> bool:
    """Whether `text` stops at what can only be the end of a sentence, were nothing to follow."""
    end = _OPEN_END.search(text)
    if end is None:
        return False
    before = text[: end.start()]
    return not before[-1:].isdigit() and not _abbreviates(before.lstrip(), 0, len(before.lstrip()))
