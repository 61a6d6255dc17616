"""Any LangChain chat model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable
from pydantic import JsonValue

from cusp_agents.backends.adapting import Adaptation
from cusp_agents.backends.base import Request
from cusp_agents.backends.callbacks import backstage
from cusp_agents.backends.completions import AT_THE_LIMIT, UNFINISHED, unfinished
from cusp_agents.backends.messages import chat_messages, read_reply
from cusp_agents.backends.runnables import chat_model_in, with_settings
from cusp_agents.backends.secrets import read_key, safe_message
from cusp_agents.backends.statuses import asked_wait, status_error
from cusp_agents.errors import (
    BackendError,
    ModelMissing,
    RequestRejected,
    ScenarioError,
    TransientError,
    Unreachable,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.families import Refusable, family_of
from cusp_agents.scenario.specs import ModelSpec
from cusp_agents.support.plugins import load_object
from cusp_agents.support.sync import detached
from cusp_agents.support.validation import Settings, validate

_LENGTHS = ("max_tokens", "num_predict", "max_output_tokens")
_REASONS = ("finish_reason", "done_reason", "stop_reason")


class _Omissions(Settings):
    omit: list[Refusable] = []


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


class LangChainBackend:
    """One call a draw, on a copy of `model` that has the draw's settings and no cache.

    `model` is a chat model, which may be bound or have retries or fallbacks.
    """

    batch_size = 1
    concurrency = 4
    reports_calls = True

    def __init__(self, model: Runnable[Any, Any], spec: ModelSpec | None = None) -> None:
        if (inner := chat_model_in(model)) is None:
            raise ScenarioError(f"a {type(model).__name__} is no chat model: give one")
        self._runnable, self._model, model = model, inner, inner
        names = (getattr(model, key, None) for key in ("model_name", "model"))
        self._name = next((name for name in names if isinstance(name, str)), type(model).__name__)
        spec = spec or ModelSpec()
        given = {"omit": spec.options.get("omit", [])}
        omit = validate(_Omissions, given, f"options of '{self._name}'").omit
        self._adapted = Adaptation(family_of(self._name, spec.family), omit)

    async def draw(self, request: Request) -> list[Draw]:
        settings, send = partial(self._settings, request), partial(self._send, request)
        return await self._adapted.draw(request, settings, send)

    def _settings(self, request: Request) -> dict[str, JsonValue]:
        wanted = self._adapted.settings(request)
        wanted |= dict.fromkeys(_LENGTHS, self._adapted.limit(request))
        if getattr(self._model, "reasoning_effort", None) or getattr(
            self._model, "reasoning", None
        ):
            wanted.pop("reasoning_effort", None)  # its owner has chosen
        elif "ollama" in self._model._llm_type:
            wanted["reasoning"] = False
        return {k: v for k, v in wanted.items() if k in type(self._model).model_fields}

    async def _send(self, request: Request, settings: dict[str, JsonValue]) -> list[Draw]:
        unset = dict.fromkeys(self._adapted.omitted)
        # The global cache would make all draws one, and its key can omit the model's name.
        whole = {"cache": False, "disable_streaming": True}
        model, config = with_settings(self._runnable, unset | settings | whole), backstage()
        try:
            # Its async client would be tied to the first event loop that used it.
            reply = await detached(lambda: model.invoke(chat_messages(request), config))
        except Exception as error:
            raise self._mapped(error) from None
        return [self._draw(reply, request, settings | {"verified": False})]

    def _draw(self, reply: AIMessage, request: Request, sent: dict[str, JsonValue]) -> Draw:
        usage: Any = reply.usage_metadata or {}
        fields: dict[str, Any] = {n: usage.get(n, 0) for n in ("input_tokens", "output_tokens")}
        fields["cached_tokens"] = usage.get("input_token_details", {}).get("cache_read") or 0
        fields["sent"], about, text = sent, reply.response_metadata, str(reply.text)
        reason = next((str(about[key]).lower() for key in _REASONS if about.get(key)), "")
        if "ollama" in self._model._llm_type and not (about.get("done") or reason):
            return Draw(status="degenerate", text=text, error="the reply never ended", **fields)
        if reason in UNFINISHED:
            return unfinished(reason, **fields)
        return read_reply(
            request,
            text,
            about.get("logprobs"),
            cut_off=reason in AT_THE_LIMIT,
            reasoned=not text or bool(usage.get("output_token_details", {}).get("reasoning")),
            wrappers=self._adapted.wrappers,
            **fields,
        )

    def _mapped(self, error: Exception) -> BackendError:
        """Providers share no exceptions, but they do share the names and attributes of them."""
        name, causes = f"'{self._name}'", list(_causes(error))
        for cause in causes:
            status = getattr(cause, "status_code", None)
            if type(cause) is ValueError and cause.args:  # how ChatOpenAI passes on an error body
                body = cause.args[0]
                status = body.get("code", 200) if isinstance(body, dict) else None
            if status == 404:
                return ModelMissing(f"{name} is not served ({cause}): check its name")
            if isinstance(status, int):  # below 400, the error came inside a 200
                headers = getattr(getattr(cause, "response", None), "headers", {})
                said = f"{cause} {getattr(cause, 'body', None) or ''}"
                return status_error(
                    name, 500 if status < 400 else status, said, asked_wait(headers)
                )
        kinds = " ".join(kind.__name__ for cause in causes for kind in type(cause).__mro__)
        if "ConnectError" in kinds or "ConnectionRefusedError" in kinds:
            return Unreachable(f"the server of {name} does not answer: start it")
        passing = any(word in kinds for word in ("Connection", "Timeout", "Transport", "JSON"))
        return (TransientError if passing else RequestRejected)(f"{type(error).__name__}: {error}")

    async def describe(self) -> ModelInfo:
        warning = f"'{self._name}' is called through LangChain, so its sampling is unverified"
        warnings = [warning, *self._adapted.warnings(self._name)]
        return ModelInfo(backend="langchain", model=self._name, warnings=warnings)

    async def aclose(self) -> None:
        """The model's connections are its owner's."""


def from_spec(spec: ModelSpec) -> LangChainBackend:
    """The chat model whose class or factory `options.class` names; other options are its own."""
    arguments: dict[str, Any] = {k: v for k, v in spec.options.items() if k != "omit"}
    if not isinstance(reference := arguments.pop("class", None), str):
        raise ScenarioError(
            f"'{spec.model}' needs options.class, as in \"langchain_anthropic:ChatAnthropic\""
        )
    factory = load_object(reference)
    if "max_retries" in getattr(factory, "model_fields", ()):
        arguments.setdefault("max_retries", 0)  # the guard is the one retry layer
    if spec.url:
        arguments["base_url"] = spec.url[0]
    if spec.api_key_env:
        arguments["api_key"] = read_key(spec.api_key_env)
    try:
        model = factory(model=spec.model, **arguments)
    except Exception as error:
        cause = safe_message(f"{type(error).__name__}: {error}", spec.api_key_env)
        raise ScenarioError(f"cannot make '{spec.model}' with {reference} ({cause})") from None
    if chat_model_in(model) is None:
        raise ScenarioError(f"{reference} gives a {type(model).__name__}: name a chat model")
    return LangChainBackend(model, spec)
