"""Counterfactuals as they are stored. The trace on disk never changes."""

from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from cusp_agents.errors import StorageError
from cusp_agents.records import Counterfactual, Record, Trace
from cusp_agents.store.files import Layout, append_line


class StoredCounterfactual(Record):
    """A counterfactual of the trace at `offset`. It is void once another trace replaces that."""

    version: int = 1
    id: str
    offset: int
    gold: int | str | None  # by which its answer was graded
    counterfactual: Counterfactual


def add_counterfactual(folder: Path, line: StoredCounterfactual) -> None:
    """Store one in the run in `folder`. It is safe while the run is going."""
    layout = Layout(folder)
    try:
        with FileLock(layout.labels_lock):
            append_line(layout.counterfactuals, line.model_dump_json().encode())
    except OSError as error:
        raise StorageError(
            f"cannot write in {folder}: {error.strerror}; mend that, or use a copy of the run"
        ) from error


def with_counterfactuals(trace: Trace, offset: int, lines: Iterable[StoredCounterfactual]) -> Trace:
    """Add to the trace at `offset` those of `lines` that are its own."""
    found = {}
    for line in lines:
        if line.offset != offset:
            continue
        each = line.counterfactual
        if line.gold != trace.question.answer:
            ungraded = each.answer.model_copy(update={"correct": None, "graded_by": None})
            each = each.model_copy(update={"answer": ungraded})
        found[each.change] = each
    return trace.model_copy(update={"counterfactuals": list(found.values())})
