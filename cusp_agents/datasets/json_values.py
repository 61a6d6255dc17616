"""JSON and JSON Lines, read within the limits on size and nesting."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.datasets.text import display_name, open_text, text_lines, undecoded_at
from cusp_agents.errors import DataError, LimitError
from cusp_agents.support.text import encodable


class JsonLine(NamedTuple):
    """The value on a line (counted from 1), or an `error` that names the file and the line."""

    line: int
    value: JsonValue = None
    error: str | None = None


def json_lines(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[JsonLine]:
    """Stream the values of a file, or of standard input for "-". A bad line stops no other."""
    for number, text, problem in text_lines(path, encoding, notes):
        if problem:
            yield JsonLine(number, error=f"{display_name(path)}, line {number}: {problem}")
        elif text.strip():
            try:
                yield JsonLine(number, _parse(text.strip(), path, number))
            except DataError as error:
                yield JsonLine(number, error=str(error))


def json_document(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> JsonValue:
    """The value of a JSON file, which is read whole."""
    with open_text(path, encoding, notes) as file:
        text = file.read(limits.DOCUMENT_BYTES + 1)
    if len(text) > limits.DOCUMENT_BYTES or sum(map(text.count, ",[{")) > limits.DOCUMENT_VALUES:
        raise LimitError(
            f"{path} is over {limits.DOCUMENT_BYTES:,} bytes or {limits.DOCUMENT_VALUES:,} values: "
            "use JSON Lines, which may be of any size"
        )
    if (position := undecoded_at(text)) is not None:
        line = text.count("\n", 0, position) + 1
        raise DataError(f"{path}, line {line}: not valid {file.encoding}: save it as UTF-8")
    return _parse(text.lstrip("\ufeff").rstrip("\x1a"), path)


def _object(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    if len(value := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:80]!r} is given twice: keep one")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None, strict=False)


def _parse(text: str, path: str | Path, line: int | None = None) -> JsonValue:
    """NaN and Infinity are read as None."""
    place = display_name(path) + (f", line {line}" if line else "")
    try:
        value: JsonValue = _DECODER.decode(text)
        suspect = text.count("[") + text.count("{") > limits.NESTING or "\\ud" in text.lower()
        return _checked(value, limits.NESTING) if suspect else value
    except RecursionError:
        raise LimitError(f"{place}: nested over {limits.NESTING} levels deep: flatten it") from None
    except json.JSONDecodeError as error:
        place = f"{display_name(path)}, line {line or error.lineno}"
        cause = f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        remedy = "; write one whole JSON value on each line" if line else ""
        raise DataError(f"{place}: {cause}{remedy}") from None
    except ValueError as error:  # from `_object`, or a number of thousands of digits
        raise DataError(f"{place}: {str(error).partition('; use sys')[0]}") from None


def _checked(value: JsonValue, depth: int) -> JsonValue:
    """`value` without lone surrogates, if it has at most `depth` levels."""
    if not isinstance(value, list | dict):
        return encodable(value) if isinstance(value, str) else value
    if not depth:
        raise RecursionError
    if isinstance(value, list):
        return [_checked(inner, depth - 1) for inner in value]
    return {encodable(key): _checked(inner, depth - 1) for key, inner in value.items()}
