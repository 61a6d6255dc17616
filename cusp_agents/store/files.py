"""The files of a run folder, written so that a crash loses nothing that was written before."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from cusp_agents.errors import RunError, StorageError
from cusp_agents.records import Record

FORMAT_VERSION = 1

Line = TypeVar("Line", bound=Record)


@dataclass(frozen=True)
class Layout:
    """The paths of one run. No text from a data set becomes part of a path."""

    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "run.json"

    @property
    def traces(self) -> Path:
        return self.root / "traces.jsonl"

    @property
    def index(self) -> Path:
        return self.root / "index.jsonl"

    @property
    def labels(self) -> Path:
        return self.root / "labels.jsonl"

    @property
    def tries(self) -> Path:
        return self.root / "tries.jsonl"

    @property
    def tuning(self) -> Path:
        return self.root / "tuning.json"

    @property
    def counterfactuals(self) -> Path:
        return self.root / "counterfactuals.jsonl"

    @property
    def labels_lock(self) -> Path:
        return self.root / ".labels.lock"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def calls(self) -> Path:
        return self.root / "calls"

    def events(self, item: str) -> Path:
        name = sha256(item.encode()).hexdigest()[:32]
        return self.calls / name[:2] / f"{name}.jsonl"

    def image(self, digest: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise RunError(f"{digest[:80]!r} is not the hash of an image")
        return self.root / "images" / digest[:2] / f"{digest}.png"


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
    """Yield each finished line from byte `start`, with its offset. A missing file has none."""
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


def stored_lines(
    path: Path, kind: type[Line], report: Callable[[str], None], remedy: str
) -> Iterator[Line]:
    """Yield the lines of a file whose lines state their version. Report and skip a damaged one."""
    known = kind.model_fields["version"].default
    for offset, line in complete_lines(path):
        try:
            values = json.loads(line)
            if (version := values["version"]) <= known:
                yield kind.model_validate(values, extra="ignore")
        except (ValueError, KeyError, TypeError, RecursionError):
            report(f"{path.name} has a damaged line at byte {offset}: {remedy}")
            continue
        if version > known:
            raise RunError(
                f"{path} has {path.stem} of version {version}, and this release reads up to "
                f"{known}: upgrade cusp-agents"
            )
