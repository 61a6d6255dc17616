"""A JSON Lines file of samples, streamed in memory that does not grow with it."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from cusp_agents import limits
from cusp_agents.calibration.sets import AnswerSets
from cusp_agents.datasets.answers import AnswerKey, AnswerSurvey
from cusp_agents.datasets.options import review_draft
from cusp_agents.datasets.text import JsonLine, display_name, json_lines
from cusp_agents.errors import DataError, InputError, LimitError
from cusp_agents.scenario import ScoreSettings
from cusp_agents.scoring.rows import Entry, Malformed, Parts, read_row, split_row
from cusp_agents.store.identity import RunIdentity

_PIPE_ROWS = 200  # a pipe cannot be read twice, so this many are held to see how it gives answers


class SamplesFile:
    """The rows of `path`, or of standard input for "-".

    Attributes:
        agents: The models met so far, in the order of their first appearance.
        team: Every model of the file, or of a pipe so far. A row that lacks one is degraded.
        notes: What had to be assumed: an encoding, or the number that gold answers count from.
    """

    def __init__(
        self,
        path: str | Path,
        settings: ScoreSettings | None = None,
        sets: AnswerSets | None = None,
    ) -> None:
        self.sets = sets
        self.path = path
        self.name = display_name(path)
        self.settings = settings or ScoreSettings()
        self.agents: list[str] = []
        self.team: list[str] = []
        self.notes: list[str] = []
        self._remarked: set[str] = set()
        self._is_file = str(path) != "-" and Path(path).is_file()

    def fingerprint(self) -> str:
        """The SHA-256 of the file; empty for a pipe."""
        if not self._is_file:
            return ""
        with Path(self.path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def __iter__(self) -> Iterator[Entry | Malformed]:
        lines = self._lines()
        head = list(islice(lines, 2 if self._is_file else _PIPE_ROWS))
        self._refuse_other_layouts(head)
        key = self._survey(self._lines() if self._is_file else head)
        self._refuse_another_team()
        position = 0
        with closing(_Ids()) as ids:
            for line in chain(head, lines):
                row = self._read(line, position, key, ids)
                position += isinstance(row, Entry)
                yield row

    def _lines(self) -> Iterator[JsonLine]:
        return json_lines(self.path, self.settings.encoding, self.notes)

    def _split(self, line: JsonLine) -> Parts:
        parts = split_row(line.value)
        return replace(parts, draft=review_draft(parts.draft, self.settings.answer_format))

    def _refuse_other_layouts(self, head: list[JsonLine]) -> None:
        """Indented JSON would give an error for each of its lines, and none would say why."""
        if not head:
            raise DataError(f"{self.name} is empty: write one question on each line")
        opening = head[0].error or ""
        unclosed = "not valid JSON (Expecting" in opening and "at column 2)" in opening
        if unclosed and len(head) > 1 and not isinstance(head[1].value, dict):
            raise DataError(
                f"{self.name} spreads its JSON over several lines: write one question on each "
                "line (jq -c '.[]' does that for a list, and jq -c . for objects)"
            )

    def _refuse_another_team(self) -> None:
        if self.team and self.settings.fit:
            self.settings.fit.check(dict.fromkeys(self.team, ""))
        if self.team and self.sets:
            self.sets.check(RunIdentity.of(self.settings).for_sample_scores(self.team).settings)

    def _meet(self, agents: Iterable[str]) -> None:
        self.team = [*dict.fromkeys([*self.team, *agents])][: limits.SUBAGENTS]

    def _survey(self, lines: Iterable[JsonLine]) -> AnswerKey:
        """Look ahead, for who is in the team and for how gold answers are given."""
        survey = AnswerSurvey(self.settings.answer_format)
        for line in lines:
            with suppress(DataError):  # reported when the row's turn comes
                parts = self._split(line)
                self._meet(parts.samples)
                survey.add(parts.draft)
        key = survey.key()
        self.notes += [note for note in key.notes if note not in self.notes]
        return key

    def _read(
        self, line: JsonLine, position: int, key: AnswerKey, ids: "_Ids"
    ) -> Entry | Malformed:
        if line.error:
            return Malformed(line.line, line.error)
        try:
            parts = self._split(line)
            new = [agent for agent in parts.samples if agent not in self.agents]
            if len(self.agents) + len(new) > limits.SUBAGENTS:
                raise LimitError(
                    f"with '{new[-1]}' the file has over {limits.SUBAGENTS} models: "
                    "give each model one name throughout"
                )
            entry = read_row(parts, position, key, self.settings)
            ids.claim(parts.id, line.line)
        except InputError as error:
            return Malformed(line.line, f"{self.name}, line {line.line}: {error}")
        for remark in set(parts.draft.remarks) - self._remarked:
            self._remarked.add(remark)
            self.notes.append(f"{self.name}, first on line {line.line}: {remark}")
        self.agents += new
        self._meet(new)
        return entry


class _Ids:
    """The ids in use. SQLite's nameless database spills to a temporary file as it grows."""

    def __init__(self) -> None:
        self._table = sqlite3.connect("", check_same_thread=False)
        self._table.execute("PRAGMA cache_size = -1024")  # KiB
        self._table.execute("CREATE TABLE ids (id TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID")

    def claim(self, id: str, line: int) -> None:
        try:
            self._table.execute("INSERT INTO ids VALUES (?, ?)", (id, line))
        except sqlite3.IntegrityError:
            [first] = self._table.execute("SELECT line FROM ids WHERE id = ?", (id,)).fetchone()
            raise DataError(f"the id {id!r} was used on line {first}: change one") from None

    def close(self) -> None:
        self._table.close()
