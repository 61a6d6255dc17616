"""The orders in which options are shown, so that a liking for one position cancels out."""

import re
from collections.abc import Sequence

_LETTER = r"\(?[A-Z]\)?"
_CITES_LETTERS = re.compile(
    rf"^(?i:both |either |neither |only )?{_LETTER}(?:,? (?i:and|or|nor|&) {_LETTER}|, ?{_LETTER})+"
    rf"(?i: only| (?:are|is) \w+)?\.?$|\b(?i:options?|choices?|answers?) {_LETTER}(?!\w)"
    rf"|^(?i:only |same as ){_LETTER}\.?$|^{_LETTER} only\.?$|[A-Z][和与][A-Z]"
)
_CITES_PLACES = re.compile(
    r"\b(?:the (?:above|below|following|preceding|previous)|above (?:options|answers|choices))\W*"
    r"(?:(?:are|is) \w+\W*)?$|以上",
    re.IGNORECASE,
)


def rotations(choices: Sequence[str]) -> list[list[int]]:
    """Each order as the options' indices. None changes what an option means.

    "All of the above" keeps its place, and with "Both A and B" every option does.
    """
    places = list(range(len(choices)))
    free = [place for place in places if not _CITES_PLACES.search(choices[place][-100:])]
    if any(_CITES_LETTERS.search(choice.strip()) for choice in choices):
        return [places]
    if free != places[: len(free)]:  # an option in the middle speaks of those before it
        return [places]
    return [free[turn:] + free[:turn] + places[len(free) :] for turn in free] or [places]
