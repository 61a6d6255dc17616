"""JSON and JSON Lines, read within the limits on size and nesting."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.errors import DataError, LimitError
from cusp_agents.support.text import encodable
from cusp_agents.textfiles.lines import display_name, open_text, text_lines, undecoded_at

_SPELT_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_DEEP = f"nested more than {limits.NESTING} levels deep: flatten it"


@dataclass(frozen=True, slots=True)
class JsonLine:
    """The value on a line (counted from 1), or an `error` that names the file and the line."""

    line: int
    value: JsonValue = None
    error: str | None = None


def json_lines(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[JsonLine]:
    """Stream the values of a JSON Lines file, or of standard input for "-".

    Blank lines are passed over, and a bad line does not stop the rest. NaN and Infinity are read
    as None. A guessed encoding is added to `notes`. An unreadable file raises `DataError`.
    """
    name = display_name(path)
    for number, text, problem in text_lines(path, encoding, notes):
        value = None
        if problem is None:
            if not text.strip():
                continue
            try:
                value = _parse(text.strip())
            except json.JSONDecodeError as error:
                problem = f"{_complaint(error)}; write one whole JSON value on each line"
            except DataError as error:
                problem = str(error)
        yield JsonLine(number, value, problem and f"{name}, line {number}: {problem}")


def json_document(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> JsonValue:
    """The value of a JSON file, which is read whole."""
    name = display_name(path)
    remedy = "use JSON Lines, which may be of any size"
    with open_text(path, encoding, notes) as file:
        text = file.read(limits.DOCUMENT_BYTES + 1)
        size = os.fstat(file.fileno()).st_size if Path(path).is_file() else len(text)
        if size > limits.DOCUMENT_BYTES:
            raise LimitError(f"{name} is over {limits.DOCUMENT_BYTES:,} bytes: {remedy}")
        if (position := undecoded_at(text)) is not None:
            line = text.count("\n", 0, position) + 1
            raise DataError(f"{name}, line {line}: not valid {file.encoding}: save it as UTF-8")
    if sum(map(text.count, ",[{")) > limits.DOCUMENT_VALUES:
        raise LimitError(f"{name} holds over {limits.DOCUMENT_VALUES:,} values: {remedy}")
    try:
        return _parse(text.lstrip("\ufeff").rstrip("\x1a"))
    except json.JSONDecodeError as error:
        raise DataError(f"{name}, line {error.lineno}: {_complaint(error)}") from None
    except DataError as error:
        raise type(error)(f"{name}: {error}") from None


def _complaint(error: json.JSONDecodeError) -> str:
    return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"


def _object(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise DataError(f"the key {key[:80]!r} is given twice: keep one")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None, strict=False)


def _parse(text: str) -> JsonValue:
    try:
        value: JsonValue = _DECODER.decode(text)
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except (json.JSONDecodeError, DataError):
        raise
    except ValueError:
        raise LimitError("a number has too many digits: write it as text") from None
    if text.count("[") + text.count("{") > limits.NESTING and _too_deep(value):
        raise LimitError(_TOO_DEEP)
    return _without_surrogates(value) if _SPELT_SURROGATE.search(text) else value


def _too_deep(value: JsonValue) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.NESTING):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, (dict, list))
        ]
        if not level:
            return False
    return True


def _without_surrogates(value: JsonValue) -> JsonValue:
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, list):
        return [_without_surrogates(inner) for inner in value]
    if isinstance(value, dict):
        return {encodable(key): _without_surrogates(inner) for key, inner in value.items()}
    return value
