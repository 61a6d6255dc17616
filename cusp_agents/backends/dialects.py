"""What each kind of OpenAI-compatible server must be sent to sample as the method says."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode, urlsplit

from pydantic import Field, JsonValue

from cusp_agents.backends.adaptation import Adaptation
from cusp_agents.backends.base import PerLoop, Request
from cusp_agents.backends.wire import Wire
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    RateLimited,
    RequestRejected,
    TransientError,
    Unreachable,
)
from cusp_agents.replies.families import Refusable
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.validation import Settings

Server = Literal[
    "openai",
    "azure",
    "anthropic",
    "gemini",
    "openrouter",
    "vllm",
    "sglang",
    "llama-server",
    "other",
]


class Service(NamedTuple):
    """A hosted API, and the variable that usually holds its key."""

    server: Server
    url: str
    key_variable: str


SERVICES = {
    service.server: service
    for service in (
        Service("openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        Service("azure", "", "AZURE_OPENAI_API_KEY"),  # each account has its own address
        Service("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        Service(
            "gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"
        ),
        Service("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    )
}
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
BY_OWNER: dict[str, Server] = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama-server"}
MOST_CHOICES = 128
_CACHED_CHARS = 1024  # a shorter text cannot have the 1,024 tokens from which prompts are cached

# Left unsaid, these come from the model's own files or the server's flags, and narrow the samples.
_NEUTRAL: dict[Server, dict[str, JsonValue]] = {
    "vllm": {"top_k": -1, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0},
    "sglang": {"top_k": -1, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0},
    "llama-server": {"top_k": 0, "top_p": 1.0, "min_p": 0.0, "repeat_penalty": 1.0},
}


def service_at(url: str) -> Server | None:
    """Say which hosted service an address belongs to, if any."""
    host = urlsplit(url).hostname or ""
    if host.endswith(_AZURE_HOSTS):
        return "azure"
    return next((s.server for s in SERVICES.values() if urlsplit(s.url).hostname == host), None)


class OpenAIOptions(Settings):
    """The options of the openai backend."""

    server: Server | Literal["auto"] = "auto"
    n: int | None = Field(None, ge=1, le=MOST_CHOICES)  # the most choices in one request
    omit: list[Refusable] = []  # what the model refuses
    providers: list[str] = []  # on OpenRouter, the only ones to use
    prefill: bool = False  # begin replies for the model, on vLLM
    service_tier: Literal["flex", "priority"] | None = None
    extra_body: dict[str, JsonValue] = {}


def _cache_key(request: Request) -> str:
    """Name the requests that begin alike, so that they are sent to one machine."""
    return fingerprint([image.sha256 for image in request.images] or request.prompt)


def settings_for(
    request: Request,
    server: Server,
    options: OpenAIOptions,
    model: Adaptation,
    found: int,
) -> dict[str, JsonValue]:
    """The body for the leading draws of `request` that share a temperature, less its messages.

    `found` is the `n` that the server takes, for options that set none.
    """
    first = request.draws[0]
    alike = (i for i, draw in enumerate(request.draws) if draw.temperature != first.temperature)
    most = options.n or (found if first.temperature else 1)  # vLLM refuses `n` at temperature 0
    count = min(next(alike, len(request.draws)), most)
    usual = "max_completion_tokens" if server in ("openai", "azure") else "max_tokens"
    length = usual if server == "openrouter" else model.token_field or usual  # it translates
    body: dict[str, Any] = {
        **model.settings(request),
        length: model.limit(request),
        **_NEUTRAL.get(server, {}),
    }
    if count > 1:
        body["n"] = count
    if schema := model.schema(request):
        named = {"name": "reply", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    if options.prefill and server == "vllm" and request.reply_start and not request.schema:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if options.service_tier:
        body["service_tier"] = options.service_tier
    if model.marks_cache and server not in BY_OWNER.values():
        body["prompt_cache_options"] = {"mode": "explicit"}  # or a prompt sent once is written too
    is_long = request.images or len(request.prompt) > _CACHED_CHARS
    if (server == "openai" or "prompt_cache_options" in body) and is_long:
        body["prompt_cache_key"] = _cache_key(request)
    if server == "openrouter":
        body |= {"transforms": [], "provider": {"require_parameters": True}}
        if options.providers:
            body["provider"] |= {"order": options.providers, "allow_fallbacks": False}
    return {k: v for k, v in body.items() if k not in model.omitted} | options.extra_body


# Each token is one of 20 at random, so two choices are equal only if they have one seed.
_TRIAL = {
    "messages": [{"role": "user", "content": "Name a word."}],
    **{"n": 2, "seed": 1, "max_tokens": 6},
    **{"temperature": 100, "top_k": 20, "top_p": 1, "min_p": 0},
}


class Batching:
    """`size` is the option `n`, or without one what the server at `url` is found to take."""

    def __init__(self, wire: Wire, url: str, model: str, n: int | None) -> None:
        self._wire = wire
        self._model = model
        self._props = f"{_to_root(url)}/props?{urlencode({'model': model})}"
        self._known = self._tried = n is not None
        self._asking = PerLoop(asyncio.Lock)
        self.size = n or 1

    async def prepare(self, server: Server, request: Request) -> None:
        """Find out what `request` needs to know of `size`."""
        if server == "vllm" and not self._known:
            self.size, self._known = MOST_CHOICES, True
        if server != "llama-server":
            return
        async with self._asking.get():
            if not self._known:
                await self._count_slots()
            if not self._tried and min(self.size, len(request.draws)) > 1:
                self.size = self.size if await self._choices_differ() else 1
                self._tried = True

    async def _count_slots(self) -> None:
        try:
            props = await self._wire.call(self._props)
        except BackendError as error:  # a proxy may hide it; a server that is loading gives 503
            self._known = not isinstance(error, TransientError)
            return
        slots = props.get("total_slots") if isinstance(props, dict) else None
        self.size = min(max(slots, 1), MOST_CHOICES) if isinstance(slots, int) else 1
        self._known = True

    async def _choices_differ(self) -> bool:
        """Older builds refuse `n`, or give its choices one seed, which would read as certainty."""
        try:
            reply = await self._wire.call("/chat/completions", {"model": self._model, **_TRIAL})
        except (Unreachable, RateLimited):
            raise
        except BackendError:
            return False
        match reply:
            case {"choices": [{"message": first}, {"message": second}]}:
                return bool(first != second)
        return False


class LetterTokens:
    """The ids of the option letters' tokens, for which alone vLLM can give probabilities."""

    def __init__(self, wire: Wire, url: str, model: str) -> None:
        self._wire = wire
        self._model = model
        self._path = f"{_to_root(url)}/tokenize"
        self._ids: dict[str, list[int]] = {}

    async def of(self, labels: Sequence[str]) -> list[int]:
        """Give the ids of each label, bare and after a space; none unless all have one."""
        for label in labels:
            if label not in self._ids:
                self._ids[label] = [*await self._single(label), *await self._single(f" {label}")]
            if not self._ids[label]:
                return []
        return sorted({token for label in labels for token in self._ids[label]})

    async def _single(self, text: str) -> list[int]:
        body = {"model": self._model, "prompt": text, "add_special_tokens": False}
        with suppress(RequestRejected, BackendUnavailable):  # a proxy may hide the route
            match await self._wire.call(self._path, body):
                case {"tokens": [int(token)]}:
                    return [token]
        return []


def _to_root(url: str) -> str:
    return "/.." if url.endswith("/v1") else ""
