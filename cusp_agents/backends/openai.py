"""Models behind an OpenAI-compatible API: vLLM, llama-server, and the hosted services."""

import json
import os
import re
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from cusp_agents.backends.adaptation import Adaptation
from cusp_agents.backends.base import SMALLEST, Request
from cusp_agents.backends.dialects import (
    BY_HOST,
    BY_OWNER,
    SERVICES,
    Batching,
    OpenAIOptions,
    Server,
    settings_for,
)
from cusp_agents.backends.messages import chat_messages, completion_draws, usage_in
from cusp_agents.backends.wire import Refused, Wire, read_key, status_error
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    ModelMissing,
    NoVision,
    ScenarioError,
    TransientError,
    Unreachable,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.scenario import ModelSpec
from cusp_agents.support.secrecy import storable
from cusp_agents.support.validation import suggest, validate

_BLIND = re.compile(
    r"image input is not supported|not a multimodal model|support image input"
    r"|image_url is only supported by certain models"
)
_TOO_MANY = re.compile(r"\bn_cmpl\b|'n'|\bn must be\b")
_NAMED_CODES = {"invalid_api_key": 401, "context_length_exceeded": 400, "model_not_found": 404}
_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


def _entries(listed: object) -> list[dict[str, Any]]:
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


class OpenAIBackend:
    """As many draws a request as `Batching` allows. `spec.backend` names the service."""

    concurrency = 8

    def __init__(self, spec: ModelSpec) -> None:
        service = next((s for s in SERVICES.values() if s.server == spec.backend), None)
        service = service or SERVICES["openai"]
        self._kind = service.server
        if not spec.model:
            raise ScenarioError(f"the {self._kind} backend needs a model: give its name")
        self._spec = spec
        self._options = options = validate(
            OpenAIOptions, spec.options, f"options of '{spec.model}'"
        )
        self._url = next(iter(spec.url), service.url).rstrip("/")
        if not re.match(r"https?://[^/]", self._url):
            raise ScenarioError(f"'{self._url}' is no address: write it as http://HOST:PORT/v1")
        self._host = BY_HOST.get(urlsplit(self._url).hostname or "")
        implied = self._host or (None if self._kind == "openai" else self._kind)
        self._server: Server | None = implied if options.server == "auto" else options.server
        self._must_list = self._server in (None, "openrouter")
        self._model = Adaptation(spec.quirks(), options.omit)
        absent = f"no server answers at {self._url}: start it, or correct the model's url"
        self._wire = Wire(self._url, spec.timeout, self._headers, self._refusal, absent)
        self._batching = Batching(self._wire, self._url, spec.model, options.n)

    @property
    def batch_size(self) -> int:
        return self._batching.size

    @property
    def caches_prompts(self) -> bool:
        """Whether the server is known to, or is yet to be asked what it is."""
        return self._server in BY_OWNER.values() or (self._server is None and self._must_list)

    def _headers(self) -> dict[str, str]:
        # A service's key goes to that service alone, unless the scenario names the variable.
        variable = self._spec.api_key_env or (self._host and SERVICES[self._host].key_variable)
        account = _ACCOUNT if self._host == "openai" else {}
        headers = {header: os.environ[name] for header, name in account.items() if os.getenv(name)}
        return headers | {"authorization": f"Bearer {read_key(variable) if variable else 'none'}"}

    def _refusal(self, status: int, message: str, wait: float | None = None) -> BackendError:
        said = f"{self._url} answered {status}: {message}"
        if _BLIND.search(message):
            return NoVision(f"'{self._spec.model}' cannot see images: choose a vision model")
        if status in (403, 404) and re.search(r"requested parameters|logprobs", message):
            return Refused(said)
        if status == 404:
            return ModelMissing(f"{said}; check the name '{self._spec.model}', and the url's /v1")
        if status == 400 and self.batch_size > 1 and _TOO_MANY.search(message):
            if self._options.n:
                return BackendUnavailable(f"{said}; lower options.n")
            self._batching.size = 1  # and `Adaptation` sends the changed request
        return status_error(self._url, status, message, wait)

    async def _listing(self) -> dict[str, Any]:
        """What /models says, if anything. Working servers refuse it, or send a page or a list."""
        try:
            body = await self._wire.call("/models")
            self._must_list = False
        except Unreachable:
            raise
        except BackendError as error:
            body, self._must_list = None, self._must_list and isinstance(error, TransientError)
        body = body if isinstance(body, dict) else {"data": body}
        served = {str(entry.get("id")): entry for entry in _entries(body.get("data"))}
        name = self._spec.model
        names = (name, name.partition(":")[0], f"{name}:latest", f"models/{name}")
        own = next((served[one] for one in names if one in served), {})
        owner = str((own or next(iter(served.values()), {})).get("owned_by"))
        if served:
            by_layout: Server = "openrouter" if "canonical_slug" in own else "other"
            self._server = self._server or BY_OWNER.get(owner, by_layout)
        if self._server == "openrouter" and (taken := own.get("supported_parameters")):
            optional = {"temperature", "seed", "logprobs", "response_format"}
            self._model.omitted |= optional - set(taken)
        abilities = [entry.get("capabilities") for entry in _entries(body.get("models"))]
        vision = "multimodal" in abilities[0] if len(abilities) == 1 and abilities[0] else None
        return {"names": list(served), "listed": bool(own), "owner": owner, "vision": vision}

    async def describe(self) -> ModelInfo:
        model, listing = self._spec.model, await self._listing()
        if not listing["listed"] and self._server != "llama-server":  # which takes any name
            try:
                await self.draw(SMALLEST)
            except (ModelMissing, Refused) as error:
                if not listing["names"]:
                    raise
                remedy = suggest(model, listing["names"][:20])
                raise ModelMissing(
                    f"{self._url} serves no model '{model}'"
                    f"{f' ({error})' if isinstance(error, Refused) else ''}; {remedy}"
                ) from None
        warnings = self._model.warnings(model)
        if listing["owner"] == "library":
            warnings.append(
                f'{self._url} is Ollama, whose /v1 drops settings: use backend = "ollama"'
            )
        return ModelInfo(
            backend=self._kind,
            model=model,
            server_version=self._server or "other",
            vision=listing["vision"],
            warnings=warnings,
        )

    async def draw(self, request: Request) -> list[Draw]:
        if self._must_list:
            await self._listing()
        server = self._server or "other"
        await self._batching.prepare(server, request)

        def settings() -> dict[str, Any]:
            return settings_for(request, server, self._options, self._model, self.batch_size)

        return await self._model.draw(request, settings, partial(self._send, request))

    async def _send(self, request: Request, settings: dict[str, Any]) -> list[Draw]:
        body = {"model": self._spec.model, "messages": chat_messages(request), **settings}
        reply = await self._wire.call("/chat/completions", body)
        reply = reply if isinstance(reply, dict) else next(iter(_entries(reply)), {})
        choices = _entries(reply.get("choices"))[: settings.get("n", 1)]
        # The guard asks again for a choice in which the provider failed; the others are kept.
        whole = [c for c in choices if not c.get("error") and c.get("finish_reason") != "error"]
        if reply.get("error") or not whole:
            raise self._inner_error([reply, *choices])
        sent = {name: value for name, value in settings.items() if name != "response_format"}
        sent |= storable(self._options.extra_body, ("options", "extra_body"))
        if request.schema and "response_format" not in settings:
            sent["response_format"] = None
        return completion_draws(request, whole, usage_in(reply, whole), self._model.wrappers, sent)

    def _inner_error(self, parts: list[dict[str, Any]]) -> BackendError:
        """The error for a 200 with no usable choice in it."""
        if not (error := next((part["error"] for part in parts if part.get("error")), None)):
            return TransientError(f"{self._url} answered 200 with no finished choices in it")
        code = str(error.get("code") if isinstance(error, dict) else None)
        status = int(code) if code.isdecimal() else _NAMED_CODES.get(code, 500)
        return self._refusal(status, json.dumps(error))

    async def aclose(self) -> None:
        await self._wire.aclose()
