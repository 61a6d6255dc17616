"""How model families differ, as data: `families.toml`, and what a scenario adds to it."""

import tomllib
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

from pydantic import Field

from cusp_agents.support.validation import Settings

Mark = Annotated[str, Field(min_length=2, max_length=100)]
Wrapper = tuple[Mark, Mark]
Refusable = Literal["temperature", "top_p", "seed", "response_format", "logprobs"]


class Family(Settings):
    """What is known about some models. None leaves a question to the other entries that match.

    Attributes:
        match: Patterns such as "gpt-5*" for a model's name. By default, the entry's own name
            anywhere in it.
        wrappers: The marks that open and close reasoning.
        token_field: What an OpenAI-compatible server calls the token limit.
        refuses: Settings that are left out of every request.
        ignores: Settings that have no effect though no error says so. They are left out too.
        least_reasoning: The lowest reasoning effort that the models accept.
        reasoning_room: Tokens added to every limit, as reasoning counts against it.
        prefill: Whether the models continue a forced opening.
        cache_breakpoints: Whether they take OpenAI's marks at the end of what is to be cached.
    """

    match: tuple[str, ...] = ()
    wrappers: tuple[Wrapper, ...] = ()
    token_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    refuses: tuple[Refusable, ...] | None = None
    ignores: tuple[Refusable, ...] | None = None
    least_reasoning: Literal["none", "minimal", "low", "medium", "high"] | None = None
    reasoning_room: int | None = Field(None, ge=0, le=131_072)
    prefill: bool | None = None
    cache_breakpoints: bool | None = Field(None, exclude_if=lambda known: known is None)


@cache
def shipped_families() -> Mapping[str, Family]:
    """Load the entries that come with the package."""
    table = tomllib.loads((files(__package__) / "families.toml").read_text(encoding="utf-8"))
    return {name: Family.model_validate(entry) for name, entry in table.items()}


def matching(model: str, families: Mapping[str, Family]) -> list[Family]:
    """Find the entries for `model`, whose name counts with and without its owner, in any case."""
    names = {model.lower(), model.lower().rpartition("/")[2]}
    return [
        family
        for title, family in families.items()
        if any(fnmatchcase(n, p.lower()) for n in names for p in family.match or [f"*{title}*"])
    ]


def merged(entries: Iterable[Family]) -> Family:
    """Join all the entries' wrappers, and take of each other key the last value given."""
    values: dict[str, Any] = {"wrappers": ()}
    for entry in entries:
        wrappers = values["wrappers"] + entry.wrappers
        values |= entry.model_dump(exclude_none=True, exclude={"match"}) | {"wrappers": wrappers}
    return Family(**values)


def family_of(model: str, own: Family | None = None) -> Family:
    """Look up what the shipped table says about `model`, with `own` on top."""
    return merged([*matching(model, shipped_families()), own or Family()])
