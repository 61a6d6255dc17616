"""The tables of a scenario that name a model: how to reach it, and the settings of its role.

A string PROVIDER:NAME, such as "ollama:gemma3:4b", stands for a whole table.
"""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Annotated, Any, Final, Literal, Self, TypeVar

from pydantic import (
    Field,
    JsonValue,
    SerializationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from cusp_agents import limits
from cusp_agents.errors import ScenarioError
from cusp_agents.records import ClassRule, Comparing
from cusp_agents.replies.families import Family, family_of
from cusp_agents.support.secrecy import remember_options, remember_url
from cusp_agents.support.validation import NotInIdentity, Settings

View = Literal["whole", "centre", "padded", "grey"]
Profile = Literal["capable", "small"]
Share = Annotated[float, Field(ge=0, le=1)]
Temperature = Annotated[float, Field(ge=0, le=5)]
Tokens = Annotated[int, Field(ge=1, le=limits.REPLY_TOKENS)]

_API_VERSION = re.compile(r"\?api-version=[\w.-]+$")  # Azure's
_SECRET_KEY = re.compile(r"(api_?key|password|secret|authorization|(^|_)token)$", re.IGNORECASE)

T = TypeVar("T")

PROVIDERS = ("anthropic", "azure", "embedded", "gemini", "ollama", "openai", "openrouter")
EMBEDDED_PRECISION: Final = "native"  # the default of chat models in this process
_KEY = "OPENAI_API_KEY"
_WRAPPED = ("bound", "runnable")


def table_of(name: str) -> dict[str, str]:
    """Return the table that "PROVIDER:NAME" stands for. The provider is a backend's name."""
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
    """Make a model's table from a string or from a table whose `model` names a provider."""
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
    """Return what a model, function or runnable calls itself."""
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
    """Give each of `members` a name that a subagent can have, made from its model's."""
    found: dict[str, T] = {}
    for member in members:
        own = name_of(getattr(member, "target", member)).rpartition("/")[2]
        stem = re.sub(r"[^\w-]+", "-", own).strip("-")[:56] or "model"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        found[next(name for name in names if name not in found)] = member
    return found


def _secret_keys(value: JsonValue) -> list[str]:
    if not isinstance(value, dict):
        return []
    nested = [key for inner in value.values() for key in _secret_keys(inner)]
    return [key for key in value if _SECRET_KEY.search(key.replace("-", "_"))] + nested


def _is_none(value: object) -> bool:
    return value is None


class ModelSpec(Settings):
    """A model and how to reach it. Roles with equal specs share one backend."""

    backend: str = "ollama"
    model: str = ""
    url: Annotated[
        list[str], NotInIdentity
    ] = []  # several endpoints share the load and cover for each other
    api_key_env: Annotated[str | None, NotInIdentity] = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    timeout: Annotated[float, NotInIdentity] = Field(300, gt=0)
    retries: Annotated[int, NotInIdentity] = Field(4, ge=0, le=100)
    concurrency: Annotated[int | None, NotInIdentity] = Field(
        None, ge=1, le=4096
    )  # requests in flight, per endpoint
    input_price: Annotated[float | None, NotInIdentity] = Field(None, ge=0)  # per million tokens
    cached_price: Annotated[float | None, NotInIdentity] = Field(None, ge=0, exclude_if=_is_none)
    output_price: Annotated[float | None, NotInIdentity] = Field(None, ge=0)
    options: dict[str, JsonValue] = {}  # the backend's own, which it validates
    family: Family | None = None  # on top of what the tables of families say about the model

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, values: object) -> object:
        return split_provider(values)

    @field_validator("url", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _refuse_secrets(self) -> Self:
        """Refuse a secret, since a scenario is stored in every run."""
        remedy = "put the key in an environment variable and name that in api_key_env"
        if any("@" in url or "?" in _API_VERSION.sub("", url) for url in self.url):
            raise ValueError(
                f"a url may hold no credentials and no query but api-version: {remedy}"
            )
        if keys := _secret_keys(self.options):
            raise ValueError(f"the option '{keys[0]}' looks like a secret: {remedy}")
        remember_options(self.options)
        for url in self.url:
            remember_url(url)
        return self

    @property
    def default_options(self) -> dict[str, JsonValue]:
        """The options whose defaults shape replies, and so are stored with a run or a gate."""
        is_chat_model = getattr(self, "kind", "llm") == "llm"
        is_embedded = self.backend == "embedded" and is_chat_model
        if self.backend == "anthropic":
            return {"think": False}
        return {"precision": EMBEDDED_PRECISION} if is_embedded else {}

    @field_serializer("options")
    def _with_defaults(
        self, options: dict[str, JsonValue], info: SerializationInfo
    ) -> dict[str, JsonValue]:
        return options if info.exclude_unset else self.default_options | options

    def quirks(self) -> Family:
        """Return all that is known about the model's family."""
        return family_of(self.model, self.family)

    def connection(self) -> "ModelSpec":
        """Return this spec without the settings of the role that it is part of."""
        return ModelSpec(**{name: getattr(self, name) for name in ModelSpec.model_fields})


class RoleSpec(ModelSpec):
    """A model that gives one reply at a time."""

    model: str = Field(min_length=1)
    temperature: Temperature = 0.1
    max_tokens: Tokens = 1024
    profile: Profile | None = None  # of the prompts; by default the scenario's


class OrchestratorSpec(RoleSpec):
    """The text-only model that writes the instructions and the answers."""

    answers: Literal["text", "exact"] = "text"  # "exact" takes the likeliest option letter


class SubagentSpec(ModelSpec):
    """A model, or with `function` any Python object, that gives evidence about the image."""

    function: str | None = None
    deterministic: bool = False
    view: View = "whole"
    crop: Annotated[list[Share], Field(min_length=4, max_length=4)] | None = None
    without: list[Literal["picture", "hint"]] = []
    reads: list[Literal["ocr", "caption"]] = []  # told to it as text
    contrast: Share = 0.0  # how much of its opinion with no picture is divided out
    form: Literal["json", "text"] = "json"
    max_tokens: Tokens = 1024
    profile: Profile | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.model) == bool(self.function):
            raise ValueError("give either model or function")
        if self.crop and not (self.crop[0] < self.crop[2] and self.crop[1] < self.crop[3]):
            raise ValueError("give crop as left, top, right and bottom, as in [0, 0, 0.5, 1]")
        return self


class JudgeSpec(ModelSpec):
    """What decides whether two statements mean the same, where rules cannot tell."""

    kind: str = "exact"  # or llm, nli or a plug-in's name; left out, it is chosen for the team
    member: str | None = None  # the subagent whose model is the llm judge
    temperature: Temperature = 0.1
    max_tokens: Tokens = 32
    profile: Profile | None = None
    threshold: float | None = Field(None, gt=0, lt=1)  # of an NLI model's entailment probability
    compare: Comparing = "together"
    classes: ClassRule = "values"  # "literal" is the paper's rule
    grades: bool = False  # grade the free-form answers that rules cannot settle
    prefilter: float | None = Field(None, ge=-1, le=1)  # less similar pairs skip the judge
    prefilter_model: str = "sentence-transformers/all-MiniLM-L6-v2"

    @property
    def groups_at_once(self) -> bool:
        """Whether an llm judge is shown all of a round's answers together, and not in pairs."""
        return self.compare == "together" and self.classes == "values" and self.prefilter is None

    @model_validator(mode="after")
    def _can_grade(self) -> Self:
        if self.grades and self.kind == "exact" and "kind" in self.model_fields_set:
            raise ValueError('the exact judge cannot grade: set its kind to "nli" or "llm"')
        return self
