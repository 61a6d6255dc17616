"""Writing files so that a crash at any moment loses nothing that was written before."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cusp_agents.errors import StorageError


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise StorageError(
            f"cannot write {path}: {error.strerror}; mend that, then run the same command to resume"
        ) from error


def replace_file(path: Path, data: bytes) -> None:
    """Put `data` at `path` whole or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    with _writing(path):
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def append_line(path: Path, line: bytes) -> int:
    """Add a line and return its offset. A last line that a crash left unfinished is dropped."""
    with _writing(path), path.open("a+b") as file:
        offset = end = file.seek(0, os.SEEK_END)
        block = 1
        while offset:
            start = file.seek(max(0, offset - block))
            newline = file.read(offset - start).rfind(b"\n")
            offset, block = start + newline + 1, 2**16
            if newline >= 0:
                break
        if offset < end:
            file.truncate(offset)
        file.write(line + b"\n")
    return offset


def flush_to_disk(path: Path) -> None:
    """Wait until what was written to `path` would outlast a power cut."""
    with _writing(path), path.open("ab") as file:
        os.fsync(file.fileno())


def complete_lines(path: Path, start: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each finished line from byte `start`, with its offset. A missing file has none."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return
    with file:
        offset = file.seek(start)
        for line in file:
            if not line.endswith(b"\n"):
                return
            yield offset, line
            offset += len(line)
