"""A JSON Lines file of samples, streamed in memory that does not grow with it."""

import hashlib
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import cast

from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.calibration.sets import AnswerSets
from cusp_agents.consensus.opinions import (
    Samples,
    holds_objects,
    read_objects,
    read_opinion,
    read_short_answer,
)
from cusp_agents.datasets.answers import AnswerKey, AnswerSurvey
from cusp_agents.datasets.base import Draft, Row
from cusp_agents.datasets.fields import draft, plain_name, row_id
from cusp_agents.datasets.options import review_draft
from cusp_agents.datasets.text import JsonLine, display_name, json_lines
from cusp_agents.errors import DataError, InputError, LimitError
from cusp_agents.parts.claim_golds import FALSE_CLAIMS, gold_of_false_claims
from cusp_agents.parts.claims import checked_reply, split_by_rule
from cusp_agents.parts.schemas import ANY_OBJECT
from cusp_agents.records import Claim, Opinion, Question
from cusp_agents.scenario import ScoreSettings
from cusp_agents.store.identity import RunIdentity
from cusp_agents.support.seeds import fingerprint

_PIPE_ROWS = 200  # a pipe cannot be read twice, so this many are held to see how it gives answers
_SAMPLES = ("samples", "responses")
_EXAMPLE = '"samples": {"model-a": ["A", "B"]}'


@dataclass(frozen=True, slots=True)
class Malformed:
    """A line that cannot be scored. `message` names the file, the line, the cause and a remedy."""

    line: int
    message: str


@dataclass(frozen=True, slots=True)
class Entry:
    """A question and what each model said. Multiple-choice samples are in their classes."""

    position: int  # among the file's good rows
    question: Question
    opinions: list[Opinion]
    schema: str | None = None  # if the samples are objects
    claims: Sequence[Claim] = ()  # of the question's reply, if that is to be checked

    @property
    def has_parts(self) -> bool:
        """Whether its answer is pooled field by field, or claim by claim."""
        return bool(self.schema or self.claims)


@dataclass(frozen=True, slots=True)
class _Parts:
    """A row whose gold answer and samples are still as the file gives them."""

    id: str
    draft: Draft
    samples: Mapping[str, JsonValue]
    reply: JsonValue = None
    false_claims: JsonValue = None
    costs: JsonValue = None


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
        """Hash the file. The hash is empty for a pipe."""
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

    def _refuse_other_layouts(self, head: list[JsonLine]) -> None:
        """Refuse indented JSON, which would give an error for each line and never say why."""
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

    def _add_to_team(self, agents: Iterable[str]) -> None:
        for agent in agents:
            if agent not in self.team and len(self.team) < limits.SUBAGENTS:
                self.team.append(agent)

    def _survey(self, lines: Iterable[JsonLine]) -> AnswerKey:
        """Look ahead, for who is in the team and for how gold answers are given."""
        survey = AnswerSurvey(self.settings.answer_format)
        for line in lines:
            with suppress(DataError):  # reported when the row's turn comes
                parts = _split_row(line.value, self.settings)
                self._add_to_team(parts.samples)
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
            parts = _split_row(line.value, self.settings)
            new = [agent for agent in parts.samples if agent not in self.agents]
            if len(self.agents) + len(new) > limits.SUBAGENTS:
                raise LimitError(
                    f"with '{new[-1]}' the file has over {limits.SUBAGENTS} models: "
                    "give each model one name throughout"
                )
            entry = _with_costs(_read_row(parts, position, key, self.settings), parts.costs)
            ids.claim(parts.id, line.line)
        except InputError as error:
            return Malformed(line.line, f"{self.name}, line {line.line}: {error}")
        for remark in set(parts.draft.remarks) - self._remarked:
            self._remarked.add(remark)
            self.notes.append(f"{self.name}, first on line {line.line}: {remark}")
        self.agents += new
        self._add_to_team(new)
        return entry


def _split_row(value: JsonValue, settings: ScoreSettings) -> _Parts:
    """Check the shape of a row. The message of a `DataError` leaves out the place."""
    if not isinstance(value, dict):
        remedy = f'write {{"id": "q1", {_EXAMPLE}}} on each line'
        if isinstance(value, list):
            remedy += " (jq -c '.[]' splits a list)"
        raise DataError(f"the row is not an object: {remedy}")
    row = Row("", value, text_in_image=True)  # so that the question's text is optional
    parts = draft(row)
    if (id := row_id(row)) is None:
        raise DataError('the row has no id: add one, as in "id": "q1"')
    names = [name for wanted in _SAMPLES for name in value if plain_name(name) == wanted]
    if not names:
        raise DataError(f"the row has no samples: add {_EXAMPLE}")
    if len(names) > 1 and plain_name(names[0]) == plain_name(names[1]):
        raise DataError(f"two fields are named {plain_name(names[0])!r}: keep one")
    samples = value[names[0]]
    if not isinstance(samples, dict):
        raise DataError(f"the samples are not given by model: write {_EXAMPLE}")
    if len(samples) > limits.SUBAGENTS:
        raise LimitError(f"{len(samples):,} models are over the limit of {limits.SUBAGENTS}")
    if not all(name.strip() and len(name) <= limits.ID_CHARS for name in samples):
        raise DataError(f"a model's name is empty or over {limits.ID_CHARS} characters: rename it")
    named = {plain_name(name): each for name, each in reversed(value.items())}
    reviewed = review_draft(parts, settings.answer_format)
    return _Parts(
        id, reviewed, samples, named.get("reply"), named.get(FALSE_CLAIMS), named.get("cost")
    )


