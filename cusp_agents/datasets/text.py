"""Text files as people save them: any usual encoding and line ending, within the limits."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import filterfalse, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from cusp_agents import limits
from cusp_agents.errors import DataError, LimitError

_CODE_PAGES = [f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949, 950)] + ["gb18030"]
_FAR_FROM_ACCENTS = re.compile(rb"(?<=[ -~]{40})[ -~]+(?=[ -~]{40})")  # such as base64
# The code pages share most letters, so a short text is taken as Western unless it plainly is not.
_PRIOR: dict[str | None, float] = {"Windows-1252": 1.5}
# Bytes that do not decode become a lone surrogate, which no decoded text holds.
UNDECODED = "\udcff"
codecs.register_error("cusp-mark", lambda error: (UNDECODED, getattr(error, "end", 0)))


class TextLine(NamedTuple):
    """A line with its ending made "\\n", or the `problem` that keeps it from being read."""

    number: int
    text: str
    problem: str | None = None


def display_name(path: str | Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == "-" else str(path)


def find_encoding(
    file: io.BufferedReader, name: str, stated: str | None = None
) -> tuple[str, str | None]:
    """The encoding of `file`, and a note if that is a guess. A pipe is taken as UTF-8."""
    head = file.peek(512)[:512]
    if head.startswith(b"version https://git-lfs"):
        raise DataError(f"{name} is a Git LFS pointer: fetch the file with git lfs pull")
    if (marked := json.detect_encoding(head)) != "utf-8" or stated or not file.seekable():
        return (stated or marked) if marked == "utf-8" else marked, None
    start, longest = file.tell(), limits.SKIPPED_LINE_BYTES
    lines = takewhile(lambda line: 0 < len(line) < longest, iter(lambda: file.readline(longest), 0))
    telling = islice(filterfalse(bytes.isascii, lines), 500)
    sample = b"".join(_FAR_FROM_ACCENTS.sub(b" ", line)[: 2**16] for line in telling)[: 2**16]
    file.seek(start)
    text = sample.decode("utf-8", "cusp-mark")
    if 2 * text.count(UNDECODED) <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8", None  # perhaps with a few damaged lines, which are named
    import chardet

    if not (whole := chardet.detect(head))["encoding"]:
        raise DataError(f"{name} is not text ({whole['mime_type']}): unpack it, or save it as CSV")
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    best = max(found, key=lambda one: one["confidence"] * _PRIOR.get(one["encoding"], 1))
    guess = codecs.lookup(best["encoding"] or "cp1252").name
    words = filterfalse(str.isascii, re.split(r"[\s,;|\"]", sample.decode(guess, "replace")))
    shown = " ".join(dict.fromkeys(words))[:80]
    return guess, (
        f"{name} is not UTF-8 and was read as {guess}, which gives {shown!r}; "
        "if that is wrong, save it as UTF-8 or name its encoding"
    )


@contextmanager
def open_text(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[io.TextIOWrapper]:
    """`path`, or standard input for "-", as text. A guessed encoding is added to `notes`."""
    name = display_name(path)
    try:
        with nullcontext(_standard_input()) if str(path) == "-" else Path(path).open("rb") as file:
            found, note = find_encoding(file, name, encoding)
            if note and notes is not None and note not in notes:
                notes.append(note)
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
            elif UNDECODED in text:
                problem = f"the line is not valid {file.encoding}: save the file as UTF-8"
                yield TextLine(number, text, problem)
            else:  # files joined end to end have marks in the middle, and DOS ends with Ctrl-Z
                yield TextLine(number, text.lstrip("\ufeff").rstrip("\x1a"))


def undecoded_at(text: str) -> int | None:
    """The position of the first character that the file's encoding could not decode."""
    return text.index(UNDECODED) if UNDECODED in text else None
