"""Where the first sentence of a reply ends."""

import re

_CLOSERS = "\"')\\]”’*"
_END = re.compile(rf"\n|[。！？]|[.!?]+[{_CLOSERS}]*(?=\s)")
_OPEN_END = re.compile(rf"[.!?][{_CLOSERS}]*$")
# A full stop after these need not end a sentence: an abbreviation, an initial or a list's number.
_NOT_AN_END = re.compile(
    r"(\b(mrs?|ms|dr|prof|st|mt|ft|vs|fig|approx)|\b[a-z]\.[a-z]|^\s*(\d{1,2}|[a-z]))$", re.I
)
_INITIAL = re.compile(r"\b[A-Z]$")


def finished_sentence(text: str, start: int = 0) -> str | None:
    """`text` up to its first end of a sentence or line after `start`; None if there is none yet.

    A full stop counts only once a space follows it, so that "3.5" and "a.png" stay whole.
    """
    begun = len(text) - len(text[start:].lstrip())
    for end in _END.finditer(text, begun):
        before, after = text[: end.start()], text[end.end() :].lstrip(" ")
        if end[0] == "." and _NOT_AN_END.search(before):
            continue
        if end[0] == "." and _INITIAL.search(before) and (not after or after[0].islower()):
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
    return not before[-1:].isdigit() and not _NOT_AN_END.search(before)
