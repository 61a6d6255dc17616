"""Claude through Anthropic's own API, which alone caches prompts and takes batches.

Settings are chosen and learnt under OpenAI's names, as for every other server, and translated
here. Without the SDK, or at a gateway without that API, the compatible endpoint is used.
"""

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from cusp_agents.backends.base import Request
from cusp_agents.backends.batches import BatchApi, BatchReply, Body
from cusp_agents.backends.dialects import OpenAIOptions
from cusp_agents.backends.messages import (
    AT_THE_LIMIT,
    UNFINISHED,
    content_text,
    parts_to_cache,
    reply_draw,
    shows_reasoning,
    unfinished,
)
from cusp_agents.backends.openai import OpenAIBackend
from cusp_agents.backends.uploads import LIMITS, uploads_of
from cusp_agents.backends.wire import Clients, asked_wait, tls_context
from cusp_agents.errors import MissingExtra, ModelMissing, TransientError, Unreachable
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.scenario import ModelSpec

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic

_MARK = {"cache_control": {"type": "ephemeral"}}


class AnthropicOptions(OpenAIOptions):
    """The options of the anthropic backend. With `think`, the model thinks if it would unasked."""

    think: bool = False


def _thinking(settings: Mapping[str, Any]) -> Body:
    """Put Anthropic's settings in the place of `reasoning_effort`."""
    body = dict(settings)
    effort = body.pop("reasoning_effort", None)
    if effort == "none":
        return {"thinking": {"type": "disabled"}, **body}
    if effort:
        return {"output_config": {"effort": "low" if effort == "minimal" else effort}, **body}
    return body


def message_body(request: Request, model: str, settings: Mapping[str, Any]) -> Body:
    """Write a request for the Messages API, with marks where its prompt is worth caching."""
    body = _thinking(settings)
    if wanted := body.pop("response_format", None):
        form = {"type": "json_schema", "schema": wanted["json_schema"]["schema"]}
        body["output_config"] = {**body.get("output_config", {}), "format": form}
    if "temperature" in body:
        body["temperature"] = min(body["temperature"], 1.0)  # as the compatible endpoint does
    content: list[Body] = [
        {"type": "image", "source": {"type": "base64", **upload._asdict()}}
        for upload in uploads_of(request.images, LIMITS["anthropic"])
    ]
    content.append({"type": "text", "text": request.prompt})
    for place in parts_to_cache(request):
        content[place] |= _MARK
    system = {"system": request.system} if request.system else {}
    return {"model": model, **system, "messages": [{"role": "user", "content": content}], **body}


