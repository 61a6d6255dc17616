"""Objects as answers: reading one, naming its fields, and when two fields or items are the same."""

import json
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from cusp_agents import limits
from cusp_agents.records import Sample
from cusp_agents.replies.amounts import Amount
from cusp_agents.replies.dates import Date, Time
from cusp_agents.replies.fields import object_in
from cusp_agents.replies.reasoning import spoken
from cusp_agents.replies.refusals import is_refusal, refused
from cusp_agents.replies.values import same, value_of
from cusp_agents.support.text import encodable

Json = dict[str, Any]

ABSENT = "(absent)"  # of a field whose list item or object is not there
LOST = "$lost"  # {"$lost": cause} stands for a field that was asked for alone, in vain

_CODE = re.compile(r"\S*[\d@]\S*")
_PRICE = re.compile(r"\D{0,3}[\d,.]*[,.]\d{1,2}\D{0,3}|[^\w\s#+]\d+")


def as_json(value: Any) -> str:
    """`value` as JSON that UTF-8 can hold. Raises `ValueError` for NaN."""
    return encodable(json.dumps(value, ensure_ascii=False, allow_nan=False))


def json_object(text: object) -> Json | None:
    """The object of which `text` is the JSON, and nothing else."""
    if isinstance(text, str) and text.startswith("{"):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(text))
    return None


def listed_in(text: str) -> list[Any]:
    """The items of a JSON list in `text`, or else its parts between commas."""
    if "[" in text and (found := object_in(f'{{"all": {text[text.index("[") :].rstrip("` ")}}}')):
        return list(found["all"]) if isinstance(found["all"], list) else []
    parts = re.split(r"[;\n]|(?<!\d),|,(?!\d{3}\b)", text)
    return [part.strip() for part in parts if part.strip()]


def place(parent: str, key: str | int) -> str:
    """A field's name, such as `items[0].price`."""
    if isinstance(key, int):
        return f"{parent}[{key}]"
    key = as_json(key) if not key or re.search(r'[.\["]', key) else key
    return f"{parent}.{key}" if parent else key


def kind_of(name: str) -> str:
    """A field's name without its places in lists: `items[].price`."""
    return re.sub(r"\[\d+\]", "[]", name)


def leaves(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each text, number, truth value and null in `value`, by its name."""
    if depth > limits.NESTING:
        raise ValueError(f"it is nested over {limits.NESTING} deep")
    if not (value and isinstance(value, dict | list)):
        yield name, outline(value)
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, place(name, key), depth + 1)


def checked(value: Json) -> str:
    """An object's JSON. Raises `ValueError` if it is over the limits."""
    for count, _ in enumerate(leaves(value)):
        if count == limits.FIELDS:
            raise ValueError(f"it has over {limits.FIELDS:,} fields")
    return as_json(value)


def read_object(text: str) -> Sample:
    """The sample of a reply that should be a JSON object. Its claim is that object's JSON."""
    said = spoken(text)
    found = json_object(said.strip())
    if found is None and (found := object_in(said)) is None:
        if is_refusal(text):
            return refused(text)
        return Sample(status="unreadable", text=text, error="it holds no JSON object")
    try:
        return Sample(text=text, claim=checked(found))
    except ValueError as error:
        return Sample(status="unreadable", text=text, error=str(error))


def outline(value: Any) -> Any:
    """What is pooled of a value itself: of a list its length, and of an object that it is there."""
    if isinstance(value, list):
        return f"{len(value)} item{'s' * (len(value) != 1)}"
    return "(present)" if isinstance(value, dict) else value


def shown(value: Any) -> str:
    """An outline in words."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return "(none)" if value is None else value if isinstance(value, str) else as_json(value)


def _is_code(text: str) -> bool:
    if not _CODE.fullmatch(text[:200]) or isinstance(value_of(text).meaning, Date | Time):
        return False
    return not _PRICE.fullmatch(text[:200])


def is_prose(value: Any) -> bool:
    """Whether a value is words, on which a judge may have a say."""
    if not isinstance(value, str) or value in (ABSENT, outline({})) or _is_code(value):
        return False
    return value_of(value).meaning is None


def alike(a: Any, b: Any) -> bool:
    """Whether two outlines are plainly one. A code, such as 007 or A-1, counts sign by sign."""
    if None in (a, b) or ABSENT in (a, b) or not (isinstance(a, str) or isinstance(b, str)):
        return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)
    if isinstance(a, str) and isinstance(b, str) and _is_code(a) and _is_code(b):
        return a.casefold() == b.casefold()
    ours, theirs = value_of(shown(a)), value_of(shown(b))
    has_noun = {bool(getattr(each.meaning, "noun", "")) for each in (ours, theirs)}
    return len(has_noun) == 1 and bool(same(ours, theirs))  # "12 Main Street" is not 12


def _rough(leaf: Any) -> Hashable:
    value = value_of(shown(leaf))
    if isinstance(value.meaning, Amount):
        return value.meaning.number
    return value.meaning if isinstance(value.meaning, Date | bool) else value.words


def marks_of(item: Any) -> set[Hashable]:
    """What an item of a list is known by."""
    return {(kind_of(name), _rough(leaf)) for name, leaf in leaves(item)}


def _is_numeric(value: Any) -> bool:
    return all(map(_is_numeric, value)) if isinstance(value, list) else type(value) in (int, float)


def partners(ours: Sequence[Any], theirs: Sequence[Any]) -> list[int | None]:
    """For each of our items, the place of the most alike of theirs; None when those run out.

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


def expected_in(value: Any, gold: Any, name: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each labelled field's name, its outline and the gold's. A key that the gold lacks is none."""
    if name:
        yield name, outline(value), outline(gold)
    if isinstance(gold, dict):
        for key, inner in gold.items():
            given = value.get(key) if isinstance(value, dict) else None
            yield from expected_in(given, inner, place(name, key))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from expected_in(inner, ABSENT, place(name, key))
    elif isinstance(value, list):
        golds = gold if isinstance(gold, list) else []
        for index, partner in enumerate(partners(value, golds)):
            wanted = ABSENT if partner is None else golds[partner]
            yield from expected_in(value[index], wanted, place(name, index))


def matches(value: Json, gold: Json) -> bool:
    """Whether every labelled field of an object is right."""
    return all(alike(given, wanted) for _, given, wanted in expected_in(value, gold))
