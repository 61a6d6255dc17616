"""What one text has of another, by the words that carry their content."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from cusp_agents.replies.words import stem, tokens_of

_EMPTY = (
    "a an the this that these those it its they them their there here he she his her you your we i"
    " is are was were be been being am do does did has have had can could will would should"
    " might of in on at to from by for with into as about and or but if then than so also very"
    " what which who whom whose where when why how each some any such other"
    " select choose identify complete answer question option following best below above based"
    " look see seen show shown showing depict depicting image picture photo figure background"
)
_DENIALS = frozenset(["not", "never", "isnt", "arent", "doesnt", "cannot", "neither", "without"])
_EMPTY_STEMS = frozenset(map(stem, _EMPTY.split()))
_LOOKED_AT = 2000  # characters


@lru_cache(maxsize=2**14)
def terms(text: str) -> frozenset[str]:
    """The stems of the words of `text`, but for those that any question might have."""
    words = (token.lower() for token in tokens_of(re.sub("['’]", "", text[:_LOOKED_AT])))
    return frozenset(stem(word) for word in words if word.isalnum()) - _EMPTY_STEMS


def all_terms(texts: Iterable[str]) -> frozenset[str]:
    """The terms that any of `texts` has."""
    return frozenset[str]().union(*map(terms, texts))


def share_in(wanted: frozenset[str], found: frozenset[str]) -> float:
    """The share of `wanted` that is among `found`: all of it, if nothing is wanted."""
    return len(wanted & found) / len(wanted) if wanted else 1.0


def named(statement: str, answers: Sequence[str]) -> str | None:
    """The one of `answers` that `statement` spells out and does not deny, if just one."""
    said = terms(statement)
    found = {each for each in answers if terms(each) and terms(each) <= said}
    whole = [each for each in found if not any(terms(each) < terms(other) for other in found)]
    return whole[0] if len(whole) == 1 and not (said - terms(whole[0])) & _DENIALS else None