class AnthropicBackend(OpenAIBackend):
    """One draw a request. The first of a prompt writes it to the cache, and the others read it."""

    options_type = AnthropicOptions

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._has_sdk = self._is_native = find_spec("anthropic") is not None
        self._may_be_gateway = self._host is None  # until it has answered with a message
        self._clients = Clients(self._new_client, lambda client: client.close())
        self._model.omitted.discard("reasoning_effort")
        if not (spec.options.get("think") or "thinking" in self._options.extra_body):
            self._model.effort = self._model.effort or "none"

    @property
    def caches_prompts(self) -> bool:
        return self._is_native

    async def describe(self) -> ModelInfo:
        info = await super().describe()
        if self._has_sdk:
            return info
        warning = f"each draw pays for its whole prompt, as {MissingExtra('anthropic', 'caching')}"
        return info.model_copy(update={"warnings": [*info.warnings, warning]})

    def _new_client(self) -> "AsyncAnthropic":
        import anthropic

        connections = anthropic.DefaultAsyncHttpxClient(
            verify=tls_context(), follow_redirects=False
        )
        return anthropic.AsyncAnthropic(
            api_key=self._key(),
            base_url=self.url.removesuffix("/v1"),
            timeout=self._spec.timeout,
            max_retries=0,
            http_client=connections,
        )

    @contextmanager
    def client(self) -> Iterator["AsyncAnthropic"]:
        """Lend a client of the SDK, and turn its errors into ours."""
        import anthropic

        try:
            with self._clients.lend() as client:
                yield client
        except anthropic.APITimeoutError:
            raise TimeoutError from None
        except anthropic.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ConnectError":
                raise Unreachable(f"no server answers at {self.url}: check the url") from None
            raise TransientError(f"the connection to {self.url} broke ({error!r})") from None
        except anthropic.APIStatusError as error:
            said, wait = error.response.text, asked_wait(error.response.headers)
            raise self._refusal(error.status_code, said, wait) from None

    async def _send(self, request: Request, settings: dict[str, Any]) -> list[Draw]:
        if self._is_native and (draw := await self._send_message(request, settings)):
            return [draw]
        return await super()._send(request, _thinking(settings))

    async def _send_message(self, request: Request, settings: dict[str, Any]) -> Draw | None:
        """Ask through the Messages API. None means that the server is a gateway without it."""
        body = await asyncio.to_thread(message_body, request, self._spec.model, settings)
        try:
            reply = self._from_batch(request, body) or await self._create(body)
        except ModelMissing as error:
            if not self._may_be_gateway or self._spec.model in str(error).partition("; check")[0]:
                raise
            self._is_native = False
            return None
        if self._may_be_gateway and "choices" in reply:
            self._is_native = False
            return None
        if not isinstance(reply.get("content"), list):
            raise TransientError(f"{self.url} answered 200 with no message in it")
        self._may_be_gateway = False
        return self._draw_in(reply, self._sent(request, _thinking(settings)))

    async def _create(self, body: Body) -> Body:
        required = {name: body[name] for name in ("model", "messages", "max_tokens")}
        rest = {name: value for name, value in body.items() if name not in required}
        with self.client() as client:
            response = await client.messages.with_raw_response.create(**required, extra_body=rest)
            content = await response.http_response.aread()
        try:
            reply = json.loads(content)
        except ValueError:
            return {}
        return reply if isinstance(reply, dict) else {}

    def _draw_in(self, message: Body, sent: Body) -> Draw:
        usage = message.get("usage") or {}
        cached = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        fields: Body = {
            "input_tokens": (usage.get("input_tokens") or 0) + cached + written,
            "cached_tokens": cached,
            "cache_write_tokens": written,
            "output_tokens": usage.get("output_tokens") or 0,
            "tier": "batch" if usage.get("service_tier") == "batch" else None,
            "served": message.get("model"),
            "sent": sent,
        }
        reason = str(message.get("stop_reason"))
        if reason in UNFINISHED:
            return unfinished(reason, **fields)
        return reply_draw(
            content_text(message["content"]),
            cut_off=reason in AT_THE_LIMIT,
            reasoned=shows_reasoning(message),
            wrappers=self._model.wrappers,
            **fields,
        )

    async def batch_api(self) -> BatchApi | None:
        if not self._has_sdk:
            raise MissingExtra("anthropic", "a batch of Claude's")
        return _AnthropicBatches(self)

    async def aclose(self) -> None:
        await self._clients.aclose()
        await super().aclose()


class _AnthropicBatches:
    """Anthropic's Message Batches."""

    def __init__(self, backend: AnthropicBackend) -> None:
        self._backend = backend

    async def submit(self, bodies: Mapping[str, Body]) -> str:
        requests: Any = [{"custom_id": name, "params": body} for name, body in bodies.items()]
        with self._backend.client() as client:
            # As `extra_body`, the SDK does not walk through every request to convert it.
            batch = await client.messages.batches.create(
                requests=[], extra_body={"requests": requests}
            )
        return batch.id

    async def replies(self, batch: str) -> dict[str, BatchReply] | None:
        replies = {}
        with self._backend.client() as client:
            if (await client.messages.batches.retrieve(batch)).processing_status != "ended":
                return None
            async for line in await client.messages.batches.results(batch):
                result = line.result
                if result.type == "succeeded":
                    replies[line.custom_id] = BatchReply(200, result.message.to_dict())
                elif result.type == "errored":
                    status = 400 if result.error.error.type == "invalid_request_error" else 500
                    replies[line.custom_id] = BatchReply(status, result.error.to_dict())
        return replies
