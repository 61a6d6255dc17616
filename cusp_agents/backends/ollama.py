"""Models on an Ollama server, through its native API. `docs/backends.md` gives the reasons."""

import json
import os
import re
from collections.abc import Generator, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal
from urllib.parse import urlsplit

import httpx
import ollama
from pydantic import Field, JsonValue, ValidationError

from cusp_agents.backends.adaptation import FOUND_ROOM, Adaptation
from cusp_agents.backends.base import Request, Sampling
from cusp_agents.backends.messages import TOP_LOGPROBS, read_reply
from cusp_agents.backends.pacing import turns_at
from cusp_agents.backends.wire import (
    Clients,
    asked_wait,
    connection_errors,
    read_key,
    status_error,
    tls_context,
)
from cusp_agents.errors import (
    BackendError,
    ModelMissing,
    NoVision,
    ScenarioError,
    TransientError,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.scenario import ModelSpec
from cusp_agents.support.validation import Settings, validate

_FORMAT_HONOURED_FROM = (0, 31, 2)
_LEVELS = ("low", "medium", "high")
_IMAGE_SLOT = re.compile(r"\[(?=img)", re.IGNORECASE)
_REPEATS = "the reply repeats one token until the server stops it"
# Only a model that continues the opening, and does not answer it, goes on with a comma.
_TRIAL = Request(
    "Count from one to six in words, with commas between them.",
    reply_start="one, two, three",
    draws=(Sampling(temperature=0),),
    max_tokens=4,
)
_cached_tokens: ContextVar[int] = ContextVar("cusp_ollama_cached", default=0)  # of the last reply


class OllamaOptions(Settings):
    """The sampler's defaults are neutral, so that a Modelfile cannot narrow the samples."""

    num_ctx: int = Field(8192, ge=1)
    top_k: int = Field(0, ge=0)
    top_p: float = Field(1.0, gt=0, le=1)
    min_p: float = Field(0.0, ge=0, le=1)
    typical_p: float | None = Field(None, gt=0, le=1)  # 0.34 refuses any value of it
    repeat_penalty: float = Field(1.0, gt=0)
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    num_thread: int | None = Field(None, ge=1)
    num_gpu: int | None = Field(None, ge=0)
    think: bool | Literal["low", "medium", "high"] | None = None  # by default, the least
    keep_alive: str | float | None = None
    loaded_models: int = Field(3, ge=1)  # as OLLAMA_MAX_LOADED_MODELS
    prefill: bool = False  # begin replies for the model, if it continues them

    def for_the_model(self) -> dict[str, JsonValue]:
        """Those that go into a request's `options`."""
        ours = {"think", "keep_alive", "loaded_models", "prefill"}
        return self.model_dump(exclude=ours, exclude_none=True)


def server_url(given: str | None) -> str:
    """The address as Ollama's own tools read it, with a listening address made loopback."""
    address = (given or os.environ.get("OLLAMA_HOST", "")).strip()
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host = parts.hostname or "127.0.0.1"
        url = httpx.URL(
            scheme=parts.scheme or "http",
            host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host),
            port=parts.port or (None if parts.scheme else 11434),
            path=parts.path,
        )
    except (ValueError, httpx.InvalidURL) as error:
        raise ScenarioError(f"{given or 'OLLAMA_HOST'} is no address ({error})") from None
    return str(url).rstrip("/")


class _Rewrite(httpx.Auth):
    """Adds what the client cannot say: never to cut a prompt, and which key to send, if any."""

    requires_request_body = True

    def __init__(self, key_variable: str | None) -> None:
        self._key_variable = key_variable

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        replaced = ("authorization", "content-length")
        headers = {name: value for name, value in request.headers.items() if name not in replaced}
        if self._key_variable:
            headers["authorization"] = f"Bearer {read_key(self._key_variable)}"
        body = json.loads(request.content) if request.content else None
        if body and request.url.path.endswith("/api/chat"):
            body |= {"truncate": False, "shift": False}
        yield httpx.Request(
            request.method, request.url, headers=headers, json=body, extensions=request.extensions
        )


