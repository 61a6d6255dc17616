"""Models behind an OpenAI-compatible API: vLLM, llama-server, OpenAI, OpenRouter and others."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import JsonValue

from cusp_agents.backends.base import Request
from cusp_agents.backends.dialects import BY_HOST, BY_OWNER, OpenAIOptions, Server, settings_for
from cusp_agents.backends.loops import Clients
from cusp_agents.backends.messages import chat_messages, label_draw, logprob_places, reply_draw
from cusp_agents.backends.secrets import read_key
from cusp_agents.backends.statuses import asked_wait, status_error, tls_context
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    MissingExtra,
    ModelMissing,
    NoVision,
    RequestRejected,
    ScenarioError,
    TransientError,
    Unreachable,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.scenario.specs import ModelSpec
from cusp_agents.support.validation import suggest, validate

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_OPENAI = "https://api.openai.com/v1"
_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "openrouter": "OPENROUTER_API_KEY"}
_REFUSED = re.compile(r"\b(temperature|seed|response_format)\b")
_BLIND = re.compile(r"image input is not supported|not a multimodal model|support image input")
_NAMED_CODES = {"invalid_api_key": 401, "context_length_exceeded": 400, "model_not_found": 404}


class OpenAIBackend:
    """One request a draw, unless the option `n` allows more."""

    concurrency = 8

    def __init__(self, spec: ModelSpec) -> None:
        if not find_spec("openai"):
            raise MissingExtra("openai", "the openai backend")
        if not spec.model:
            raise ScenarioError("the openai backend needs a model: give its name")
        self._spec = spec
        self._options = options = validate(
            OpenAIOptions, spec.options, f"options of '{spec.model}'"
        )
        self._url = next(iter(spec.url), _OPENAI).rstrip("/")
        if not re.match(r"https?://[^/]", self._url):
            raise ScenarioError(f"'{self._url}' is no address: write it as http://HOST:PORT/v1")
        hosted = BY_HOST.get(urlsplit(self._url).hostname or "")
        self._server: Server | None = hosted if options.server == "auto" else options.server
        # A service's key goes to that service alone, unless the scenario names the variable.
        self._key_variable = spec.api_key_env or _KEY_VARIABLES.get(hosted or "")
        self._clients = Clients(self._client, lambda client: client.close())
        self.batch_size = options.n

    def _client(self) -> "AsyncOpenAI":
        import openai

        return openai.AsyncOpenAI(
            base_url=self._url,
            api_key=read_key(self._key_variable) if self._key_variable else "none",
            max_retries=0,
            timeout=self._spec.timeout,
            http_client=openai.DefaultAsyncHttpxClient(verify=tls_context()),
        )

    @contextmanager
    def _calling(self) -> Iterator["AsyncOpenAI"]:
        import openai

        try:
            with self._clients.lend() as client:
                yield client
        except openai.APITimeoutError:
            raise TimeoutError from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ConnectError":
                raise Unreachable(
                    f"no server answers at {self._url}: start it, or correct the model's url"
                ) from None
            cause = repr(error.__cause__)
            raise TransientError(f"the connection to {self._url} broke ({cause})") from None
        except openai.APIStatusError as error:
            response = error.response
            wait = asked_wait(response.headers)
            raise self._refusal(response.status_code, response.text, wait) from None

    def _refusal(self, status: int, message: str, wait: float | None = None) -> BackendError:
        said = f"{self._url} answered {status}: {message}"
        if _BLIND.search(message):
            return NoVision(f"'{self._spec.model}' cannot see images: choose a vision model")
        if status == 404:
            return ModelMissing(f"{said}; check the model's name and options, and the url's /v1")
        if status == 400 and (refused := _REFUSED.search(message)):
            return BackendUnavailable(
                f'{said}; set options.omit = ["{refused[1]}"] to leave it out'
            )
        if status == 400 and re.search(r"\bn_cmpl\b|'n'", message):
            return BackendUnavailable(f"{said}; lower options.n")
        return status_error(self._url, status, message, wait)

    def _parsed(self, content: bytes, key: str) -> dict[str, Any]:
        """The body of a 200, which may hold an error or nothing in place of `key`."""
        try:
            body = json.loads(content)
        except ValueError:
            body = None
        if isinstance(body, dict) and (error := body.get("error")):
            code = error.get("code") if isinstance(error, dict) else None
            status = int(str(code)) if str(code).isdecimal() else _NAMED_CODES.get(str(code), 500)
            raise self._refusal(status, json.dumps(error))
        if not (isinstance(body, dict) and isinstance(body.get(key), list) and body[key]):
            raise TransientError(f"{self._url} answered 200 with no {key} in it")
        return body

    async def describe(self) -> ModelInfo:
        model, warnings = self._spec.model, []
        try:
            with self._calling() as client:
                content = await client.get("/models", cast_to=bytes)
            body = self._parsed(content, "data")
        except (ModelMissing, RequestRejected):  # some gateways list nothing
            body = {"data": []}
        served = {entry.get("id"): entry for entry in body["data"]}
        owner = str(served.get(model, next(iter(served.values()), {})).get("owned_by"))
        self._server = self._server or BY_OWNER.get(owner, "other")
        # llama-server answers to any name, and OpenRouter lists no variants such as ":nitro".
        known = {model, model.partition(":")[0], f"{model}:latest", f"models/{model}"}
        if served and not known & set(served) and self._server != "llama-server":
            remedy = suggest(model, map(str, list(served)[:20]))
            raise ModelMissing(f"{self._url} serves no model '{model}'; {remedy}")
        if owner == "library":
            warnings.append(
                f'{self._url} is Ollama, whose /v1 drops settings: use backend = "ollama"'
            )
        if "temperature" in self._options.omit:
            warnings.append(f"'{model}' is called without a temperature")
        abilities = [entry.get("capabilities") for entry in body.get("models") or ()]
        return ModelInfo(
            backend="openai",
            model=model,
            server_version=self._server,
            vision="multimodal" in abilities[0] if len(abilities) == 1 and abilities[0] else None,
            warnings=warnings,
        )

    async def draw(self, request: Request) -> list[Draw]:
        if self._server is None:
            await self.describe()
        sent = settings_for(request, self._server or "other", self._options)
        body = {"model": self._spec.model, "messages": chat_messages(request), **sent}
        with self._calling() as client:
            content = await client.post("/chat/completions", cast_to=bytes, body=body)
        reply = self._parsed(content, "choices")
        choices = reply["choices"][: int(str(sent.get("n", 1)))]
        if failed := next((choice for choice in choices if choice.get("error")), None):
            self._parsed(json.dumps(failed).encode(), "choices")
        usage = reply.get("usage") or {}
        inputs, outputs = (
            _shared(usage.get(name) or 0, len(choices))
            for name in ("prompt_tokens", "completion_tokens")
        )
        sent.pop("response_format", None)
        return [
            _draw(choice, request, input_tokens=read, output_tokens=written, sent=sent)
            for choice, read, written in zip(choices, inputs, outputs, strict=True)
        ]

    async def aclose(self) -> None:
        await self._clients.aclose()


def _shared(tokens: int, draws: int) -> list[int]:
    return [tokens // draws + (index < tokens % draws) for index in range(draws)]


def _draw(choice: dict[str, Any], request: Request, **fields: JsonValue) -> Draw:
    message, finish = choice.get("message") or {}, choice.get("finish_reason")
    if finish == "error":
        raise TransientError("the provider failed in the middle of the reply")
    if finish == "content_filter" or message.get("refusal"):
        error = f"the reply was refused: {message.get('refusal') or 'content filter'}"
        return Draw.model_validate({"status": "failed", "error": error, **fields})
    if request.labels:
        return label_draw(request.labels, logprob_places(choice.get("logprobs")), **fields)
    return reply_draw(message.get("content"), cut_off=finish == "length", **fields)
