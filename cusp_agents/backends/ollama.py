"""Models on an Ollama server, through its native API. `docs/backends.md` gives the reasons."""

import json
import os
import re
from collections.abc import Generator, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, Literal

import httpx
import ollama
from ollama._client import _parse_host
from pydantic import Field, JsonValue

from cusp_agents.backends.base import Request
from cusp_agents.backends.loops import Clients
from cusp_agents.backends.messages import LABEL_TOKENS, TOP_LOGPROBS, label_draw, reply_draw
from cusp_agents.backends.secrets import read_key
from cusp_agents.backends.statuses import asked_wait, status_error, tls_context
from cusp_agents.backends.turns import turns_at
from cusp_agents.errors import (
    BackendError,
    ModelMissing,
    NoVision,
    ScenarioError,
    TransientError,
    Unreachable,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.scenario.specs import ModelSpec
from cusp_agents.support.validation import Settings, validate

_FORMAT_HONOURED_FROM = (0, 31, 2)
_IMAGE_SLOT = re.compile(r"\[(?=img)", re.IGNORECASE)
_REPEATS = "the reply repeats one token until the server stops it"


class OllamaOptions(Settings):
    """The sampler's defaults are neutral, so that a Modelfile cannot narrow the samples."""

    num_ctx: int = Field(8192, ge=1)
    top_k: int = Field(0, ge=0)
    top_p: float = Field(1.0, gt=0, le=1)
    min_p: float = Field(0.0, ge=0, le=1)
    typical_p: float = Field(1.0, gt=0, le=1)
    repeat_penalty: float = Field(1.0, gt=0)
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    num_thread: int | None = Field(None, ge=1)
    num_gpu: int | None = Field(None, ge=0)
    think: bool | Literal["low", "medium", "high"] = False
    keep_alive: str | float | None = None
    loaded_models: int = Field(3, ge=1)  # as OLLAMA_MAX_LOADED_MODELS
    prefill: bool = False  # the model's template continues a last message from the assistant

    def for_the_model(self) -> dict[str, JsonValue]:
        """Those that go into a request's `options`."""
        ours = {"think", "keep_alive", "loaded_models", "prefill"}
        return self.model_dump(exclude=ours, exclude_none=True)


class _Rewrite(httpx.Auth):
    """Adds what the client has no argument for. Unlike a transport, this keeps proxies working."""

    requires_request_body = True

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        headers, content = request.headers.copy(), request.content
        if self._spec.api_key_env:
            headers["authorization"] = f"Bearer {read_key(self._spec.api_key_env)}"
        elif self._spec.url:  # OLLAMA_API_KEY is for OLLAMA_HOST, not for any scenario's server
            headers.pop("authorization", None)
        if request.url.path.endswith("/api/chat"):
            content = json.dumps(json.loads(content) | {"truncate": False, "shift": False}).encode()
            del headers["content-length"]
        yield httpx.Request(
            request.method,
            request.url,
            headers=headers,
            content=content,
            extensions=request.extensions,
        )


def server_url(given: str | None) -> str:
    """The address as Ollama's own tools read it, with a listening address made loopback."""
    try:
        url = httpx.URL(_parse_host(given or os.environ.get("OLLAMA_HOST")))
    except (ValueError, httpx.InvalidURL) as error:
        raise ScenarioError(f"{given or 'OLLAMA_HOST'} is no address ({error})") from None
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(url.host, url.host)
    return str(url.copy_with(host=host, userinfo=b"")).rstrip("/")


class OllamaBackend:
    """One request a draw, each with its own seed: Ollama has no `n`."""

    batch_size = 1
    concurrency = 2  # one is computed while the next travels; more would wait on the timer

    def __init__(self, spec: ModelSpec) -> None:
        if not spec.model:
            raise ScenarioError("the ollama backend needs a model: give its name")
        self._spec = spec
        self._options = validate(OllamaOptions, spec.options, f"options of '{spec.model}'")
        self._url = server_url(next(iter(spec.url), None))
        self._info: ModelInfo | None = None
        self._clients = Clients(self._client, lambda client: client._client.aclose())

    def _client(self) -> ollama.AsyncClient:
        async def pass_on_waits(response: httpx.Response) -> None:
            if response.is_error and (wait := asked_wait(response.headers)) is not None:
                await response.aread()
                raise status_error(self._url, response.status_code, response.text, wait)

        return ollama.AsyncClient(
            self._url,
            timeout=self._spec.timeout,
            follow_redirects=False,
            auth=_Rewrite(self._spec),
            verify=tls_context(),
            event_hooks={"response": [pass_on_waits]},
        )

    @contextmanager
    def _calling(self) -> Iterator[ollama.AsyncClient]:
        url, model = self._url, self._spec.model
        try:
            with self._clients.lend() as client:
                yield client
        except (ConnectionError, httpx.ConnectError, httpx.ConnectTimeout):
            raise Unreachable(
                f"no Ollama server answers at {url}: start one with `ollama serve`, "
                "or set OLLAMA_HOST"
            ) from None
        except httpx.TimeoutException:
            raise TimeoutError from None
        except httpx.HTTPError as error:
            raise TransientError(f"the connection to {url} broke ({error!r})") from None
        except ollama.ResponseError as error:
            if error.status_code != 404:
                raise status_error(url, error.status_code, str(error.error)) from None
            raise ModelMissing(
                f"the Ollama server at {url} has no model '{model}': run `ollama pull {model}`"
            ) from None
        except (ValueError, TypeError):  # not JSON, or an error body in a 200
            raise TransientError(f"{url} answered 200 with no reply in it") from None

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Wait until the model can be loaded without pushing out one that is at work."""
        return turns_at(self._url).get().of(self._spec.model, self._options.loaded_models)

    async def describe(self) -> ModelInfo:
        model = self._spec.model
        with self._calling() as client:
            shown = await client.show(model)
            listed = (await client.list()).models
            version = str((await client._client.get("/api/version")).json().get("version", ""))
        warnings = []
        if tuple(map(int, re.findall(r"\d+", version)[:3])) < _FORMAT_HONOURED_FROM:
            warnings.append(
                f"Ollama {version} ignores the JSON schema for some thinking models, whose "
                "replies are then unreadable: upgrade it to 0.31.2 or later"
            )
        self._info = ModelInfo(
            backend="ollama",
            model=model,
            revision=next(
                (m.digest for m in listed if m.model in (model, f"{model}:latest")), None
            ),
            server_version=version,
            vision="vision" in shown.capabilities if shown.capabilities else None,
            warnings=warnings,
        )
        return self._info

    async def draw(self, request: Request) -> list[Draw]:
        # The chat route lets a text-only model answer blind.
        if request.images and (self._info or await self.describe()).vision is False:
            raise NoVision(f"'{self._spec.model}' cannot see images: choose a vision model")
        sampling, options = request.draws[0], self._options
        sent = options.for_the_model() | {
            "temperature": sampling.temperature,
            "seed": sampling.seed,
            "num_predict": LABEL_TOKENS if request.labels else request.max_tokens,
        }
        start = request.reply_start if options.prefill and not request.schema else ""
        if start and request.one_sentence:  # a small model would go on to invent the next turns
            sent["stop"] = ["\n"]
        try:
            with self._calling() as client:
                reply = await client.chat(
                    self._spec.model,
                    _messages(request, start),
                    think=options.think,
                    format=request.schema,
                    options=sent,  # a plain dict: `ollama.Options` drops min_p
                    keep_alive=options.keep_alive,
                    logprobs=True if request.labels else None,
                    top_logprobs=TOP_LOGPROBS if request.labels else None,
                )
        except BackendError as error:
            if "token repeat limit" not in str(error):
                raise
            return [Draw(status="degenerate", error=_REPEATS, sent=sent)]
        return [_draw(reply, request, start, sent | {"think": options.think})]

    async def aclose(self) -> None:
        await self._clients.aclose()


def _messages(request: Request, start: str) -> list[dict[str, Any]]:
    turns = {"system": request.system, "user": request.prompt, "assistant": start}
    return [
        {
            "role": role,
            "content": _IMAGE_SLOT.sub("[ ", text),  # "[img-0]" would displace the images
            "images": [image.data for image in request.images if role == "user"] or None,
        }
        for role, text in turns.items()
        if text or role == "user"
    ]


def _draw(
    reply: ollama.ChatResponse, request: Request, start: str, sent: dict[str, JsonValue]
) -> Draw:
    content = reply.message.content or ""
    fields: dict[str, Any] = {
        "input_tokens": reply.prompt_eval_count or 0,
        "output_tokens": reply.eval_count or 0,
        "sent": sent,
    }
    if not reply.done:
        return Draw(status="degenerate", text=content, error=_REPEATS, **fields)
    if request.labels:
        places = (
            (place.token, [(top.token, top.logprob) for top in place.top_logprobs or ()])
            for place in reply.logprobs or ()
        )
        return label_draw(request.labels, places, **fields)
    text = start + content if content.strip() else ""
    return reply_draw(text, cut_off=reply.done_reason == "length", **fields)
