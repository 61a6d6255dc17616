"""Opinions from the plain values that users give: strings, lists of them, and distributions."""

import math
from collections.abc import Mapping, Sequence

from cusp_agents.choices import read_choice
from cusp_agents.errors import InputError
from cusp_agents.records import Opinion, Sample

Samples = str | Sequence[str | None] | Mapping[str, float]


def read_option(text: str, choices: Sequence[str]) -> Sample:
    """The sample of a reply that should name one of `choices`."""
    choice = read_choice(text, choices)
    if choice is None:
        return Sample(status="unreadable", text=text, error="it names no single option")
    return Sample(text=text, claim=choices[choice], class_index=choice)


def _sample(agent: str, text: object, choices: Sequence[str]) -> Sample:
    if text is None:
        return Sample(status="failed")
    if not isinstance(text, str):
        raise InputError(f"a sample of '{agent}' is a {type(text).__name__}: give strings or None")
    if not text.strip():
        return Sample(status="empty", text=text)
    return read_option(text, choices) if choices else Sample(text=text, claim=text)


def _distribution(agent: str, weights: Mapping[str, float], choices: Sequence[str]) -> list[float]:
    if not choices:
        raise InputError(f"'{agent}' gives a distribution, which needs choices: pass them")
    mass = [0.0] * len(choices)
    for name, weight in weights.items():
        choice = choices.index(name) if name in choices else read_choice(str(name), choices)
        if choice is None:
            raise InputError(f"'{agent}' gives a probability to '{name}', which is no option")
        if not isinstance(weight, int | float) or not 0 <= weight < math.inf:
            raise InputError(f"'{agent}' gives '{name}' the weight {weight!r}: use a number from 0")
        mass[choice] += weight
    total = sum(mass) or 1.0
    return [weight / total for weight in mass]


def read_opinion(agent: str, samples: Samples, choices: Sequence[str] = ()) -> Opinion:
    """One model's opinion. A string is one sample, and None is a failed draw."""
    if isinstance(samples, Mapping):
        return Opinion(agent=agent, distribution=_distribution(agent, samples, choices))
    texts = [samples] if isinstance(samples, str) else samples
    if not isinstance(texts, Sequence):
        raise InputError(f"the samples of '{agent}' are a {type(texts).__name__}: give a list")
    return Opinion(agent=agent, samples=[_sample(agent, text, choices) for text in texts])
