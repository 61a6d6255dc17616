"""The wrappers that time and check each request, split it into batches, and trace it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from cusp_agents import limits, telemetry
from cusp_agents.backends.base import Backend, Request, Wrapper
from cusp_agents.backends.messages import ALL_REASONING
from cusp_agents.backends.wire import safe_message
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    InputError,
    RequestRejected,
    TransientError,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.reasoning import spoken
from cusp_agents.scenario import ModelSpec
from cusp_agents.support.sync import gather
from cusp_agents.support.text import encodable

T = TypeVar("T")


class Stalled(TransientError):
    """No reply came within the timeout."""


def model_phrase(spec: ModelSpec) -> str:
    """Name the model for a message."""
    return f"the model '{spec.model}'" if spec.model else "the model"


class CheckedBackend(Wrapper):
    """Gives well-formed draws within the timeout, or a `BackendError` that is safe to store."""

    def __init__(self, inner: Backend, spec: ModelSpec) -> None:
        super().__init__(inner)
        self._spec = spec
        self._reasoning_marks = spec.quirks().wrappers
        # Work in this process cannot be abandoned, and includes downloads and other models' turns.
        self._timeout = None if spec.backend == "embedded" else spec.timeout

    async def describe(self) -> ModelInfo:
        return await self._call(lambda: self.inner.describe())

    async def draw(self, request: Request) -> list[Draw]:
        started = time.perf_counter()
        draws = await self._call(lambda: self.inner.draw(request))
        if not (
            isinstance(draws, list | tuple)
            and 0 < len(draws) <= len(request.draws)
            and all(isinstance(draw, Draw) for draw in draws)
        ):
            raise RequestRejected(f"the backend did not return {len(request.draws)} Draw objects")
        seconds = (time.perf_counter() - started) / len(draws)
        return [self._clean(draw, seconds) for draw in draws]

    async def _call(self, call: Callable[[], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(self._timeout):
                return await call()
        except TimeoutError:
            name, limit = model_phrase(self._spec), self._spec.timeout
            raise Stalled(f"{name} gave no reply in {limit:g} s: raise its timeout") from None
        except BackendError as error:
            error.args = (self._safe(str(error)),)
            raise error from None
        except InputError as error:  # a missing extra, say, which every request would meet
            raise BackendUnavailable(self._safe(str(error))) from None
        except Exception as error:
            raise RequestRejected(self._safe(f"{type(error).__name__}: {error}")) from None

    def _safe(self, message: str) -> str:
        return safe_message(message, self._spec.api_key_env)

    def _clean(self, draw: Draw, seconds: float) -> Draw:
        text = spoken(draw.text, self._reasoning_marks)
        changes: dict[str, object] = {
            "text": encodable(text[: limits.REPLY_CHARS]),
            "error": draw.error and self._safe(draw.error),
            "seconds": draw.seconds or seconds,
        }
        if draw.status == "ok" and len(text) > limits.REPLY_CHARS:
            error = f"the reply is longer than {limits.REPLY_CHARS:,} characters"
            changes |= {"status": "cut_off", "error": error}
        elif draw.status == "ok" and not text and draw.probabilities is None:
            changes |= {"status": "empty", "error": "the reply is empty"}
        elif draw.status == "cut_off" and not text:
            changes |= {"status": "empty", **ALL_REASONING}
        return draw.model_copy(update=changes)


class BatchedBackend(Wrapper):
    """Takes any number of draws, and gives exactly one for each. A fault is a failed draw.

    The request's listeners get each batch as it arrives, so that a later outage loses nothing.
    """

    async def draw(self, request: Request) -> list[Draw]:
        if len(request.draws) <= self.batch_size:
            return await self._fill(request)
        first: list[Draw] = []
        # Requests that are sent together would each read the prompt. A later wave finds it cached.
        if self.caches_prompts and request.draws[0].number <= 1:
            first = await self._fill(replace(request, draws=request.draws[:1]))
        size, rest = self.batch_size, request.draws[len(first) :]
        parts = [replace(request, draws=rest[i : i + size]) for i in range(0, len(rest), size)]
        batches = await gather(*map(self._fill, parts))
        return first + [draw for batch in batches for draw in batch]

    async def _fill(self, request: Request) -> list[Draw]:
        """Ask until every draw is there: a server may give fewer than were asked for."""
        draws: list[Draw] = []
        while missing := request.draws[len(draws) :]:
            started = time.perf_counter()
            try:
                new = await self.inner.draw(replace(request, draws=missing, listeners=()))
            except BackendUnavailable:
                raise
            except BackendError as error:
                seconds = (time.perf_counter() - started) / len(missing)
                new = [Draw(status="failed", error=str(error), seconds=seconds)] * len(missing)
            request.announce({s.number: draw for s, draw in zip(missing, new, strict=False)})
            draws += new
        return draws


class TracedBackend(Wrapper):
    """Makes each request an OpenTelemetry span."""

    def __init__(self, inner: Backend, spec: ModelSpec) -> None:
        super().__init__(inner)
        self._spec = spec

    async def draw(self, request: Request) -> list[Draw]:
        attributes = telemetry.chat_attributes(
            self._spec, len(request.draws), request.max_tokens, json=request.schema is not None
        )
        with telemetry.span(f"chat {self._spec.model}", attributes, client=True) as span:
            if draws := await self.inner.draw(request):
                span.drew(draws)
            return draws
