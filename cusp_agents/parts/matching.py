"""Comparing two fields, and pairing the items of two lists."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from cusp_agents.parts.objects import (
    ABSENT,
    CUT_OFF,
    PRESENT,
    field_kind,
    field_name,
    in_words,
    is_null,
    leaves,
    outline,
)
from cusp_agents.replies.amounts import Amount
from cusp_agents.replies.comparison import Match, compare_values, rough_key
from cusp_agents.replies.questions import Asked
from cusp_agents.replies.values import Formula, Items, read_value
from cusp_agents.replies.words import tokens_of

_LENGTH = re.compile(r"\d+ items?")


def compare_fields(a: Any, b: Any) -> Match:
    """Compare two outlines. A field is no sentence, so nothing in it repeats a question."""
    is_text = isinstance(a, str), isinstance(b, str)
    if not any(is_text) or None in (a, b) or any(map(_is_marker, (a, b))):
        is_equal = a == b and isinstance(a, bool) == isinstance(b, bool)
        return Match.SAME if is_equal else Match.DIFFERENT
    ours, theirs = read_value(in_words(a)), read_value(in_words(b))
    verdict = compare_values(ours, theirs, Asked(sentence="field", quantity=not all(is_text)))
    if verdict is not Match.SAME or not all(is_text):
        return verdict
    if tokens_of(ours.text) == tokens_of(theirs.text):
        return Match.SAME
    # A text field is copied from the page: its article, its "x =" and its unit all count.
    match ours.meaning, theirs.meaning:
        case (None | Items() | Formula(), _) | (_, None):
            return Match.CANNOT_TELL
        case (Amount(_, unit), Amount(_, other_unit)) if bool(unit) != bool(other_unit):
            return Match.CANNOT_TELL
    return Match.SAME if ours.subject == theirs.subject else Match.CANNOT_TELL


def _is_marker(value: Any) -> bool:
    return isinstance(value, str) and (
        value in (ABSENT, PRESENT, CUT_OFF) or bool(_LENGTH.fullmatch(value))
    )


def is_prose(value: Any) -> bool:
    """Tell whether a value is words, on which a judge may have a say. A code is not."""
    if not isinstance(value, str) or _is_marker(value) or is_null(value):
        return False
    is_code = " " not in value and re.search(r"[\d@]", value)
    return not is_code and isinstance(read_value(value).meaning, Items | None)


def marks_of(item: Any) -> set[Hashable]:
    """List what an item of a list is known by."""
    return {
        (field_kind(name), rough_key(read_value(in_words(leaf)))) for name, leaf in leaves(item)
    }


def _is_numeric(value: Any) -> bool:
    return all(map(_is_numeric, value)) if isinstance(value, list) else type(value) in (int, float)


def pair_items(ours: Sequence[Any], theirs: Sequence[Any]) -> list[int | None]:
    """Find for each of our items the place of the most alike of theirs, until those run out.

    So one line that is left out shifts no other. In a list of numbers, the order counts.
    """
    from scipy.optimize import linear_sum_assignment

    if _is_numeric([*ours]) or _is_numeric([*theirs]) or ours == theirs:
        return [index if index < len(theirs) else None for index in range(len(ours))]
    others, size = [marks_of(item) for item in theirs], len(ours) + len(theirs)
    likeness = [
        [
            len(marks & other) - ((row - column) / size) ** 2 / size
            for column, other in enumerate(others)
        ]
        for row, marks in enumerate(map(marks_of, ours))
    ]
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    found = dict(zip(rows.tolist(), columns.tolist(), strict=True))
    return [found.get(index) for index in range(len(ours))]


def labelled_fields(value: Any, gold: Any, name: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the name, outline and gold outline of each field that the gold has."""
    if name:
        yield name, outline(value), outline(gold)
    if isinstance(gold, dict):
        for key, inner in gold.items():
            given = value.get(key) if isinstance(value, dict) else None
            yield from labelled_fields(given, inner, field_name(name, key))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from labelled_fields(inner, ABSENT, field_name(name, key))
    elif isinstance(value, list):
        golds = gold if isinstance(gold, list) else []
        for index, partner in enumerate(pair_items(value, golds)):
            wanted = ABSENT if partner is None else golds[partner]
            yield from labelled_fields(value[index], wanted, field_name(name, index))
