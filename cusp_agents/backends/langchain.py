"""Any LangChain chat model, also inside `bind`, `with_retry`, `with_fallbacks` or a chain."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import (
    Runnable,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import JsonValue

from cusp_agents.backends.adaptation import Adaptation
from cusp_agents.backends.base import Request
from cusp_agents.backends.callbacks import internal_config
from cusp_agents.backends.messages import (
    AT_THE_LIMIT,
    UNFINISHED,
    chat_messages,
    read_reply,
    shows_reasoning,
    unfinished,
)
from cusp_agents.backends.uploads import STRICTEST
from cusp_agents.backends.wire import Refused, asked_wait, read_key, safe_message, status_error
from cusp_agents.errors import (
    BackendError,
    ModelMissing,
    RequestRejected,
    ScenarioError,
    TransientError,
    Unreachable,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.families import Refusable
from cusp_agents.scenario import ModelSpec
from cusp_agents.support.plugins import load_object
from cusp_agents.support.sync import detached
from cusp_agents.support.validation import Settings, validate


def _first_within(runnable: object) -> object:
    """What a wrapper or a chain gives its input to; None for anything else."""
    match runnable:
        case RunnableBindingBase():
            return runnable.bound
        case RunnableWithFallbacks():
            return runnable.runnable
        case DynamicRunnable():
            return runnable.default
        case RunnableSequence():
            return runnable.first
        case RunnableParallel():
            return next(iter(runnable.steps__.values()), None)
    return None


def chat_model_in(given: object) -> BaseChatModel | None:
    """The chat model that `given` is, or that it wraps without changing the replies."""
    while isinstance(given, RunnableBindingBase | RunnableWithFallbacks | DynamicRunnable):
        given = _first_within(given)
    return given if isinstance(given, BaseChatModel) else None


def _has_fallbacks(runnable: object) -> bool:
    while runnable is not None and not isinstance(runnable, RunnableWithFallbacks):
        runnable = _first_within(runnable)
    return runnable is not None


def takes_messages(runnable: object) -> bool:
    """Whether `runnable` starts with a chat model, as `model | parser` does."""
    while (inner := _first_within(runnable)) is not None:
        runnable = inner
    return isinstance(runnable, BaseChatModel)


def with_settings(runnable: Runnable[Any, Any], settings: Mapping[str, Any]) -> Runnable[Any, Any]:
    """A copy in which each chat model has those of `settings` that it knows.

    They replace bound arguments too: a bound temperature of 0 would make all samples one.
    """
    changes: dict[str, Any]
    match runnable:
        case BaseChatModel():
            changes = {k: v for k, v in settings.items() if k in type(runnable).model_fields}
        case RunnableBindingBase():
            kept = {k: v for k, v in runnable.kwargs.items() if k not in settings}
            changes = {"bound": with_settings(runnable.bound, settings), "kwargs": kept}
        case RunnableWithFallbacks():
            first, *others = (with_settings(each, settings) for each in runnable.runnables)
            changes = {"runnable": first, "fallbacks": others}
        case DynamicRunnable():
            changes = {"default": with_settings(runnable.default, settings)}
        case RunnableSequence():
            changes = {"first": with_settings(runnable.first, settings)}
        case RunnableParallel():
            steps = runnable.steps__.items()
            changes = {"steps__": {key: with_settings(step, settings) for key, step in steps}}
        case _:
            return runnable
    return runnable.model_copy(update=changes)


_LENGTHS = ("max_tokens", "num_predict", "max_output_tokens")
_REASONS = ("normalized_finish_reason", "finish_reason", "done_reason", "stop_reason", "stopReason")
_PASSING = re.compile("Connection|Timeout|Transport|JSON")  # in the name of an error's class
_VERSIONS = ("model_version", "model_name", "model", "model_id")
# LangChain's own errors, by name, as older releases lack them; then Bedrock's codes.
_STATUSES = {
    "ModelAuthenticationError": 401,
    "ModelPermissionDeniedError": 403,
    "ModelInvalidRequestError": 400,
    "ContextOverflowError": 400,
    "ModelNotFoundError": 404,
    "ModelRateLimitError": 429,
    "ModelAPIError": 500,
    "ThrottlingException": 429,
    "throttlingException": 429,
    "TooManyRequestsException": 429,
    "ModelNotReadyException": 503,
}


class _Omissions(Settings):
    omit: list[Refusable] = []


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error. Providers share no exceptions, but do share attributes."""
    if type(error) is ValueError and error.args and isinstance(body := error.args[0], dict):
        code = body.get("code")  # how ChatOpenAI passes on an error inside a 200
        return code if isinstance(code, int) else 200
    if isinstance(status := getattr(error, "status_code", None), int):
        return status
    found = [getattr(error, "code", None)]  # Google's
    if isinstance(response := getattr(error, "response", None), dict):  # botocore's
        found.append(_STATUSES.get(response.get("Error", {}).get("Code")))
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return next((int(s) for s in found if isinstance(s, int) and 200 <= s < 600), None)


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
        self._caveats: dict[str, JsonValue] = {"verified": False}
        if _has_fallbacks(self._runnable):
            self._caveats["fallbacks"] = True
        self._adapted = Adaptation(self._name, spec.family, omit)
        self._adapted.may_reason = "openai" in model._llm_type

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
        model, config = with_settings(self._runnable, unset | settings | whole), internal_config()
        try:
            # Its async client would be tied to the first event loop that used it.
            reply = await detached(lambda: model.invoke(chat_messages(request, STRICTEST), config))
        except Exception as error:
            raise self._mapped(error) from None
        return [self._draw(reply, request, settings | self._caveats)]

    def _draw(self, reply: AIMessage, request: Request, sent: dict[str, JsonValue]) -> Draw:
        usage: Any = reply.usage_metadata or {}
        fields: dict[str, Any] = {n: usage.get(n, 0) for n in ("input_tokens", "output_tokens")}
        details = usage.get("input_token_details", {})
        fields["cached_tokens"] = details.get("cache_read") or 0
        fields["cache_write_tokens"] = details.get("cache_creation") or 0
        fields["sent"], about, text = sent, reply.response_metadata, str(reply.text)
        versions = (about.get(key) for key in _VERSIONS)
        fields["served"] = next((v for v in versions if isinstance(v, str) and v), None)
        fields["system_fingerprint"] = str(about.get("system_fingerprint") or "") or None
        reasons = {str(about[key]).lower() for key in _REASONS if about.get(key)}
        if "ollama" in self._model._llm_type and not (about.get("done") or reasons):
            return Draw(status="degenerate", text=text, error="the reply never ended", **fields)
        if ended := reasons & UNFINISHED or reply.additional_kwargs.get("refusal"):
            return unfinished(min(ended) if isinstance(ended, set) else str(ended), **fields)
        hidden = usage.get("output_token_details", {}).get("reasoning")
        return read_reply(
            request,
            text,
            about.get("logprobs"),
            cut_off=bool(reasons & AT_THE_LIMIT),
            reasoned=bool(hidden)
            or shows_reasoning(reply.additional_kwargs | {"content": reply.content}),
            wrappers=self._adapted.wrappers,
            **fields,
        )

    def _mapped(self, error: Exception) -> BackendError:
        name, causes = f"'{self._name}'", list(_causes(error))
        kinds = [kind.__name__ for cause in causes for kind in type(cause).__mro__]
        statuses = [(cause, _status_of(cause)) for cause in causes]
        statuses += [(error, _STATUSES.get(kind)) for kind in kinds]
        for cause, status in statuses:
            if status == 404:
                return ModelMissing(f"{name} is not served ({cause}): check its name")
            if status is not None:  # below 400, the error came inside a 200
                headers = getattr(getattr(cause, "response", None), "headers", None) or {}
                said = f"{cause} {getattr(cause, 'body', None) or ''}"
                return status_error(
                    name, 500 if status < 400 else status, said, asked_wait(headers)
                )
        said = f"{type(error).__name__}: {error}"
        if {"ConnectError", "ConnectionRefusedError", "EndpointConnectionError"} & set(kinds):
            return Unreachable(f"the server of {name} does not answer: start it")
        if getattr(error, "is_retryable", False) or _PASSING.search(" ".join(kinds)):
            return TransientError(said)
        # ChatAnthropic refuses a setting by itself, before any request.
        return Refused(said) if type(error) is ValueError else RequestRejected(said)

    async def describe(self) -> ModelInfo:
        warning = f"'{self._name}' is called through LangChain, so its sampling is unverified"
        warnings = [warning, *self._adapted.notes()]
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
        # Ours is the one retry layer. Google's models count attempts, and take 0 for their default.
        arguments.setdefault("max_retries", 1 if "google" in factory.__module__ else 0)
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
