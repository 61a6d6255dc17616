"""The places that serve one model: their limits, their health, and which to ask next."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Protocol, runtime_checkable

from cusp_agents.backends.base import Backend
from cusp_agents.backends.loops import PerLoop
from cusp_agents.errors import BackendError, BackendUnavailable, Unreachable

_LONGEST_REST = 60.0


@runtime_checkable
class TakesTurns(Protocol):
    """A backend whose server is shared with other models, which it has to wait for."""

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Held for the length of a request, and entered before its timer starts."""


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


def choose(endpoints: Sequence[Endpoint], tried: Sequence[Endpoint]) -> Endpoint:
    """The endpoint for a request that has failed at `tried`: a new, healthy, idle one if any."""
    if len(endpoints) == 1:
        return endpoints[0]
    return min(
        endpoints,
        key=lambda one: (
            one in tried,
            one.down and one in tried,
            one.resting,
            tried.count(one),
            one.load,
            one.served,
        ),
    )
