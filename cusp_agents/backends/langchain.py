"""Any LangChain chat model."""

from collections.abc import Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from pydantic import JsonValue

from cusp_agents.backends.base import Request
from cusp_agents.backends.messages import (
    LABEL_TOKENS,
    TOP_LOGPROBS,
    chat_messages,
    label_draw,
    logprob_places,
    reply_draw,
)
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
from cusp_agents.scenario.specs import ModelSpec
from cusp_agents.support.plugins import load_object
from cusp_agents.support.sync import detached

_LENGTHS = ("max_tokens", "num_predict", "max_output_tokens")
_REASONS = ("finish_reason", "done_reason", "stop_reason")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


class LangChainBackend:
    """One call a draw, on a copy of `model` that has the draw's settings and no cache."""

    batch_size = 1
    concurrency = 4

    def __init__(self, model: BaseChatModel) -> None:
        self._model = model
        names = (getattr(model, key, None) for key in ("model_name", "model"))
        self._name = next((name for name in names if isinstance(name, str)), type(model).__name__)

    async def draw(self, request: Request) -> list[Draw]:
        sampling = request.draws[0]
        wanted: dict[str, JsonValue] = {"temperature": sampling.temperature, "seed": sampling.seed}
        wanted |= dict.fromkeys(_LENGTHS, LABEL_TOKENS if request.labels else request.max_tokens)
        if request.labels:
            wanted |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        settings = {k: v for k, v in wanted.items() if k in type(self._model).model_fields}
        # The global cache would make all draws one, and its key can omit the model's name.
        model = self._model.model_copy(update={**settings, "cache": False})
        try:
            # Its async client would be tied to the first event loop that used it.
            reply = await detached(lambda: model.invoke(chat_messages(request)))
        except Exception as error:
            raise self._mapped(error) from None
        return [self._draw(reply, request, settings | {"verified": False})]

    def _draw(self, reply: AIMessage, request: Request, sent: dict[str, JsonValue]) -> Draw:
        usage: Any = reply.usage_metadata or {}
        fields: dict[str, Any] = {n: usage.get(n, 0) for n in ("input_tokens", "output_tokens")}
        fields["sent"], about, text = sent, reply.response_metadata, str(reply.text)
        reason = next((str(about[key]).lower() for key in _REASONS if about.get(key)), None)
        if "ollama" in self._model._llm_type and not about.get("done"):
            return Draw(status="degenerate", text=text, error="the reply never ended", **fields)
        if reason in ("content_filter", "refusal", "safety", "error"):
            return Draw(status="failed", error=f"the reply was refused: {reason}", **fields)
        if request.labels:
            found = about.get("logprobs")
            places = logprob_places({"content": found} if isinstance(found, list) else found)
            return label_draw(request.labels, places, **fields)
        return reply_draw(text, cut_off=reason in ("length", "max_tokens"), **fields)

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
        return ModelInfo(backend="langchain", model=self._name, warnings=[warning])

    async def aclose(self) -> None:
        """The model's connections are its owner's."""


def from_spec(spec: ModelSpec) -> LangChainBackend:
    """The chat model whose class or factory `options.class` names; other options are its own."""
    arguments: dict[str, Any] = dict(spec.options)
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
    if not isinstance(model, BaseChatModel):
        raise ScenarioError(f"{reference} gives a {type(model).__name__}: name a chat model")
    return LangChainBackend(model)
