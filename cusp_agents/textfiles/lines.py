"""A file's lines, decoded, one at a time."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from cusp_agents import limits
from cusp_agents.errors import DataError, LimitError
from cusp_agents.textfiles.encodings import find_encoding

# Bytes that do not decode become a lone surrogate, which no decoded text holds.
_UNDECODED = re.compile("[\ud800-\udfff]")
codecs.register_error("cusp-mark", lambda error: ("\udcff", getattr(error, "end", 0)))


class Line(NamedTuple):
    """A line with its ending made "\\n", or the `problem` that keeps it from being read."""

    number: int
    text: str
    problem: str | None = None


def display_name(path: str | Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_text(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[io.TextIOWrapper]:
    """`path`, or standard input for "-", as text. A guessed encoding is added to `notes`."""
    name = display_name(path)
    try:
        with ExitStack() as stack:
            file = _standard_input(stack) if str(path) == "-" else _open(path, stack)
            found, note = find_encoding(file, name, encoding)
            if note and notes is not None and note not in notes:
                notes.append(note)
            text = io.TextIOWrapper(file, found, errors="cusp-mark")
            stack.callback(_release, text)
            yield text
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise DataError(f"cannot decode {name}: {error}; save it as UTF-8") from None


def _open(path: str | Path, stack: ExitStack) -> io.BufferedReader:
    if "\0" in str(path):
        raise DataError(f"{str(path)!r} is not a file name")
    return stack.enter_context(Path(path).open("rb"))


def _standard_input(stack: ExitStack) -> io.BufferedReader:
    source = getattr(sys.stdin, "buffer", None)
    if isinstance(source, io.BufferedReader):
        return source
    data = source.read() if source else sys.stdin.read().encode()  # replaced, as in a notebook
    return stack.enter_context(io.BufferedReader(io.BytesIO(data)))


def _release(text: io.TextIOWrapper) -> None:
    """Leave the closing of the file to whoever opened it."""
    if not text.closed:
        text.detach()


def undecoded_at(text: str) -> int | None:
    """The position of the first character that the file's encoding could not decode."""
    found = None if text.isascii() else _UNDECODED.search(text)
    return found.start() if found else None


def text_lines(
    path: str | Path, encoding: str | None = None, notes: list[str] | None = None
) -> Iterator[Line]:
    """Stream the lines of `path`. One that is too long is passed over without being held."""
    with open_text(path, encoding, notes) as file:
        number = 0
        while text := file.readline(limits.LINE_BYTES + 1):
            number += 1
            if _too_long(text):
                yield Line(number, "", f"the line is over {limits.LINE_BYTES:,} bytes: shorten it")
                _skip_rest(file, text, f"{display_name(path)}, line {number}")
            elif undecoded_at(text) is not None:
                problem = f"the line is not valid {file.encoding}: save the file as UTF-8"
                yield Line(number, text, problem)
            else:  # files joined end to end have marks in the middle, and DOS ends with Ctrl-Z
                yield Line(number, text.lstrip("\ufeff").rstrip("\x1a"))


def _skip_rest(file: io.TextIOWrapper, text: str, place: str) -> None:
    length = len(text)
    while text and not text.endswith("\n"):
        if (length := length + len(text := file.readline(2**20))) > limits.SKIPPED_LINE_BYTES:
            raise LimitError(f"{place} is over {limits.SKIPPED_LINE_BYTES:,} bytes: break it up")


def _too_long(text: str) -> bool:
    if 4 * len(text) <= limits.LINE_BYTES:
        return False
    return len(text.encode("utf-8", "replace")) > limits.LINE_BYTES
