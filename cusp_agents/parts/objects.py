"""Objects as answers: reading one, and naming its fields."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cusp_agents import limits
from cusp_agents.parts.unfinished import CUT, cut_object, is_cut
from cusp_agents.records import Sample
from cusp_agents.replies.json_fields import object_in
from cusp_agents.replies.reasoning import spoken
from cusp_agents.replies.refusals import is_refusal, refused
from cusp_agents.support.text import encodable

Json = dict[str, Any]

ABSENT = "(absent)"  # of a field whose list item or object is not there
PRESENT = "(present)"
CUT_OFF = "(cut off)"  # the length of a list that lacks its end
LOST = "$lost"  # {"$lost": cause} stands for a field that was asked for alone, in vain


def as_json(value: Any) -> str:
    """Write `value` as JSON that UTF-8 can hold. Raises `ValueError` for NaN."""
    return encodable(json.dumps(value, ensure_ascii=False, allow_nan=False))


def json_object(text: object) -> Json | None:
    """Decode `text` if it is the JSON of an object, and nothing else."""
    if isinstance(text, str) and text.startswith("{"):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(text))
    return None


def field_name(parent: str, key: str | int) -> str:
    """Name a field, as in `items[0].price`."""
    if isinstance(key, int):
        return f"{parent}[{key}]"
    key = as_json(key) if not key or re.search(r'[.\["]', key) else key
    return f"{parent}.{key}" if parent else key


def field_kind(name: str) -> str:
    """Leave the places in lists out of a field's name: `items[].price`."""
    return re.sub(r"\[\d+\]", "[]", name)


def leaves(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield each text, number, truth value and null in `value`, by its name."""
    if depth > limits.NESTING:
        raise ValueError(f"it is nested over {limits.NESTING} deep")
    if not (value and isinstance(value, dict | list)):
        yield name, outline(value)
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, field_name(name, key), depth + 1)


def bounded_json(value: Json) -> str:
    """Write an object as JSON. Raises `ValueError` if it is over the limits."""
    for count, _ in enumerate(leaves(value)):
        if count == limits.FIELDS:
            raise ValueError(f"it has over {limits.FIELDS:,} fields")
    return as_json(value)


def read_object(text: str) -> Sample:
    """Read a reply that should be a JSON object. The sample's claim is that object's JSON."""
    said = spoken(text)
    if (found := json_object(said.strip())) is None:
        found = cut_object(said)
        if found == {CUT: True}:
            return Sample(status="unreadable", text=text, error="it ends before its first field")
    if found is None and (found := object_in(said)) is None:
        if is_refusal(text):
            return refused(text)
        return Sample(status="unreadable", text=text, error="it holds no single JSON object")
    try:
        return Sample(text=text, claim=bounded_json(found))
    except ValueError as error:
        return Sample(status="unreadable", text=text, error=str(error))


def outline(value: Any) -> Any:
    """Reduce a list to its length, and an object to its being there. Other values stay."""
    if isinstance(value, list) and is_cut(value):
        return CUT_OFF
    if isinstance(value, list):
        return "1 item" if len(value) == 1 else f"{len(value)} items"
    return PRESENT if isinstance(value, dict) else value


def item_count(words: str | None) -> int | None:
    """Read a list's length back from its words, as in "2 items". Other values give None."""
    found = re.fullmatch(r"(\d{1,9}) items?", words or "")
    return int(found[1]) if found else None


def in_words(value: Any) -> str:
    """Put an outline into words."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else as_json(value)


def is_null(value: Any) -> bool:
    """Tell whether a value is null, or says so in a word."""
    if isinstance(value, str):
        return value.strip().lower() in ("", "none", "null", "n/a", "-")
    return value is None
