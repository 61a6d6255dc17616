"""One line of a samples file, checked and read into a question and its opinions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.consensus.opinions import (
    Samples,
    holds_objects,
    read_objects,
    read_opinion,
    read_short_answer,
)
from cusp_agents.datasets.answers import AnswerKey
from cusp_agents.datasets.base import Draft, Row
from cusp_agents.datasets.fields import draft, plain_name, row_id
from cusp_agents.errors import DataError, LimitError
from cusp_agents.parts.schemas import ANY_OBJECT
from cusp_agents.records import Opinion, Question
from cusp_agents.scenario import ScoreSettings
from cusp_agents.support.seeds import fingerprint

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


@dataclass(frozen=True, slots=True)
class Parts:
    """A row whose gold answer and samples are still as the file gives them."""

    id: str
    draft: Draft
    samples: Mapping[str, JsonValue]


def split_row(value: JsonValue) -> Parts:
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
    return Parts(id, parts, samples)


def read_row(parts: Parts, position: int, key: AnswerKey, settings: ScoreSettings) -> Entry:
    """Read the gold answer and every sample. Raises `InputError` for what cannot be meant."""
    given, schema = parts.draft, settings.output_schema
    if not given.choices and (isinstance(given.answer, dict) or holds_objects(parts.samples)):
        schema = schema or ANY_OBJECT
    if schema and (given.choices or settings.fit):
        raise DataError("objects are pooled by field: leave out the choices and the fit")
    key = AnswerKey("object") if schema else key
    names = [fingerprint(str(image)) for image in given.images]
    question = key.question(parts.id, given, image_names=names)
    if schema:
        objects = [
            read_objects(agent, _within_limit(agent, own)) for agent, own in parts.samples.items()
        ]
        return Entry(position, question, objects, schema)
    opinions = [
        read_opinion(
            agent, _samples(agent, value, question), question.choices, settings.numbered_from
        )
        for agent, value in parts.samples.items()
    ]
    if settings.extract and not question.choices:
        opinions = [_shortened(opinion, question.text, settings) for opinion in opinions]
    return Entry(position, question, opinions)


def _within_limit(agent: str, value: JsonValue) -> list[JsonValue]:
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
    values = _within_limit(agent, value)
    texts = [one if isinstance(one, str) else _as_reply(agent, one, question) for one in values]
    if any(text and len(text) > limits.REPLY_CHARS for text in texts):
        raise LimitError(
            f"a sample of '{agent}' is over {limits.REPLY_CHARS:,} characters: shorten it"
        )
    return texts


def _as_reply(agent: str, value: JsonValue, question: Question) -> str | None:
    """A number as a model would have written it. Tables with gaps turn 2 into 2.0."""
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


def _shortened(opinion: Opinion, question: str, settings: ScoreSettings) -> Opinion:
    texts = {sample.text for sample in opinion.samples if sample.status == "ok"}
    short = {text: read_short_answer(text, question, settings.judge.classes) for text in texts}
    samples = [short.get(sample.text, sample) for sample in opinion.samples]
    return opinion.model_copy(update={"samples": samples})
