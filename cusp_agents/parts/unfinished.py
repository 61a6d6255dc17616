"""What is left of an object that reached the token limit."""

import json
import re
from typing import Any

from cusp_agents import limits

# {"$cut": true} is among the keys of an object that was cut, and is the last item of such a list.
CUT = "$cut"

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
# A text without its closing quote, or a number or a word that may have had more to it.
_UNFINISHED = re.compile(r'(?:"(?:[^"\\]|\\.)*+\\?|[-+.\w]*)\s*\Z', re.DOTALL)


def is_cut(value: Any) -> bool:
    """Tell whether an object or a list lacks its end."""
    if isinstance(value, list):
        return value[-1:] == [{CUT: True}]
    return isinstance(value, dict) and CUT in value


def cut_object(text: str) -> dict[str, Any] | None:
    """Read what is whole of an object that `text` begins and does not end; None for other text.

    Nothing is made up: a value or a list's item that was not finished is left out.
    """
    if (start := text.find("{")) < 0:
        return None
    try:
        value, end = _read(text, start, limits.NESTING)
    except (ValueError, RecursionError):
        return None
    return dict(value) if end is None else None


def _skip(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position


def _read(text: str, start: int, depth: int) -> tuple[Any, int | None]:
    """Read the value at `start`. Give where it ends, or None if the text ends first."""
    start = _skip(text, start)
    if _UNFINISHED.match(text, start):
        return None, None
    if text[start] not in "[{" or not depth:
        return _DECODER.raw_decode(text, start)
    is_list, position = text[start] == "[", start + 1
    items: list[Any] = []
    members: dict[str, Any] = {}
    while (position := _skip(text, position)) < len(text):
        if text[position] == ("]" if is_list else "}"):
            return items if is_list else members, position + 1
        value, end = _read(text, position, depth - 1)
        if end is not None and is_list:
            items.append(value)
        elif end is not None:
            if (colon := _skip(text, end)) == len(text):
                break
            if not isinstance(key := value, str) or text[colon] != ":":
                raise ValueError("it is no JSON")
            value, end = _read(text, colon + 1, depth - 1)
            if end is not None or is_cut(value):
                members[key] = value
        if end is None:
            break
        position = _skip(text, end)
        if text[position : position + 1] not in ",]}":
            raise ValueError("it is no JSON")
        position += text.startswith(",", position)
    return [*items, {CUT: True}] if is_list else {**members, CUT: True}, None
