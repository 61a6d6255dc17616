"""Models named by one string, PROVIDER:NAME, such as "ollama:gemma3:4b"."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any, TypeVar

from cusp_agents.errors import ScenarioError

T = TypeVar("T")

PROVIDERS = ("anthropic", "embedded", "gemini", "ollama", "openai", "openrouter")
_KEY = "OPENAI_API_KEY"
_WRAPPED = ("bound", "runnable")


def table_of(name: str) -> dict[str, str]:
    """The table that "PROVIDER:NAME" stands for. The provider is any backend's name."""
    provider, _, model = name.partition(":")
    if not (provider and model):
        raise ScenarioError(
            f"write the model '{name[:80]}' as PROVIDER:NAME, as in ollama:gemma3:4b"
        )
    table = {"backend": provider, "model": model}
    if provider == "openai" and (url := os.environ.get("OPENAI_BASE_URL")):  # as its SDK does
        table |= {"url": url} | ({"api_key_env": _KEY} if os.environ.get(_KEY) else {})
    return table


def split_provider(values: Any) -> Any:
    """A model's table, from a string or from a table whose `model` names a provider."""
    if isinstance(values, str):
        return table_of(values)
    if isinstance(values, Mapping) and isinstance(model := values.get("model"), str):
        provider, colon, _ = model.partition(":")
        # A gateway or a LangChain factory may take such names itself.
        own = values.get("backend", provider) in (provider, "ollama", "embedded")
        if colon and own and provider in PROVIDERS:
            return {
                **values,
                **table_of(model),
                **{k: values[k] for k in ("url", "api_key_env") if values.get(k)},
            }
    return values


def name_of(given: object) -> str:
    """What a model, function or runnable calls itself."""
    if isinstance(given, Mapping):
        return str(given.get("model") or given.get("function"))
    if isinstance(given, str):
        return given.partition(":")[2] or given
    inner = given  # LangChain's retries and fallbacks go by the name of their chat model
    while wrapped := [v for k, v in getattr(inner, "__dict__", {}).items() if k in _WRAPPED]:
        inner = wrapped[0]
    given = inner if hasattr(inner, "_llm_type") else given
    names = (getattr(given, key, None) for key in ("model", "model_name", "__qualname__", "name"))
    return next((name for name in names if name and isinstance(name, str)), type(given).__name__)


def named(members: Iterable[T]) -> dict[str, T]:
    """`members` under names that a subagent can have, each made from its model's."""
    found: dict[str, T] = {}
    for member in members:
        own = name_of(getattr(member, "target", member)).rpartition("/")[2]
        stem = re.sub(r"[^\w-]+", "-", own).strip("-")[:56] or "model"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        found[next(name for name in names if name not in found)] = member
    return found
