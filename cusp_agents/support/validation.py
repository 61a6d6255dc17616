"""Strict settings objects, whose errors name the key and suggest the nearest right one."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from cusp_agents.errors import ScenarioError

Model = TypeVar("Model", bound=BaseModel)


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean '{close[0]}'?"
    return f"use one of: {', '.join(names)}" if names else "remove it"


class NotInIdentity:
    """Annotates a setting that changes no result, or whose file is compared by its content."""


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, Mapping):
            return values
        if callable(info.context):  # the migration of settings that were stored
            return info.context(cls, values)
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggest(str(key), cls.model_fields)}")
        return values


def describe(error: ValidationError) -> str:
    """One line for a pydantic error. The offending value is left out: it may be a secret."""
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def validate(model: type[Model], values: object, source: str) -> Model:
    """Build `model` from `values`, or raise a `ScenarioError` that starts with `source`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise ScenarioError(f"{source}: {describe(error)}") from None
