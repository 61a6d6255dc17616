"""Models behind an OpenAI-compatible API: vLLM, llama-server, and the hosted services."""

import asyncio
import json
import os
import re
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, ClassVar
from urllib.parse import urlsplit

from cusp_agents.backends.adaptation import Adaptation
from cusp_agents.backends.base import SMALLEST, Request
from cusp_agents.backends.batches import BatchApi, Body, OpenAIBatches, batch_reply
from cusp_agents.backends.dialects import (
    BY_OWNER,
    SERVICES,
    Batching,
    LetterTokens,
    OpenAIOptions,
    Server,
    service_at,
    settings_for,
)
from cusp_agents.backends.messages import chat_messages, completion_draws, usage_in
from cusp_agents.backends.uploads import LIMITS, STRICTEST
from cusp_agents.backends.wire import Refused, Wire, read_key, status_error
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    ModelMissing,
    NoVision,
    RateLimited,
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
_NAMED_CODES = {
    "invalid_api_key": 401,
    "context_length_exceeded": 400,
    "model_not_found": 404,
    "rate_limit_exceeded": 429,
}
_FLAGGED = re.compile(r"flagged|moderation|guardrail", re.IGNORECASE)
_UNRECORDED = ("response_format", "prompt_cache_key", "prompt_cache_options")
_SHUTDOWN_NOTICE = 180  # days
_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


def _entries(listed: object) -> list[dict[str, Any]]:
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


def _base_url(spec: ModelSpec, usual: str) -> str:
    """The address under which the API's routes lie, with Azure's query if it has one."""
    url = next(iter(spec.url), usual or os.environ.get("AZURE_OPENAI_ENDPOINT", ""))
    if not url:
        raise ScenarioError(f"'{spec.model}' on Azure needs a url: or set AZURE_OPENAI_ENDPOINT")
    if not re.match(r"https?://[^/]", url):
        raise ScenarioError(f"'{url}' is no address: write it as http://HOST:PORT/v1")
    root, mark, query = url.partition("?")
    root = root.rstrip("/").removesuffix("/chat/completions")
    if not urlsplit(root).path and (spec.backend == "azure" or service_at(root) == "azure"):
        root += f"/openai/deployments/{spec.model}" if query else "/openai/v1"
    return root + mark + query


def _shutdown_warnings(model: str, listed: object) -> list[str]:
    try:
        day = date.fromisoformat(str(listed)[:10])
    except ValueError:
        return []
    days_left = (day - datetime.now(UTC).date()).days
    if days_left > _SHUTDOWN_NOTICE:
        return []
    when = "shuts down" if days_left >= 0 else "was due to shut down"
    return [f"'{model}' {when} on {day}: move to another model, and calibrate its gates again"]


def _text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


