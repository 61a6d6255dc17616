"""A user's function, LangChain runnable or compiled graph, in the place of a model."""

import asyncio
import inspect
import json
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, ensure_config
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cusp_agents import limits
from cusp_agents.backends.base import Backend, Request, Sampling
from cusp_agents.backends.callbacks import configured, internal_config
from cusp_agents.backends.langchain import takes_messages, with_settings
from cusp_agents.backends.messages import chat_messages
from cusp_agents.backends.pacing import PacedBackend
from cusp_agents.backends.wire import safe_message
from cusp_agents.backends.wrappers import BatchedBackend
from cusp_agents.errors import ScenarioError
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.reasoning import spoken
from cusp_agents.scenario import SubagentSpec
from cusp_agents.support.sync import detached
from cusp_agents.support.text import encodable

_OPTIONAL = ("images", "seed", "temperature")


def structured_text(result: object) -> str:
    """A structured reply's claim, answer or only field; or else all of it, as JSON."""
    fields = to_jsonable_python(result)
    if not isinstance(fields, dict):
        return str(fields)
    named = [fields[key] for key in ("claim", "answer", "evidence", "output") if key in fields]
    value = named[0] if named else next(iter(fields.values())) if len(fields) == 1 else fields
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _last_word(messages: list[Any], prompt: str) -> str:
    (last,) = convert_to_messages(messages[-1:])
    if getattr(last, "tool_calls", None) or (last.type == "human" and last.text == prompt):
        raise ValueError("the subagent stopped before it replied")
    return str(last.text)


def _text(result: object, prompt: str) -> str:
    """The evidence in what a subagent returned."""
    if isinstance(result, str):
        return result
    if isinstance(result, BaseMessage):
        return str(result.text)
    if isinstance(result, Mapping):
        if result.get("__interrupt__"):
            raise ValueError("the subagent interrupted, and nobody answers a draw: remove that")
        for key in ("claim", "evidence", "output"):
            if key in result:
                return _text(result[key], prompt)
        for key in ("structured_response", "parsed"):
            if result.get(key) is not None:
                return structured_text(result[key])
        if isinstance(messages := result.get("messages"), list) and messages:
            return _last_word(messages, prompt)
        if "answer" in result:
            return structured_text({"answer": result["answer"]})
    if isinstance(claim := getattr(result, "claim", None), str):
        return claim
    if isinstance(result, BaseModel):
        return structured_text(result)
    raise TypeError(f"the subagent returned {type(result).__name__}: return a string or Evidence")


def _object(result: object) -> str | None:
    """The JSON of what a subagent returned, if that is an object and no message or graph state."""
    if isinstance(result, Mapping):
        result = result.get("structured_response") or result.get("parsed") or result
    is_state = isinstance(result, Mapping) and result.keys() & {"messages", "__interrupt__", "raw"}
    if is_state or isinstance(result, BaseMessage) or not isinstance(result, Mapping | BaseModel):
        return None
    return json.dumps(to_jsonable_python(result), ensure_ascii=False)


def connect_function(target: Any, spec: SubagentSpec) -> Backend:
    """Make a backend of `target`, which takes any number of draws and is never retried."""
    return BatchedBackend(PacedBackend(_FunctionBackend(target, spec)))


class _FunctionBackend:
    """Calls `target` once a draw. Raising, hanging or returning no text is a failed draw."""

    batch_size = 1

    def __init__(self, target: Any, spec: SubagentSpec) -> None:
        if not (callable(target) or isinstance(target, Runnable)):
            raise ScenarioError(f"the subagent {spec.function} is not a function or a runnable")
        self.concurrency = spec.concurrency or 16
        self._target = target
        self._spec = spec
        self._threads = threading.Semaphore(self.concurrency)

    async def draw(self, request: Request) -> list[Draw]:
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self._spec.timeout) as timer:
                result = await self._call(request, request.draws[0])
            whole = _object(result) if request.schema else None
            text = encodable(whole or spoken(_text(result, request.prompt)))
            draw = Draw(status="ok" if text.strip() else "empty", text=text)
            if len(text) > limits.REPLY_CHARS:
                draw = Draw(status="cut_off", text=text[: limits.REPLY_CHARS])
        except (Exception, SystemExit) as error:
            late = f"no result in {self._spec.timeout:g} s"
            cause = late if timer.expired() else f"{type(error).__name__}: {error}"
            draw = Draw(status="failed", error=safe_message(cause))
        return [draw.model_copy(update={"seconds": time.perf_counter() - started})]

    async def _call(self, request: Request, sampling: Sampling) -> object:
        images = [image.open() for image in request.images]
        given: dict[str, Any] = {"image": next(iter(images), None), "instruction": request.prompt}
        given |= {"images": images, "seed": sampling.seed, "temperature": sampling.temperature}
        if isinstance(self._target, Runnable):
            return await self._invoke(given, chat_messages(request))
        wanted = inspect.signature(self._target).parameters
        extra = {name: given[name] for name in _OPTIONAL if name in list(wanted)[2:]}
        own = ensure_config().get("configurable", {})
        with configured(internal_config() | {"configurable": own}):
            result = await self._in_thread(
                lambda: self._target(given["image"], request.prompt, **extra)
            )
            return await result if inspect.isawaitable(result) else result

    async def _invoke(self, given: dict[str, Any], messages: list[dict[str, Any]]) -> object:
        # An agent with a checkpointer needs a thread, and no draw may remember another.
        config = internal_config() | {"configurable": {"thread_id": str(uuid4())}}
        with configured(None):
            if not takes_messages(self._target):
                return await self._target.ainvoke(given | {"messages": messages}, config)
            settings = {"temperature": given["temperature"], "seed": given["seed"], "cache": False}
            chain = with_settings(self._target, settings)
            # A model's async client would be tied to the first event loop that used it.
            return await self._in_thread(lambda: chain.invoke(messages, config))

    async def _in_thread(self, call: Callable[[], object]) -> object:
        """A thread cannot be stopped, so one that is past its timeout still counts as running."""
        abandoned = threading.Event()

        def work() -> object:
            if not self._threads.acquire(timeout=self._spec.timeout):
                raise TimeoutError("earlier calls are still running")
            try:
                return None if abandoned.is_set() else call()
            finally:
                self._threads.release()

        try:
            return await detached(work)
        finally:
            abandoned.set()

    async def describe(self) -> ModelInfo:
        return ModelInfo(backend="function", model=self._spec.function or "")

    async def aclose(self) -> None:
        """There is nothing to release."""
