"""Finding the token of a reply that is its answer, and the letters' probabilities at it."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate

from cusp_agents.replies.families import Wrapper
from cusp_agents.replies.markup import answer_spans, plain
from cusp_agents.replies.reasoning import outside_reasoning, spoken

Place = tuple[str, list[tuple[str, float]]]  # a token, and its alternatives' log-probabilities

_VOCABULARY_MARKS = str.maketrans("▁ĠĊ", "  \n")
_AROUND = " \t\n*_`$\"'()[]{}:.,：。（）"
_WORDS = ("A", "I")  # letters that also begin sentences
_GOES_ON = re.compile(r"['’-]?[^\W_]")
_NEXT_WORD = re.compile(r" (?!(?:is|because|since)\b)\w")
_STATED = re.compile(r"(?:it is|it's|option|choice)", re.IGNORECASE)
_CONTEXT = 200  # characters before a letter in which its marker is looked for


def _label(token: str, labels: Sequence[str]) -> str | None:
    """The label that `token` spells, whatever marks, spaces and case it comes with."""
    bare = token.translate(_VOCABULARY_MARKS).strip(_AROUND)
    if bare not in labels and bare.upper() not in _WORDS:
        bare = bare.upper()
    return bare if bare in labels else None


def answer_place(
    labels: Sequence[str], places: Sequence[Place], wrappers: tuple[Wrapper, ...] = ()
) -> Place | None:
    """The first label after a marker such as "Answer:", or else one that opens the reply."""
    tokens = [token.translate(_VOCABULARY_MARKS) for token, _ in places]
    text, opening = "".join(tokens), None
    stretches = outside_reasoning(text, wrappers)
    for place, token, end in zip(places, tokens, accumulate(map(len, tokens)), strict=True):
        if (label := _label(token, labels)) is None:
            continue
        at = end - len(token.lstrip(_AROUND))
        after = at + len(label)
        start = next((start for start, stop in stretches if start <= at < stop), None)
        if start is None or text[start:at][-1:].isalnum() or _GOES_ON.match(text, after):
            continue
        if label in _WORDS and _NEXT_WORD.match(text, after):
            continue
        before = plain(spoken(text[max(start, at - _CONTEXT) : at]))
        if any(not before[marked:].strip(_AROUND) for marked, _ in answer_spans(before)):
            return place
        ends = not spoken(text[after:]).strip(_AROUND)
        if not (lead := before.strip(_AROUND)) or (ends and _STATED.fullmatch(lead)):
            opening = opening or place
    return opening


def label_mass(labels: Sequence[str], place: Place) -> dict[str, float]:
    """Each label's probability at `place`, summed over its spellings."""
    mass = dict.fromkeys(labels, 0.0)
    for token, logprob in dict.fromkeys(place[1]):  # vLLM may list the sampled token twice
        if label := _label(token, labels):
            mass[label] += math.exp(min(logprob, 0.0))
    return mass
