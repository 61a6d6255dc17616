"""Texts and lists, as JSON, spreadsheets, Python and numpy write them into a cell."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from decimal import Decimal

from cusp_agents import limits
from cusp_agents.errors import DataError, LimitError
from cusp_agents.support.text import encodable

_ELEMENT = re.compile(
    r"""\s*+(?:
        (?P<quoted>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
        | [“‘](?P<curly>.*?)[”’](?=\s*+(?:[,;]|$))
        | (?P<number>[-+]?[0-9][0-9.eE+-]*+|[Tt]rue|[Ff]alse)
    )\s*+[,;]?\s*+""",
    re.VERBOSE | re.DOTALL,
)


def as_text(value: object, what: str) -> str:
    """A scalar as trimmed text, and "" for a missing one."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | int | float | Decimal):
        raise DataError(f"{what} must be text, not a {type(value).__name__}")
    text = str(value)
    if len(text) > limits.TEXT_CHARS:
        raise LimitError(f"{what} is over {limits.TEXT_CHARS:,} characters: shorten it")
    return encodable(text.replace("\r\n", "\n").strip())


def as_list(value: object, what: str, separators: str = "") -> list[object]:
    """A list; a list written out as text; text split at the first of `separators` that it holds.

    Any other value is a list of one.
    """
    if value is None:
        return []
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str):
        return [value]
    text = value.strip()
    if len(text) > limits.OPTIONS * limits.TEXT_CHARS:
        raise LimitError(f"{what} are over {limits.OPTIONS * limits.TEXT_CHARS:,} characters")
    if text[:1] + text[-1:] in ("[]", "()") and (values := _written_list(text)) is not None:
        return values
    if re.match(r"""\[\s*["'“‘]""", text):
        raise DataError(f"{what} are a list with a quote or a bracket out of place: correct it")
    for separator in separators:
        if separator in text:
            return list(text.split(separator))
    return [value]


def _written_list(text: str) -> list[object] | None:
    """Element by element, since Python would join numpy's ['a' 'b'] into one string."""
    values: list[object] = []
    inside, position = text[1:-1].strip(), 0
    while position < len(inside):
        if len(values) > limits.COLUMNS:
            raise LimitError(f"a list has over {limits.COLUMNS:,} entries: shorten it")
        if not (found := _ELEMENT.match(inside, position)):
            return None
        try:
            plain = found["curly"] or found["number"]
            values.append(_unquote(found["quoted"]) if found["quoted"] else plain)
        except (SyntaxError, ValueError):
            return None
        position = found.end()
    return values


def _unquote(literal: str) -> object:
    if "\\" not in literal:
        return literal[1:-1]
    with suppress(ValueError):
        return json.loads(literal, strict=False)
    with warnings.catch_warnings(action="ignore"):  # LaTeX is full of unknown escapes
        return ast.literal_eval(literal.replace("\n", "\\n"))
