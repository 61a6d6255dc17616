"""A user's function, LangChain runnable or compiled graph, in the place of a model."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import var_child_runnable_config

from cusp_agents import limits
from cusp_agents.backends.base import Request, Sampling
from cusp_agents.backends.loops import PerLoop
from cusp_agents.backends.messages import chat_messages
from cusp_agents.backends.secrets import safe_message
from cusp_agents.errors import ScenarioError
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.reasoning import spoken
from cusp_agents.scenario.specs import SubagentSpec
from cusp_agents.support.sync import detached, gather
from cusp_agents.support.text import encodable

_OPTIONAL = ("images", "seed", "temperature")


def _text(result: object) -> str:
    """The evidence in what a subagent returned."""
    if isinstance(result, str):
        return result
    if isinstance(result, BaseMessage):
        return str(result.text)
    if isinstance(result, Mapping):
        for key in ("claim", "evidence", "output"):
            if key in result:
                return _text(result[key])
        if isinstance(messages := result.get("messages"), list) and messages:
            return _text(messages[-1])
    if isinstance(claim := getattr(result, "claim", None), str):
        return claim
    raise TypeError(f"the subagent returned {type(result).__name__}: return a string or Evidence")


class FunctionBackend:
    """Calls `target` once a draw. Raising, hanging or returning no text is a failed draw."""

    batch_size = 1

    def __init__(self, target: Any, spec: SubagentSpec) -> None:
        if not (callable(target) or isinstance(target, Runnable)):
            raise ScenarioError(f"the subagent {spec.function} is not a function or a runnable")
        self.concurrency = spec.concurrency or 16
        self._target = target
        self._spec = spec
        self._slots = PerLoop(lambda: asyncio.Semaphore(self.concurrency))
        self._threads = threading.Semaphore(self.concurrency)

    async def draw(self, request: Request) -> list[Draw]:
        return await gather(*(self._draw(request, sampling) for sampling in request.draws))

    async def _draw(self, request: Request, sampling: Sampling) -> Draw:
        async with self._slots.get():
            started = time.perf_counter()
            try:
                async with asyncio.timeout(self._spec.timeout) as timer:
                    text = encodable(spoken(_text(await self._call(request, sampling))))
                draw = Draw(status="ok" if text.strip() else "empty", text=text)
                if len(text) > limits.REPLY_CHARS:
                    draw = Draw(status="cut_off", text=text[: limits.REPLY_CHARS])
            except (Exception, SystemExit) as error:
                late = f"no result in {self._spec.timeout:g} s"
                cause = late if timer.expired() else f"{type(error).__name__}: {error}"
                draw = Draw(status="failed", error=safe_message(cause))
            return draw.model_copy(update={"seconds": time.perf_counter() - started})

    async def _call(self, request: Request, sampling: Sampling) -> object:
        images = [image.open() for image in request.images]
        given: dict[str, Any] = {"image": next(iter(images), None), "instruction": request.prompt}
        given |= {"images": images, "seed": sampling.seed, "temperature": sampling.temperature}
        if isinstance(self._target, Runnable):
            # A subgraph would otherwise copy the images into the outer graph's checkpoints.
            outer = var_child_runnable_config.set(None)
            try:
                return await self._target.ainvoke(given | {"messages": chat_messages(request)})
            finally:
                var_child_runnable_config.reset(outer)
        wanted = inspect.signature(self._target).parameters
        extra = {name: given[name] for name in _OPTIONAL if name in list(wanted)[2:]}
        result = await self._in_thread(
            lambda: self._target(given["image"], request.prompt, **extra)
        )
        return await result if inspect.isawaitable(result) else result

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