class OpenAIBackend:
    """As many draws a request as `Batching` allows. `spec.backend` names the service."""

    concurrency = 8
    options_type: ClassVar[type[OpenAIOptions]] = OpenAIOptions

    def __init__(self, spec: ModelSpec) -> None:
        service = next((s for s in SERVICES.values() if s.server == spec.backend), None)
        service = service or SERVICES["openai"]
        self._kind = service.server
        if not spec.model:
            raise ScenarioError(f"the {self._kind} backend needs a model: give its name")
        self._spec = spec
        self._options = options = validate(
            self.options_type, spec.options, f"options of '{spec.model}'"
        )
        self.url = _base_url(spec, service.url)
        self._host = service_at(self.url)
        named = None if self._kind == "openai" else self._kind
        implied = self._host or named or ("azure" if "api-version=" in self.url else None)
        self._server: Server | None = implied if options.server == "auto" else options.server
        self._must_list = self._server in (None, "openrouter")
        self._model = Adaptation(spec.model, spec.family, options.omit)
        if self._server == "anthropic":
            self._model.ignore("seed", "logprobs", "reasoning_effort")
        absent = f"no server answers at {self.url}: start it, or correct the model's url"
        self._wire = Wire(self.url, spec.timeout, self._headers, self._refusal, absent)
        self._batching = Batching(self._wire, self.url, spec.model, options.n)
        self._letters = LetterTokens(self._wire, self.url, spec.model)

    @property
    def batch_size(self) -> int:
        return self._batching.size

    @property
    def caches_prompts(self) -> bool:
        """Whether the server is known to, or is yet to be asked what it is."""
        known = self._server in (*BY_OWNER.values(), "openai", "azure") or self._model.marks_cache
        return known or (self._server is None and self._must_list)

    def _key(self) -> str:
        # A service's key goes to that service alone, unless the scenario names the variable.
        service = self._host or (None if self._spec.url else self._kind)
        variable = self._spec.api_key_env or (service and SERVICES[service].key_variable)
        return read_key(variable) if variable else "none"

    def _headers(self) -> dict[str, str]:
        key = self._key()
        if self._server == "azure" and not key.startswith("eyJ"):  # which is a token of Entra ID
            return {"api-key": key}
        account = _ACCOUNT if self._host == "openai" else {}
        headers = {header: os.environ[name] for header, name in account.items() if os.getenv(name)}
        return headers | {"authorization": f"Bearer {key}"}

    def _refusal(self, status: int, message: str, wait: float | None = None) -> BackendError:
        said = f"{self.url} answered {status}: {message}"
        if _BLIND.search(message):
            return NoVision(f"'{self._spec.model}' cannot see images: choose a vision model")
        if status in (403, 404) and re.search(r"requested parameters|logprobs", message):
            return Refused(said)
        if self._server == "openrouter" and status == 403 and _FLAGGED.search(message):
            return Refused(said)
        if self._server == "openrouter" and status == 402:  # requests in flight hold credit too
            return TransientError(f"{said}; if that lasts, add credit to the account", wait)
        if status == 404:
            return ModelMissing(f"{said}; check the name '{self._spec.model}', and the url's /v1")
        if status == 400 and self.batch_size > 1 and _TOO_MANY.search(message):
            if self._options.n:
                return BackendUnavailable(f"{said}; lower options.n")
            self._batching.size = 1  # and `Adaptation` sends the changed request
        return status_error(self.url, status, message, wait)

    async def _listing(self) -> dict[str, Any]:
        """What /models says, if anything. Working servers refuse it, or send a page or a list."""
        try:
            body = await self._wire.call("/models")
            self._must_list = False
        except (Unreachable, RateLimited):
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
            self._model.ignore(*optional - set(taken))
        abilities = [entry.get("capabilities") for entry in _entries(body.get("models"))]
        vision = "multimodal" in abilities[0] if len(abilities) == 1 and abilities[0] else None
        return {"names": list(served), "own": own, "owner": owner, "vision": vision}

    async def describe(self) -> ModelInfo:
        model, listing = self._spec.model, await self._listing()
        if not listing["own"] and self._server != "llama-server":  # which takes any name
            try:
                await self.draw(SMALLEST)
            except (ModelMissing, Refused) as error:
                if not listing["names"]:
                    raise
                remedy = suggest(model, listing["names"][:20])
                raise ModelMissing(
                    f"{self.url} serves no model '{model}' ({error}); {remedy}"
                ) from None
        warnings = self._model.notes()
        warnings += _shutdown_warnings(model, listing["own"].get("shutdown_date"))
        if listing["owner"] == "library":
            warnings.append(
                f'{self.url} is Ollama, whose /v1 drops settings: use backend = "ollama"'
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
        self._model.may_reason = server in ("openai", "azure", "other")
        self._model.hides_tags = server in BY_OWNER.values()
        if server in ("vllm", "llama-server"):
            self._model.try_without_reasoning()
        letters = await self._letters.of(request.labels) if server == "vllm" else []

        def settings() -> dict[str, Any]:
            body = settings_for(request, server, self._options, self._model, self.batch_size)
            return {"logprob_token_ids": letters, **body} if letters else body

        return await self._model.draw(request, settings, partial(self._send, request))

    async def _send(self, request: Request, settings: dict[str, Any]) -> list[Draw]:
        messages = await self._messages(request, settings)
        body: Body = {"model": self._spec.model, "messages": messages, **settings}
        if prefilled := bool(settings.get("continue_final_message")):
            body["messages"].append({"role": "assistant", "content": request.reply_start})
        batched = self._from_batch(request, body)
        reply = batched or await self._wire.call("/chat/completions", body)
        reply = reply if isinstance(reply, dict) else next(iter(_entries(reply)), {})
        choices = _entries(reply.get("choices"))[: settings.get("n", 1)]
        # The guard asks again for a choice in which the provider failed; the others are kept.
        whole = [c for c in choices if not c.get("error") and c.get("finish_reason") != "error"]
        if reply.get("error") or not whole:
            raise self._inner_error([reply, *choices])
        tier = "batch" if batched else _text_or_none(reply.get("service_tier"))
        return completion_draws(
            request,
            whole,
            usage_in(reply, whole),
            self._model.wrappers,
            prefilled=prefilled,
            sent=self._sent(request, settings),
            tier=None if tier in ("default", "auto") else tier,
            served=_text_or_none(reply.get("model")),
            system_fingerprint=_text_or_none(reply.get("system_fingerprint")),
        )

    async def _messages(self, request: Request, settings: dict[str, Any]) -> list[Body]:
        is_own = self._server in BY_OWNER.values()
        limits = None if is_own else LIMITS.get(self._server or "", STRICTEST)
        write = partial(
            chat_messages, request, limits, marks_cache="prompt_cache_options" in settings
        )
        return await asyncio.to_thread(write) if limits and request.images else write()

    def _sent(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings that a draw records."""
        sent = {name: value for name, value in settings.items() if name not in _UNRECORDED}
        sent |= storable(self._options.extra_body, ("options", "extra_body"))
        if request.schema and "response_format" not in settings:
            sent["response_format"] = None
        return sent

    def _from_batch(self, request: Request, body: Body) -> Any:
        """The reply that a batch has brought, if any. Raises `Queued` if one is to bring it."""
        if (reply := batch_reply(request, body)) and reply.status != 200:
            raise self._refusal(reply.status, json.dumps(reply.body))
        return reply and reply.body

    async def batch_api(self) -> BatchApi | None:
        """Find the server's batch API, if it has OpenAI's."""
        if self._kind != "openai" or self._server not in (None, "openai", "other"):
            return None
        try:
            listed = await self._wire.call("/batches")
        except (Refused, ModelMissing):
            return None
        has_batches = isinstance(listed, dict) and "has_more" in listed
        return OpenAIBatches(self._wire) if has_batches else None

    def _inner_error(self, parts: list[dict[str, Any]]) -> BackendError:
        """The error for a 200 with no usable choice in it."""
        if not (error := next((part["error"] for part in parts if part.get("error")), None)):
            return TransientError(f"{self.url} answered 200 with no finished choices in it")
        code = str(error.get("code") if isinstance(error, dict) else None)
        status = int(code) if code.isdecimal() else _NAMED_CODES.get(code, 500)
        return self._refusal(status, json.dumps(error))

    async def aclose(self) -> None:
        await self._wire.aclose()