def _with_costs(entry: Entry, costs: JsonValue) -> Entry:
    """Give each opinion its price. A `cost` that is not by model is one more column of the row."""
    if not isinstance(costs, dict):
        return entry
    for agent, cost in costs.items():
        is_number = isinstance(cost, int | float) and not isinstance(cost, bool)
        if cost is not None and not (is_number and 0 <= cast(float, cost) < math.inf):
            raise DataError(f"the cost of '{agent}' is no price: give dollars, as in 0.002")
    priced = [each.model_copy(update={"cost": costs.get(each.agent)}) for each in entry.opinions]
    return replace(entry, opinions=priced)


def _read_row(parts: _Parts, position: int, key: AnswerKey, settings: ScoreSettings) -> Entry:
    """Read the gold answer and every sample. Raises `InputError` for what cannot be meant."""
    if settings.claims:
        return _read_reply_row(parts, position, key)
    given, schema = parts.draft, settings.output_schema
    if not given.choices and (isinstance(given.answer, dict) or holds_objects(parts.samples)):
        schema = schema or ANY_OBJECT
    if schema and given.choices:
        raise DataError("objects are pooled by field: leave out the choices")
    key = AnswerKey("object") if schema else key
    names = [fingerprint(str(image)) for image in given.images]
    question = key.question(parts.id, given, image_names=names)
    if schema:
        objects = [
            read_objects(agent, _check_count(agent, own)) for agent, own in parts.samples.items()
        ]
        return Entry(position, question, objects, schema)
    opinions = [
        read_opinion(
            agent, _samples(agent, value, question), question.choices, settings.numbered_from
        )
        for agent, value in parts.samples.items()
    ]
    if settings.extract and not question.choices:
        opinions = [_with_short_answers(opinion, question.text, settings) for opinion in opinions]
    return Entry(position, question, opinions)


def _read_reply_row(parts: _Parts, position: int, key: AnswerKey) -> Entry:
    reply, given = parts.reply, parts.draft
    if not isinstance(reply, str):
        raise DataError('the row has no reply to check: add one, as in "reply": "A cat sleeps."')
    if given.choices or any(isinstance(each, dict) for each in parts.samples.values()):
        raise DataError("a reply is checked against other replies: give texts, and no choices")
    claims = split_by_rule(checked_reply(reply))
    names = [fingerprint(str(image)) for image in given.images]
    question = key.question(parts.id, given, image_names=names)
    metadata = {name: each for name, each in question.metadata.items() if name != "reply"}
    question = question.model_copy(update={"reply": reply, "metadata": metadata})
    if parts.false_claims is not None:
        gold = gold_of_false_claims(parts.false_claims, reply, claims)
        question = question.model_copy(update={"answer": gold, "accepted": []})
    samples = {agent: _samples(agent, value, question) for agent, value in parts.samples.items()}
    opinions = [read_opinion(agent, own) for agent, own in samples.items()]
    return Entry(position, question, opinions, claims=claims)


def _check_count(agent: str, value: JsonValue) -> list[JsonValue]:
    values: list[JsonValue] = value if isinstance(value, list) else [value]
    if len(values) > limits.SAMPLES:
        raise LimitError(
            f"'{agent}' has {len(values):,} samples, over the limit of {limits.SAMPLES:,}"
        )
    return values


def _samples(agent: str, value: JsonValue, question: Question) -> Samples:
    if isinstance(value, dict):
        if len(value) > limits.SAMPLES:
            raise LimitError(f"'{agent}' gives over {limits.SAMPLES:,} probabilities: give fewer")
        return cast(Mapping[str, float], value)  # `read_opinion` checks the weights
    values = _check_count(agent, value)
    texts = [one if isinstance(one, str) else _as_reply(agent, one, question) for one in values]
    if max(map(len, filter(None, texts)), default=0) > limits.REPLY_CHARS:
        raise LimitError(
            f"a sample of '{agent}' is over {limits.REPLY_CHARS:,} characters: shorten it"
        )
    return texts


def _as_reply(agent: str, value: JsonValue, question: Question) -> str | None:
    """Write a number as a model would have. Tables with gaps turn 2 into 2.0."""
    if value is None:
        return None
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise DataError(f"a sample of '{agent}' is not text: give strings, or null for a failure")
    if isinstance(value, int) or value.is_integer():
        return str(int(value))
    if question.choices and str(value) not in question.choices and 0 < value < 1:
        raise DataError(
            f"'{agent}' has the sample {value}, which is no option: "
            'give probabilities by option, as in {"A": 0.7, "B": 0.3}'
        )
    return str(value)


def _with_short_answers(opinion: Opinion, question: str, settings: ScoreSettings) -> Opinion:
    texts = {sample.text for sample in opinion.samples if sample.status == "ok"}
    short = {text: read_short_answer(text, question, settings.judge.classes) for text in texts}
    samples = [short.get(sample.text, sample) for sample in opinion.samples]
    return opinion.model_copy(update={"samples": samples})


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
