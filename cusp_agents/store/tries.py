"""What a run remembers of the tries to certify on it, and of the questions picked for labelling."""

from collections.abc import Collection
from operator import not_
from pathlib import Path

from pydantic import Field

from cusp_agents.errors import RunError
from cusp_agents.records import Record
from cusp_agents.store.files import Layout, append_line, stored_lines


class Try(Record):
    """A line of `tries.jsonl`: a test on the run's labels, or a batch that was picked for one.

    Attributes:
        setting: What was tested, such as a signal.
        labels: The size of the sample. None for picked labels, whose test holds at any size.
        reference: The questions whose scores place the thresholds. Only the first batch has any.
        stream: The questions that this batch appends to the random order of labelling.
        picked: The questions of the batch.
    """

    version: int = 1
    setting: str
    risk: float
    labels: int | None = None
    reference: list[str] = Field([], exclude_if=not_)
    stream: list[str] = Field([], exclude_if=not_)
    picked: list[str] = Field([], exclude_if=not_)

    def is_covered_by(self, earlier: "Try") -> bool:
        """Tell whether this only repeats an earlier try, perhaps with labels corrected."""
        if self.labels is None or earlier.labels is None:
            return (self.setting, self.labels) == (earlier.setting, earlier.labels)
        return self.setting == earlier.setting and self.labels <= earlier.labels


def _refuse(problem: str) -> None:
    raise RunError(problem)


class Tries:
    """The tries on the run in a folder, oldest first.

    Attributes:
        batches: Those that picked questions for labelling.
    """

    def __init__(self, folder: Path) -> None:
        self._path = Layout(folder).tries
        self._all = list(stored_lines(self._path, Try, _refuse, "restore the file"))
        self.batches = [each for each in self._all if each.labels is None]

    def number(self, wanted: Try) -> int:
        """Return the place of a try among the distinct ones, from 1. A new one comes last."""
        distinct: list[Try] = []
        for each in self._all:
            if not any(map(each.is_covered_by, distinct)):
                distinct.append(each)
        places = (n for n, each in enumerate(distinct, 1) if wanted.is_covered_by(each))
        return next(places, len(distinct) + 1)

    def add(self, new: Try) -> None:
        """Store a try, unless it is there already."""
        if new not in self._all:
            append_line(self._path, new.model_dump_json().encode())
            self._all.append(new)

    def picked_most_of(self, ids: Collection[str]) -> bool:
        """Tell whether most of these questions were picked, so that they are no random sample."""
        picked = {id for batch in self.batches for id in batch.picked}
        return 2 * len(picked.intersection(ids)) > len(ids)
