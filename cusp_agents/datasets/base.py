"""What a data set is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from cusp_agents.images import ImageSource
from cusp_agents.records import DataInfo, Question


@dataclass(frozen=True)
class Item:
    """A question with its images still undecoded, so `question.images` is empty.

    A row that cannot be read is an item too, with an `error` that names its file and line.
    """

    question: Question
    images: tuple[ImageSource, ...] = ()
    error: str | None = None


class Dataset(Protocol):
    """The selected questions of a source, streamed in a fixed order."""

    @property
    def info(self) -> DataInfo:
        """The source, its fingerprint, and how many questions were selected and left out."""

    def __iter__(self) -> Iterator[Item]: ...