class OllamaBackend:
    """One request a draw, each with its own seed: Ollama has no `n`."""

    batch_size = 1
    concurrency = 2  # one is computed while the next travels; more would wait on the timer

    def __init__(self, spec: ModelSpec) -> None:
        if not spec.model:
            raise ScenarioError("the ollama backend needs a model: give its name")
        self._spec = spec
        self._options = validate(OllamaOptions, spec.options, f"options of '{spec.model}'")
        self.url = server_url(next(iter(spec.url), None))
        self._info: ModelInfo | None = None
        family = spec.quirks()
        self._model = Adaptation(spec.model, spec.family)
        least = family.least_reasoning if family.least_reasoning in _LEVELS else False
        self._think = least if self._options.think is None else self._options.think
        if self._think and self._model.room is None:
            self._model.room = FOUND_ROOM
        self._continues = family.prefill  # None until the trial
        self._clients = Clients(self._new_client, ollama.AsyncClient.close)

    def _new_client(self) -> ollama.AsyncClient:
        variable = self._spec.api_key_env
        # OLLAMA_API_KEY is for OLLAMA_HOST, not for any scenario's server.
        if not (variable or self._spec.url) and os.environ.get("OLLAMA_API_KEY"):
            variable = "OLLAMA_API_KEY"
        return ollama.AsyncClient(
            self.url,
            auth=_Rewrite(variable),
            timeout=self._spec.timeout,
            follow_redirects=False,
            verify=tls_context(),
            event_hooks={"response": [self._read_response]},
        )

    async def _read_response(self, response: httpx.Response) -> None:
        """Take what the client would drop: the wait that a server asks for, and cached tokens."""
        await response.aread()
        url, model = self.url, self._spec.model
        if response.status_code == 404:
            raise ModelMissing(
                f"the Ollama server at {url} has no model '{model}': run `ollama pull {model}`"
            )
        if not response.is_success:
            said = response.headers.get("location", response.text)
            raise status_error(url, response.status_code, said, asked_wait(response.headers))
        if response.url.path.endswith("/api/chat"):
            match response.json():
                case {"prompt_eval_cached_count": int(cached)}:
                    _cached_tokens.set(cached)
                case _:
                    _cached_tokens.set(0)

    @contextmanager
    def _client(self) -> Iterator[ollama.AsyncClient]:
        absent = (
            f"no Ollama server answers at {self.url}: start one with `ollama serve`, "
            "or set OLLAMA_HOST"
        )
        try:
            with connection_errors(self.url, absent), self._clients.lend() as client:
                yield client
        except (ValidationError, json.JSONDecodeError, TypeError) as error:
            said = error.errors()[0]["input"] if isinstance(error, ValidationError) else ""
            raise TransientError(f"{self.url} answered 200 with no reply in it {said}") from None

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Wait until the model can be loaded without pushing out one that is at work."""
        return turns_at(self.url).get().of(self._spec.model, self._options.loaded_models)

    async def describe(self) -> ModelInfo:
        model = self._spec.model
        with self._client() as client:
            abilities = (await client.show(model)).capabilities
            about = await client._client.get("/api/version")  # the client has no call for it
            version = str(about.json().get("version", ""))
        warnings = []
        if tuple(map(int, re.findall(r"\d+", version)[:3])) < _FORMAT_HONOURED_FROM:
            warnings.append(
                f"Ollama {version} ignores the JSON schema for some thinking models, whose "
                "replies are then unreadable: upgrade it to 0.31.2 or later"
            )
        if self._options.prefill and not await self._can_prefill():
            warnings.append(f"'{model}' does not continue a forced opening, so prefill is off")
        self._info = ModelInfo(
            backend="ollama",
            model=model,
            revision=await self._digest(),
            server_version=version,
            vision="vision" in abilities if abilities else None,
            warnings=warnings,
        )
        return self._info

    async def _digest(self) -> str | None:
        with self._client() as client:
            digests = {each.model: each.digest for each in (await client.list()).models}
        return digests.get(self._spec.model) or digests.get(f"{self._spec.model}:latest")

    async def draw(self, request: Request) -> list[Draw]:
        # The chat route lets a text-only model answer blind.
        if request.images and (self._info or await self.describe()).vision is False:
            raise NoVision(f"'{self._spec.model}' cannot see images: choose a vision model")
        wanted = self._options.prefill and request.reply_start and not request.schema
        start = request.reply_start if wanted and await self._can_prefill() else ""
        settings = partial(self._settings, request, start)
        draws = await self._model.draw(request, settings, partial(self._send, request, start))
        digest = await self._digest()  # a reply does not say, and a pull can come at any time
        return [draw.model_copy(update={"served": digest}) for draw in draws]

    async def _can_prefill(self) -> bool:
        if self._continues is None:
            start = _TRIAL.reply_start
            (draw,) = await self._send(_TRIAL, start, self._settings(_TRIAL, start))
            self._continues = draw.text.startswith(f"{start},")
        return self._continues

    def _settings(self, request: Request, start: str) -> dict[str, JsonValue]:
        sampling = request.draws[0]
        settings = self._options.for_the_model() | {
            "temperature": sampling.temperature,
            "seed": sampling.seed,
            "num_predict": self._model.limit(request),
        }
        if start and request.one_sentence:  # a small model would go on to invent the next turns
            settings["stop"] = ["\n"]
        return {name: value for name, value in settings.items() if name not in self._model.omitted}

    async def _send(self, request: Request, start: str, settings: dict[str, Any]) -> list[Draw]:
        sent = settings | {"think": self._think}
        try:
            with self._client() as client:
                reply = await client.chat(
                    self._spec.model,
                    _messages(request, start),
                    options=settings,  # as a dict, because `ollama.Options` drops min_p
                    think=self._think,
                    format=self._model.schema(request),
                    keep_alive=self._options.keep_alive,
                    logprobs=True if request.labels else None,
                    top_logprobs=TOP_LOGPROBS if request.labels else None,
                )
        except BackendError as error:
            if "token repeat limit" not in str(error):  # the server gives no code for it
                raise
            return [Draw(status="degenerate", error=_REPEATS, sent=sent)]
        return [self._read(reply, request, start, sent)]

    def _read(
        self, reply: ollama.ChatResponse, request: Request, start: str, sent: dict[str, Any]
    ) -> Draw:
        content = reply.message.content or ""
        fields: dict[str, Any] = {
            "input_tokens": reply.prompt_eval_count or 0,
            "cached_tokens": _cached_tokens.get(),
            "output_tokens": reply.eval_count or 0,
            "sent": sent,
        }
        if not reply.done:
            return Draw(status="degenerate", text=content, error=_REPEATS, **fields)
        return read_reply(
            request,
            start + content if content.strip() else "",
            [place.model_dump() for place in reply.logprobs or ()],
            cut_off=reply.done_reason == "length",
            reasoned=bool((reply.message.thinking or "").strip()),
            wrappers=self._model.wrappers,
            **fields,
        )

    async def aclose(self) -> None:
        await self._clients.aclose()


def _messages(request: Request, start: str) -> list[dict[str, Any]]:
    turns = {"system": request.system, "user": request.prompt, "assistant": start}
    images = [image.data for image in request.images]
    return [
        {
            "role": role,
            "content": _IMAGE_SLOT.sub("[ ", text),  # "[img-0]" would displace the images
            "images": images if role == "user" else None,
        }
        for role, text in turns.items()
        if text or role == "user"
    ]
