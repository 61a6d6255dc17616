"""From a format's rows to a data set: one pass to count and choose, and one to stream."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cusp_agents import limits
from cusp_agents.backends.images import ImageSource
from cusp_agents.datasets.answers import AnswerSurvey
from cusp_agents.datasets.base import Draft, Item, Row, Source
from cusp_agents.datasets.cells import is_blank
from cusp_agents.datasets.fields import (
    apply_columns,
    draft,
    listed_choices,
    plain_name,
    refuse_missing,
    row_id,
)
from cusp_agents.datasets.options import OptionSurvey, gold_letter, review_draft
from cusp_agents.datasets.pictures import Folder
from cusp_agents.errors import DataError
from cusp_agents.records import DataInfo
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.text import printable

NO_IMAGE = "no image"
_REMARKS = 20  # kinds of remark that are kept
_REPEATED_IDS = (
    "if they are separate questions, name a column that tells them apart in data.columns.id, "
    "or number the rows with --set 'data.columns.id=[]', in a new run"
)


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
        self._columns = dict(spec.columns)
        self._stated = source.answer_format if spec.answer_format == "auto" else spec.answer_format
        self._options_note = ""
        ranks = self._survey()
        if self._find_options():
            ranks = self._survey()
        self._refuse_if_empty()
        ranks.sort()
        self._repeated = set(ranks[1:][ranks[1:] == ranks[:-1]].tolist())
        size = min(spec.sample or len(ranks), len(ranks))
        self._cutoff = int(ranks[size - 1])
        self._counts["distinct"] = 1 + int(np.count_nonzero(ranks[1:] != ranks[:-1]))
        self.info = DataInfo(
            source=spec.path or "",
            format=spec.format,
            fingerprint=_fingerprint(source, spec),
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

    def _mapped(self, row: Row) -> Row:
        return apply_columns(row, self._columns, self._spec.question)

    def _entry(self, row: Row, fallback_id: str) -> _Drafted:
        id = row_id(row) or fallback_id
        try:
            parts = draft(row)
            if self._spec.choices and not parts.choices:
                parts = replace(parts, choices=listed_choices(self._spec.choices))
        except DataError as error:
            return _Drafted(id, row.place, Draft(), str(error))
        find_options = self._columns.get("choices") != []
        return _Drafted(id, row.place, review_draft(parts, self._spec.answer_format, find_options))

    def _left_out(self, entry: _Drafted) -> bool:
        return self._spec.text_only == "skip" and not entry.draft.images and not entry.problem

    def _rank(self, id: str) -> int:
        """A seeded hash. A sample is the ids that rank lowest, whatever the order of the rows."""
        digest = hashlib.blake2b(f"{self._spec.seed}:{id}".encode(), digest_size=8).digest()
        return int.from_bytes(digest)

    def _survey(self) -> NDArray[np.uint64]:
        """Count the rows, settle the format of the answers and give each kept row's rank."""
        self._counts: Counter[str] = Counter()
        self._first_problem = ""
        self._remarks: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}  # of each remark
        self._options, survey = OptionSurvey(), AnswerSurvey(self._stated)
        ranks, names = array("Q"), set[str]()
        for number, row in enumerate(self._source.rows(), 1):
            if self._columns and len(names) < limits.COLUMNS:
                names.update(map(plain_name, row.fields))
            entry = self._entry(row := self._mapped(row), f"row-{number}")
            survey.add(entry.draft)
            if self._left_out(entry):
                self._counts[NO_IMAGE] += 1
                continue
            ranks.append(self._rank(entry.id))
            self._counts["kept"] += 1
            if entry.problem:
                self._counts["bad"] += 1
                self._first_problem = self._first_problem or f"{entry.place}: {entry.problem}"
            else:
                self._count(entry, row)
        self._key = survey.key(options_in_file=not self._spec.choices)
        if names:
            refuse_missing(self._columns, names, str(self._spec.path))
        return np.frombuffer(ranks, dtype=np.uint64)

    def _count(self, entry: _Drafted, row: Row) -> None:
        parts = entry.draft
        for remark in _remarks(parts):
            if remark in self._remarks or len(self._remarks) < _REMARKS:
                self._remarks[remark] += 1
                self._first_places.setdefault(remark, entry.place)
        self._counts["unlabelled"] += is_blank(parts.answer)
        self._counts["with options"] += bool(parts.choices)
        if not parts.choices and "choices" not in self._columns:
            self._options.add(row.fields, parts.answer)
            self._counts["lettered"] += gold_letter(parts.answer) is not None

    def _find_options(self) -> bool:
        """Whether options turned out to be in other columns, which are then added to the map."""
        names, sure = self._options.verdict()
        shown = json.dumps(names[0] if len(names) == 1 else names, ensure_ascii=False)
        setting = "set data.columns.choices ="
        if sure and not self._counts["with options"]:
            self._columns["choices"] = names
            self._options_note = f"Options were read from {shown}; if these are none, {setting} []"
        elif names:
            self._options_note = (
                f"{shown} was not read as options; if it should be, {setting} {shown}"
            )
        elif 2 * self._counts["lettered"] > self._counts["kept"] - self._counts["with options"]:
            self._options_note = (
                f"{self._counts['lettered']:,} questions have a letter for an answer but no "
                f"options, and are graded as text; if a column has them, {setting} its name"
            )
        return self._columns != self._spec.columns

    def _refuse_if_empty(self) -> None:
        if self._counts["kept"] > self._counts["bad"]:
            return
        if self._counts[NO_IMAGE]:
            raise DataError(
                f"no question in {self._spec.path} has an image: name each one's file in a field "
                "called 'image' or in the one that data.columns.image names, "
                'or run them as they are with data.text_only = "keep"'
            )
        raise DataError(printable(self._first_problem) or f"{self._spec.path} holds no questions")

    def _notes(self) -> Iterator[str]:
        counts, kept = self._counts, self._counts["kept"]
        yield from self._source.notes
        yield from filter(None, [*self._key.notes, self._options_note])
        for remark, count in self._remarks.items():
            more = f" and {count - 1:,} more" if count > 1 else ""
            yield f"{self._first_places[remark]}{more}: {remark}"
        if counts["bad"]:
            yield f"{counts['bad']:,} of {kept:,} rows cannot be read, first {self._first_problem}"
        if repeats := kept - counts["distinct"]:
            yield f"{repeats:,} of {kept:,} rows repeat an id, and fail; {_REPEATED_IDS}"
        if counts["unlabelled"]:
            note = f"{counts['unlabelled']:,} of {kept:,} questions have no answer"
            note += " in the data, and get no metrics until they are labelled"
            if counts["unlabelled"] == kept:
                note += "; if a column has them, set data.columns.answer"
            yield note
        if self._spec.sample and self._spec.sample > kept:
            yield f"A sample of {self._spec.sample:,} was asked for, but there are only {kept:,}"

    def _items(self) -> Iterator[Item]:
        if _stamps(self._source.files) != self._stamps:
            raise DataError(f"{self._spec.path} has changed since it was loaded: load it again")
        first_places: dict[str, str] = {}
        for number, row in enumerate(map(self._mapped, self._source.rows()), 1):
            rank = self._rank(row_id(row) or f"row-{number}")
            if rank > self._cutoff or self._left_out(entry := self._entry(row, f"row-{number}")):
                continue
            if entry.id in first_places:
                problem = (
                    f"the id {entry.id!r} was used at {first_places[entry.id]}; {_REPEATED_IDS}"
                )
                entry = _Drafted(f"{entry.id}#row-{number}", entry.place, Draft(), problem)
            elif rank in self._repeated:
                first_places[entry.id] = entry.place
            yield self._item(entry)

    def _item(self, entry: _Drafted) -> Item:
        """A question that fails only for its image keeps its answer, and so counts as wrong."""
        parts, problem = entry.draft, entry.problem
        question = None
        images: tuple[ImageSource, ...] = ()
        try:
            question = self._key.question(entry.id, parts)
            within = self._source.image_folders
            images = tuple(self._folder.image(image, within) for image in parts.images)
        except DataError as error:
            problem = str(error)
        question = question or self._key.question(entry.id, replace(parts, answer=None))
        return Item(question, images, problem and printable(f"{entry.place}: {problem}"))


def _remarks(parts: Draft) -> Iterator[str]:
    """Say what was assumed of a row that will be asked, and what of it is left unread."""
    yield from parts.remarks
    if not parts.text and not parts.choices:
        yield "there is no question but the picture; if a column has it, set data.columns.question"
    for name in parts.unshown:
        yield (
            f"{name!r} has a picture that is not shown; "
            "to show it, list all the columns of pictures in data.columns.image"
        )


def _stamps(files: Sequence[Path]) -> list[tuple[int, int]]:
    try:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    except OSError as error:
        raise DataError(f"cannot read {error.filename}: {error.strerror}") from None


def _fingerprint(source: Source, spec: DataSpec) -> str:
    """One file's SHA-256; for several, the SHA-256 of theirs and of what else makes questions."""
    digests = []
    for path in source.files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    shaping = spec.model_dump(
        include={"sheet", "columns", "question", "choices"}, exclude_defaults=True
    )
    if shaping or source.identity:
        text = json.dumps([shaping, source.identity], sort_keys=True)
        digests.append(hashlib.sha256(text.encode()).hexdigest())
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()
