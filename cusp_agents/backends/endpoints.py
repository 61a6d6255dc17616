"""The places that serve one model: their limits, their health, and which to ask next."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Protocol, runtime_checkable

from cusp_agents.backends.base import Backend, Request
from cusp_agents.backends.loops import PerLoop
from cusp_agents.errors import BackendError, BackendUnavailable, Unreachable
from cusp_agents.records import Draw

_LONGEST_REST = 60.0
_RECENT_PROMPTS = 64


@runtime_checkable
class TakesTurns(Protocol):
    """A backend whose server is shared with other models, which it has to wait for."""

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Held for the length of a request, and entered before its timer starts."""


def _prompt_key(request: Request) -> int:
    return hash((request.system, request.prompt, *(image.sha256 for image in request.images)))


class Endpoint:
    """One backend, with its concurrency limit and its recent failures."""

    def __init__(self, backend: Backend, concurrency: int) -> None:
        self.backend = backend
        self.slots = PerLoop(lambda: asyncio.Semaphore(concurrency))
        self.turn = backend.turn if isinstance(backend, TakesTurns) else nullcontext
        self.load = 0  # requests in flight or waiting
        self.served = 0
        self.error: BackendError | None = None  # of the last attempt
        self._failures = 0
        self._rests_until = 0.0
        self._reported_cached = False
        self._prompts: deque[int] = deque(maxlen=_RECENT_PROMPTS)

    @property
    def caches_prompts(self) -> bool:
        """Whether a prompt costs less the second time, as its backend or its replies say."""
        return self._reported_cached or getattr(self.backend, "caches_prompts", False)

    def holds(self, request: Request) -> bool:
        """Whether its cache is likely to have this very prompt."""
        return self.caches_prompts and _prompt_key(request) in self._prompts

    def answered(self, request: Request, draws: Sequence[Draw]) -> None:
        """Note what an answer shows of its cache."""
        self._reported_cached |= any(draw.cached_tokens for draw in draws)
        if (key := _prompt_key(request)) not in self._prompts:
            self._prompts.append(key)

    @property
    def resting(self) -> bool:
        """Whether it failed so recently that another endpoint is the better choice."""
        return self.error is not None and time.monotonic() < self._rests_until

    @property
    def down(self) -> bool:
        """Whether the last attempt showed that no request can succeed here."""
        return isinstance(self.error, Unreachable | BackendUnavailable)

    def succeeded(self) -> None:
        """Note an answer."""
        self.error, self._failures = None, 0

    def failed(self, error: BackendError) -> None:
        """Note a failure. The rest doubles with each one in a row."""
        self.error, self._failures = error, min(self._failures + 1, 16)
        self._rests_until = time.monotonic() + min(0.125 * 2**self._failures, _LONGEST_REST)


def choose(
    endpoints: Sequence[Endpoint], tried: Sequence[Endpoint], request: Request | None = None
) -> Endpoint:
    """The endpoint for a request that has failed at `tried`: new, healthy, warm and idle."""
    if len(endpoints) == 1:
        return endpoints[0]
    return min(
        endpoints,
        key=lambda one: (
            one in tried,
            one.down and one in tried,
            one.resting,
            tried.count(one),
            not (request and one.holds(request)),
            one.load,
            one.served,
        ),
    )
