"""When a request may be sent: limits on the requests in flight, and on the models loaded."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

from cusp_agents.backends.base import Backend, PerLoop, Request, Wrapper
from cusp_agents.records import Draw


class PacedBackend(Wrapper):
    """Holds each request back until the endpoint has room for it. The wait is on no timer."""

    def __init__(self, inner: Backend, concurrency: int | None = None) -> None:
        super().__init__(inner)
        self._concurrency = concurrency or inner.concurrency
        self._slots = PerLoop(lambda: asyncio.Semaphore(self._concurrency))

    @property
    def concurrency(self) -> int:
        return self._concurrency

    async def draw(self, request: Request, confirm: Callable[[], None] | None = None) -> list[Draw]:
        """Wait, then send. `confirm` is called between the two, and may raise to withdraw."""
        async with self.turn(), self._slots.get():
            if confirm is not None:
                confirm()
            return await self.inner.draw(request)


class Turns:
    """Groups requests by model, for a server that can keep only a few models loaded."""

    def __init__(self) -> None:
        self._active: Counter[str] = Counter()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def of(self, model: str, room: int) -> AsyncIterator[None]:
        """Wait until `model` is active, or fewer than `room` models are."""
        while model not in self._active and len(self._active) >= room:
            await self._freed.wait()
        self._active[model] += 1
        try:
            yield
        finally:
            self._active[model] -= 1
            if not self._active[model]:
                del self._active[model]
                self._freed.set()
                self._freed = asyncio.Event()


@cache
def turns_at(url: str) -> PerLoop[Turns]:
    """Give the turns that every backend of this server shares."""
    return PerLoop(Turns)
