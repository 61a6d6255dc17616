"""Writing the files that commands make, without harming any other file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from cusp_agents.errors import InputError, StorageError

Recognizer = Callable[[Path], bool]


def check_output(path: Path, kind: str, is_earlier: Recognizer) -> None:
    """Refuse to write over anything but an empty file or an earlier output of the same kind.

    Call it before the work starts, so that a wrong name costs no time.

    Args:
        kind: What is written, as in "export".
        is_earlier: Tells whether an existing file is such an output.
    """
    with suppress(OSError):
        if not path.exists():
            return
        if path.is_dir():
            raise InputError(f"{path} is a folder: name a file")
        if path.is_file() and (path.stat().st_size == 0 or is_earlier(path)):
            return
    raise InputError(f"{path} exists and is not an earlier {kind}: remove it or name another file")


def starts_with(text: str) -> Recognizer:
    """Recognize an earlier output by its first characters."""
    start = text.encode()

    def recognize(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(start)) == start

    return recognize


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Open a text file that takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}; name another file") from error
    finally:
        with suppress(OSError):
            partial.unlink()
