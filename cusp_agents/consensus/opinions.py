"""Opinions from the plain values that users give: strings, lists of them, and distributions."""

import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_json

from cusp_agents.backends.messages import content_text
from cusp_agents.errors import InputError
from cusp_agents.parts.objects import read_object
from cusp_agents.records import ClassRule, Opinion, Sample
from cusp_agents.replies import read_choice
from cusp_agents.replies.reasoning import first_exchange, spoken
from cusp_agents.replies.refusals import abstains, is_refusal, refused
from cusp_agents.replies.short_answers import read_answer, short_answer
from cusp_agents.support.text import encodable, one_line

Samples = str | Sequence[str | None] | Mapping[str, float]
First = Literal[0, 1] | None  # the first option's number; None where options are lettered

_SPEAKERS = ("ai", "assistant")
_HEAVIEST = sys.float_info.max / 2**32  # so that a sum of weights stays finite


def read_option(text: str, choices: Sequence[str], numbered_from: First = None) -> Sample:
    """Read a reply that should name one of `choices`. Equal options are one class."""
    choice = read_choice(text, choices, numbered_from=numbered_from)
    is_option = choice is not None and (abstains(choices[choice]) or text.strip() in choices)
    if not is_option and is_refusal(text):
        return refused(text)
    if choice is None:
        return Sample(status="unreadable", text=text, error="it names no single option")
    return Sample(text=text, claim=choices[choice], class_index=choices.index(choices[choice]))


def read_short_answer(text: str, question: str = "", rule: ClassRule = "values") -> Sample:
    """Read a free-form reply to `question`. The literal rule reads markers alone."""
    if is_refusal(text):
        return refused(text)
    claim = short_answer(text, question) if rule == "values" else read_answer(text)
    if claim is None:
        return Sample(status="unreadable", text=text, error="it holds no answer")
    return Sample(text=text, claim=claim)


def _read_statement(text: str) -> Sample:
    if not (claim := first_exchange(spoken(text))):
        return Sample(status="empty", text=text, error="the reply is all reasoning")
    if is_refusal(claim):
        return refused(text)
    return Sample(text=text, claim=text if claim == text.strip() else claim)


# Samples repeat, and a record is immutable, so equal replies share one.
_read_option = lru_cache(maxsize=64)(read_option)
_statement = lru_cache(maxsize=64)(_read_statement)


def unwrap(sample: Any) -> Any:
    """Unwrap a LangChain message into its text, and numpy values into Python's own."""
    if type(sample) is str:  # by far the commonest, and the tests below are slow
        return sample
    if isinstance(sample, np.ndarray | np.generic):
        return sample.tolist()
    fields = sample if isinstance(sample, Mapping) else getattr(sample, "__dict__", {})
    is_message = "content" in fields and isinstance(fields.get("type") or fields.get("role"), str)
    return content_text(fields["content"]) if is_message else sample


def _sample(agent: str, text: object, choices: tuple[str, ...], first: First) -> Sample:
    text = unwrap(text)
    if text is None:
        return Sample(status="failed")
    if not isinstance(text, str):
        raise InputError(f"a sample of '{agent}' is a {type(text).__name__}: give strings or None")
    if not text.strip():
        return Sample(status="empty", text=text)
    return _read_option(text, choices, first) if choices else _statement(text)


def holds_objects(samples: Mapping[str, Any]) -> bool:
    """Say whether any model gave objects. A lone one of numbers alone is a distribution."""

    def is_object(given: Any) -> bool:
        if isinstance(given, list | tuple):
            return any(isinstance(unwrap(each), Mapping | BaseModel) for each in given)
        if isinstance(given := unwrap(given), Mapping):
            return not all(isinstance(each, Real) for each in given.values())
        return isinstance(given, BaseModel)

    return any(map(is_object, samples.values()))


def _object(agent: str, given: object) -> Sample:
    is_message = isinstance(given, Mapping) and given.get("role", given.get("type")) in _SPEAKERS
    given = unwrap(given) if is_message or hasattr(given, "response_metadata") else given
    if isinstance(given, Mapping | BaseModel):
        try:
            given = encodable(to_json(given, by_alias=True, fallback=unwrap).decode())
        except ValueError as error:
            return Sample(status="unreadable", error=one_line(str(error))[:200])
    if not isinstance(given, str | None):
        kind = type(given).__name__
        raise InputError(f"a sample of '{agent}' is a {kind}: give objects, their JSON or None")
    return read_object(given) if given and given.strip() else _sample(agent, given, (), None)


def read_objects(agent: str, samples: object) -> Opinion:
    """Read one model's sampled objects: mappings, pydantic models, or replies with JSON."""
    several = samples if isinstance(samples, list | tuple) else [samples]
    return Opinion(agent=agent, samples=[_object(agent, each) for each in several])


@lru_cache(maxsize=32)
def _places(choices: tuple[str, ...]) -> dict[str, int]:
    """Each option's index. Options of one text share the first."""
    return {text: index for index, text in reversed([*enumerate(choices)])}


def _distribution(
    agent: str, weights: Mapping[str, float], choices: Sequence[str], first: First
) -> list[float]:
    if not choices:
        raise InputError(f"'{agent}' gives a distribution, which needs choices: pass them")
    mass, places = [0.0] * len(choices), _places(tuple(choices))
    by_text = all(name in places for name in weights)  # "B" may be a letter or an option's text
    for name, given in weights.items():
        read = None if by_text else read_choice(str(name), choices, numbered_from=first)
        choice = places.get(name if read is None else choices[read])
        if choice is None:
            raise InputError(f"'{agent}' gives a probability to '{name}', which is no option")
        weight = unwrap(given)
        if not isinstance(weight, int | float) or not 0 <= weight < _HEAVIEST:
            raise InputError(f"'{agent}' gives '{name}' the weight {weight!r}: use a number from 0")
        mass[choice] += weight
    total = sum(mass) or 1.0
    return [weight / total for weight in mass]


def read_opinion(
    agent: str, samples: Samples, choices: Sequence[str] = (), numbered_from: First = None
) -> Opinion:
    """Read one model's opinion. A string or a message is one sample, and None a failed draw."""
    samples = unwrap(samples)
    if isinstance(samples, Mapping):
        distribution = _distribution(agent, samples, choices, numbered_from)
        return Opinion(agent=agent, distribution=distribution)
    texts = [samples] if isinstance(samples, str) else samples
    if not isinstance(texts, Sequence):
        raise InputError(f"the samples of '{agent}' are a {type(texts).__name__}: give a list")
    options = tuple(choices)
    read = [_sample(agent, text, options, numbered_from) for text in texts]
    return Opinion(agent=agent, samples=read)
