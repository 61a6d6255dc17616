"""Adding or correcting a run's golds and fields, with no model call."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from cusp_agents.errors import InputError, StorageError
from cusp_agents.store.files import Layout, append_line
from cusp_agents.store.reader import Run, as_run
from cusp_agents.store.relabelling import Label, LabelSource

__all__ = ["Label", "LabelSource", "add_labels"]


def add_labels(run: Run | str | Path, labels: Iterable[Label]) -> list[Label]:
    """Store the labels that change something, and give those. If one is refused, none is stored.

    It is safe while the run is going, and a label may come before its question is finished.
    """
    run = as_run(run)
    layout, now = Layout(run.path), datetime.now(UTC).isoformat(timespec="seconds")
    try:
        with FileLock(layout.labels_lock):
            added = [
                label.model_copy(update={"created": label.created or now})
                for label in _changing(Run(run.path), labels)
            ]
            if added:
                lines = (label.model_dump_json().encode() for label in added)
                append_line(layout.labels, b"\n".join(lines))
    except OSError as error:
        raise StorageError(
            f"cannot write labels in {run.path}: {error.strerror}; mend that, or label a copy"
        ) from error
    run.forget()
    return added


def _changing(run: Run, labels: Iterable[Label]) -> Iterable[Label]:
    summaries, touched = {summary.id: summary for summary in run.summaries()}, set()
    for label in labels:
        if label.id in summaries and (trace := run.read(summaries[label.id])):
            if not label.fits(question := trace.question):
                raise InputError(
                    f"the label {label.answer!r} of question {label.id} names none of its "
                    f"{len(question.choices)} options: give an index from 0, or the text"
                )
            if label.id not in touched and label.on(question) == question:
                continue
        touched.add(label.id)
        yield label
