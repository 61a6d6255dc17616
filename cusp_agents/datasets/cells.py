"""Texts and lists, as JSON, spreadsheets, Python and numpy write them into a cell."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from itertools import accumulate, pairwise

from cusp_agents import limits
from cusp_agents.errors import DataError, LimitError
from cusp_agents.support.text import encodable

_SCALARS = (int, float, Decimal, date, time)
_ELEMENT = re.compile(
    r"""\s*+(?:
        (?P<quoted>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
        | [“‘](?P<curly>.*?)[”’](?=\s*+(?:[,;]|$))
        | (?P<number>[-+]?[0-9][0-9.eE+-]*+|[Tt]rue|[Ff]alse)
    )\s*+[,;]?\s*+""",
    re.VERBOSE | re.DOTALL,
)
# How R, pandas, databases and spreadsheets write a gap. "Na" and "None" may be answers.
SPELT_MISSING = {"NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NAN", "NULL", "null", "\\N"}
SPELT_MISSING |= {"#N/A", "#NA", "#NULL!", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!"}
SPELT_MISSING |= {"#NV", "#N/D", "#N/B", "#Н/Д"}  # #N/A in other languages
_BARS_OF_A_FORMULA = re.compile(
    r"\\\||(?<![^\s=(])\|(?=[-\w(\\])[^|;\n]*+(?<=[\w)}])\|(?![\w(\[|])"
)


def is_blank(value: object) -> bool:
    """Whether a cell is empty."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: object, what: str) -> str:
    """Write a scalar as trimmed text, a date as in 2021-04-23, and a missing value as ""."""
    text = value if isinstance(value, str) else _scalar_text(value, what)
    if len(text) > limits.TEXT_CHARS:
        raise LimitError(f"{what} is over {limits.TEXT_CHARS:,} characters: shorten it")
    return encodable(text.replace("\r\n", "\n").strip())


def _scalar_text(value: object, what: str) -> str:
    if is_blank(value):
        return ""
    if isinstance(value, datetime) and value.time() == time():  # as a data frame holds a date
        return str(value.date())
    if not isinstance(value, _SCALARS):
        raise DataError(f"{what} must be text, not a {type(value).__name__}")
    return str(value)


def as_list(value: object, what: str, separators: str = "") -> list[object]:
    """A list; a list written out as text; text split at the first of `separators` that it holds.

    Any other value is a list of one. Nothing is split inside brackets, or at the bars of |x|.
    """
    if value is None:
        return []
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str):
        return [value]
    text = value.strip()
    if text[:1] + text[-1:] in ("[]", "()") and (values := _written_list(text)) is not None:
        return values
    if re.match(r"""\[\s*["'“‘]""", text):
        raise DataError(f"{what} are a list with a quote or a bracket out of place: correct it")
    if len(text) > limits.OPTIONS * limits.TEXT_CHARS:
        raise LimitError(f"{what} are over {limits.OPTIONS * limits.TEXT_CHARS:,} characters")
    outline = _outline(text) if any(each in text for each in separators) else ""
    separator = next((separator for separator in separators if separator in outline), None)
    if separator is None:
        return [value]
    parts = re.split("[;\n]", outline)
    paired = len(parts) > 1 and not any(part.count("|") % 2 for part in parts)
    if separator == "|" and paired and re.search("[=+^<>]", text):
        raise DataError(f'{what} may be split at "|" or not: write them as ["a", "b"]')
    ends = list(accumulate(len(part) + 1 for part in outline.split(separator)))
    return [text[start : end - 1] for start, end in pairwise([0, *ends])]


def _outline(text: str) -> str:
    """`text` with all that is in brackets or in the bars of a formula blanked out."""
    text = _BARS_OF_A_FORMULA.sub(lambda found: " " * len(found[0]), text)
    opened: list[int] = []
    spans: list[tuple[int, int]] = []
    for bracket in re.finditer(r"[(\[{]|([)\]}])", text):
        if not bracket[1]:
            opened.append(bracket.start())
        elif opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, bracket.end()))
    letters = list(text) if spans else []
    for start, end in spans:
        letters[start:end] = " " * (end - start)
    return "".join(letters) or text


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
