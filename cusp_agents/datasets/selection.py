"""From a format's rows to a data set: one pass to count and choose, and one to stream."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from cusp_agents.datasets.answers import AnswerKey, AnswerSurvey
from cusp_agents.datasets.base import Item, Row, Source
from cusp_agents.datasets.fields import Draft, draft, row_id
from cusp_agents.datasets.folders import Folder
from cusp_agents.errors import DataError
from cusp_agents.records import DataInfo, Question
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.text import printable

NO_IMAGE = "no image"


@dataclass(frozen=True)
class _Drafted:
    id: str
    place: str
    draft: Draft
    problem: str | None = None


class FileDataset:
    """The questions that a `DataSpec` selects from a `Source`.

    Nothing that is worked out from the file depends on `limit`, so a higher one extends a run.
    """

    def __init__(self, source: Source, spec: DataSpec, limit: int | None = None) -> None:
        self._source = source
        self._spec = spec
        self._folder = Folder(source.folder, spec.allow_outside)
        self._stamps = _stamps(source.files)
        self._counts: Counter[str] = Counter()
        self._first_problem = ""
        stated = source.answer_format if spec.answer_format == "auto" else spec.answer_format
        self._key = AnswerKey(stated)
        ranks = np.frombuffer(self._survey(), dtype=np.uint64)
        self._refuse_if_empty()
        ranks.sort()
        self._repeated = set(ranks[1:][ranks[1:] == ranks[:-1]].tolist())
        size = min(spec.sample or len(ranks), len(ranks))
        self._cutoff = int(ranks[size - 1])
        self._counts["distinct"] = 1 + int(np.count_nonzero(ranks[1:] != ranks[:-1]))
        self.info = DataInfo(
            source=spec.path or "",
            format=spec.format,
            fingerprint=_fingerprint(source.files),
            total=min(size, limit or size),
            skipped={NO_IMAGE: self._counts[NO_IMAGE]} if self._counts[NO_IMAGE] else {},
            seed=spec.seed if spec.sample else None,
            sample=spec.sample,
        )
        self.notes = [printable(note) for note in self._notes()]

    def __len__(self) -> int:
        return self.info.total or 0

    def __iter__(self) -> Iterator[Item]:
        return islice(self._items(), len(self))

    def _entries(self) -> Iterator[_Drafted]:
        for number, row in enumerate(self._source.rows(), 1):
            yield _entry(row, f"row-{number}")

    def _left_out(self, entry: _Drafted) -> bool:
        return self._spec.text_only == "skip" and not entry.draft.images and not entry.problem

    def _rank(self, id: str) -> int:
        """A seeded hash. A sample is the ids that rank lowest, whatever the order of the rows."""
        digest = hashlib.blake2b(f"{self._spec.seed}:{id}".encode(), digest_size=8).digest()
        return int.from_bytes(digest)

    def _survey(self) -> "array[int]":
        """Count the rows, settle the format of the answers and give each kept row's rank."""
        survey, ranks = AnswerSurvey(), array("Q")
        for entry in self._entries():
            if self._key.format == "auto":
                survey.add(entry.draft.answer, entry.draft.choices)
            if self._left_out(entry):
                self._counts[NO_IMAGE] += 1
                continue
            ranks.append(self._rank(entry.id))
            self._counts["kept"] += 1
            if entry.problem:
                self._counts["bad"] += 1
                self._first_problem = self._first_problem or f"{entry.place}: {entry.problem}"
            elif entry.draft.answer in (None, ""):
                self._counts["unlabelled"] += 1
        if self._key.format == "auto":
            self._key = survey.key()
        return ranks

    def _refuse_if_empty(self) -> None:
        if self._counts["kept"] > self._counts["bad"]:
            return
        if self._counts[NO_IMAGE]:
            raise DataError(
                f"no question in {self._spec.path} has an image: name each one's file in a field "
                "called 'image', or run them as they are with data.text_only = \"keep\""
            )
        raise DataError(printable(self._first_problem) or f"{self._spec.path} holds no questions")

    def _notes(self) -> Iterator[str]:
        counts, kept = self._counts, self._counts["kept"]
        yield from self._source.notes
        if self._key.note:
            yield self._key.note
        if counts["bad"]:
            yield f"{counts['bad']:,} of {kept:,} rows cannot be read, first {self._first_problem}"
        if repeats := kept - counts["distinct"]:
            yield f"{repeats:,} of {kept:,} rows repeat an earlier id, and are recorded as failed"
        if counts["unlabelled"]:
            yield (
                f"{counts['unlabelled']:,} of {kept:,} questions have no answer, "
                "so they get scores but no metrics"
            )
        if self._spec.sample and self._spec.sample > kept:
            yield f"A sample of {self._spec.sample:,} was asked for, but there are only {kept:,}"

    def _items(self) -> Iterator[Item]:
        if _stamps(self._source.files) != self._stamps:
            raise DataError(f"{self._spec.path} has changed since it was loaded: load it again")
        first_places: dict[str, str] = {}
        for number, row in enumerate(self._source.rows(), 1):
            rank = self._rank(row_id(row) or f"row-{number}")
            if rank > self._cutoff or self._left_out(entry := _entry(row, f"row-{number}")):
                continue
            if entry.id in first_places:
                problem = f"the id {entry.id!r} was used at {first_places[entry.id]}: change one"
                entry = _Drafted(f"{entry.id}#row-{number}", entry.place, Draft(), problem)
            elif rank in self._repeated:
                first_places[entry.id] = entry.place
            yield self._item(entry)

    def _item(self, entry: _Drafted) -> Item:
        """A question that fails only for its image keeps its answer, and so counts as wrong."""
        parts, problem = entry.draft, entry.problem
        answer = None
        images: tuple[Path | bytes, ...] = ()
        try:
            answer = self._key.resolve(parts.answer, parts.choices)
            within = self._source.image_folders
            images = tuple(self._folder.image(image, within) for image in parts.images)
        except DataError as error:
            problem = str(error)
        question = Question(
            id=entry.id,
            text=parts.text,
            choices=parts.choices,
            hint=parts.hint,
            answer=answer,
            metadata=parts.metadata,
            group=parts.group,
        )
        return Item(question, images, problem and printable(f"{entry.place}: {problem}"))


def _entry(row: Row, fallback_id: str) -> _Drafted:
    id = row_id(row) or fallback_id
    try:
        return _Drafted(id, row.place, draft(row))
    except DataError as error:
        return _Drafted(id, row.place, Draft(), str(error))


def _stamps(files: Sequence[Path]) -> list[tuple[int, int]]:
    try:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    except OSError as error:
        raise DataError(f"cannot read {error.filename}: {error.strerror}") from None


def _fingerprint(files: Sequence[Path]) -> str:
    """One file's SHA-256; for several, the SHA-256 of theirs."""
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()
