"""Text files and JSON as people save them, read within the limits."""

import codecs
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

import chardet
from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.errors import DataError, LimitError
from cusp_agents.support.text import encodable

# These spell other scripts in plain ASCII, so a formula such as a~{b~} would pass for one.
_SEVEN_BIT = ("hz", "utf-7")
# Bytes that do not decode become a lone surrogate, which no decoded text holds.
_UNDECODED = "\udcff"
codecs.register_error("cusp-mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))


class TextLine(NamedTuple):
    """A line with its ending made "\\n", or the `problem` that keeps it from being read."""

    number: int
    text: str
    problem: str | None = None


class JsonLine(NamedTuple):
    """The value on a line (counted from 1), or an `error` that names the file and the line."""

    line: int
    value: JsonValue = None
    error: str | None = None


def display_name(path: str | Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == "-" else str(path)


def _detect_encoding(head: bytes, name: str, notes: list[str]) -> str:
    found = chardet.detect(head, max_bytes=limits.LINE_BYTES, exclude_encodings=_SEVEN_BIT)
    if not found["encoding"]:
        raise DataError(f"{name} is not text ({found['mime_type']}): unpack it, or save it as CSV")
    encoding = codecs.lookup(found["encoding"]).name.replace("ascii", "utf-8")
    if not encoding.startswith("utf"):
        words = filterfalse(str.isascii, re.split(r"[\s,;|\"]", head.decode(encoding, "replace")))
        shown = " ".join(dict.fromkeys(words))[:80]
        note = (
            f"{name} is not UTF-8 and was read as {encoding}, which gives {shown!r}; "
            "if that is wrong, save it as UTF-8 or name its encoding"
        )
        if note not in notes:
            notes.append(note)
    return encoding


@contextmanager
def open_text(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[io.TextIOWrapper]:
    """Open `path`, or standard input for "-", as text. A guessed encoding is added to `notes`."""
    name, notes = display_name(path), [] if notes is None else notes
    try:
        with (
            nullcontext(_standard_input())
            if str(path) == "-"
            else io.BufferedReader(io.FileIO(path), limits.LINE_BYTES)
        ) as file:
            found = encoding or _detect_encoding(file.peek(), name, notes)
            text = io.TextIOWrapper(file, found, errors="cusp-mark")
            try:
                yield text
            finally:
                text.detach()  # or it would close standard input
    except DataError:
        raise
    except LookupError:
        raise DataError(f"unknown encoding {encoding!r}; use one such as utf-8 or cp1252") from None
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {name}: {getattr(error, 'strerror', error)}") from None


def _standard_input() -> io.BufferedReader:
    source = getattr(sys.stdin, "buffer", None)
    if isinstance(source, io.BufferedReader):
        return source
    data = source.read() if source else sys.stdin.read().encode()  # replaced, as in a notebook
    return io.BufferedReader(io.BytesIO(data))


def text_lines(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[TextLine]:
    """Stream the lines of `path`."""
    longest = limits.SKIPPED_LINE_BYTES
    with open_text(path, encoding, notes) as file:
        for number, text in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
            if len(text) > longest:
                place = f"{display_name(path)}, line {number}"
                raise LimitError(f"{place} is over {longest:,} bytes: break it up")
            if len(text.encode("utf-8", "replace")) > limits.LINE_BYTES:
                problem = f"the line is over {limits.LINE_BYTES:,} bytes: shorten it"
                yield TextLine(number, "", problem)
            elif _UNDECODED in text:
                problem = f"the line is not valid {file.encoding}: save the file as UTF-8"
                yield TextLine(number, text, problem)
            else:  # files joined end to end have marks in the middle, and DOS ends with Ctrl-Z
                yield TextLine(number, text.lstrip("\ufeff").rstrip("\x1a"))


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
    """Read the value of a JSON file, whole."""
    with open_text(path, encoding, notes) as file:
        text = file.read(limits.DOCUMENT_BYTES + 1)
    if len(text) > limits.DOCUMENT_BYTES or sum(map(text.count, ",[{")) > limits.DOCUMENT_VALUES:
        raise LimitError(
            f"{path} is over {limits.DOCUMENT_BYTES:,} bytes or {limits.DOCUMENT_VALUES:,} values: "
            "use JSON Lines, which may be of any size"
        )
    if _UNDECODED in text:
        line = text.count("\n", 0, text.index(_UNDECODED)) + 1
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
