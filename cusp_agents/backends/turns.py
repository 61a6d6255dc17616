"""Grouping requests by model, for a server that can keep only a few models loaded."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from cusp_agents.backends.loops import PerLoop


class Turns:
    """Lets a model in once there is room, and lets it stay while it has requests."""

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
    """The turns that every backend of this server shares."""
    return PerLoop(Turns)
