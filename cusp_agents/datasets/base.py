"""What a data set is, and what a file format has to provide to become one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from PIL import Image as Pillow
from pydantic import JsonValue

from cusp_agents.backends.images import ImageSource
from cusp_agents.records import DataInfo, Question
from cusp_agents.scenario.specs import AnswerFormat, DataSpec

ImageReference = str | bytes | Pillow.Image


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

    @property
    def notes(self) -> list[str]:
        """What the user must be told: a guessed encoding, the answers' base, bad rows."""

    def __iter__(self) -> Iterator[Item]: ...


@dataclass(frozen=True)
class OneQuestion:
    """A data set of a single question."""

    item: Item
    info: DataInfo
    notes: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Item]:
        yield self.item


@dataclass(frozen=True)
class Row:
    """One record of a file. `fields` are named as in a JSON Lines file of questions."""

    place: str  # for messages, as in "quiz.csv, line 7"
    fields: Mapping[str, object] = field(default_factory=dict)
    problem: str | None = None  # why the record cannot be read
    text_in_image: bool = False  # the question is in the picture, so it needs no text


@dataclass(frozen=True)
class Draft:
    """A question whose answer and images are still as the file gives them."""

    text: str = ""
    choices: list[str] = field(default_factory=list)
    hint: str = ""
    answer: object = None
    images: list[ImageReference] = field(default_factory=list)
    metadata: dict[str, JsonValue] = field(default_factory=dict)
    group: str | None = None
    remarks: list[str] = field(default_factory=list)  # what had to be assumed
    unshown: list[str] = field(default_factory=list)  # the other columns that hold pictures


@dataclass(frozen=True)
class Source:
    """An opened data set. Checking, selection and image paths are handled for every format."""

    files: Sequence[Path]  # whose content is fingerprinted
    rows: Callable[[], Iterator[Row]]  # called once for each pass
    folder: Path  # image paths start here, and may not leave it
    image_folders: Sequence[str] = ("", "images")  # where in `folder` to look, in order
    answer_format: AnswerFormat = "auto"  # where the format fixes it
    notes: list[str] = field(default_factory=list)
    identity: str = ""  # fingerprinted too: whatever else decides the questions


Reader = Callable[[Path, DataSpec], Source]
