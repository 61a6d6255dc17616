"""Objects that belong to one event loop, for backends that outlive it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")


class PerLoop(Generic[T]):
    """One value for each event loop, made inside it and forgotten once it has closed."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[asyncio.AbstractEventLoop, T] = {}

    def get(self) -> T:
        """The running loop's value."""
        loop = asyncio.get_running_loop()
        if loop not in self._values:
            for other in list(self._values):
                if other.is_closed():
                    self._values.pop(other, None)
            self._values[loop] = self._make()
        return self._values[loop]


class Clients(Generic[T]):
    """HTTP clients, each lent to one request at a time and so holding one connection.

    A single client would cap the connections, and its pool scans all of them for every request,
    which at 64 connections costs more than the requests do.
    """

    def __init__(self, make: Callable[[], T], close: Callable[[T], Awaitable[None]]) -> None:
        self._make = make
        self._close = close
        self._idle: PerLoop[list[T]] = PerLoop(list)

    @contextmanager
    def lend(self) -> Iterator[T]:
        """A client that no other request is using."""
        idle = self._idle.get()
        client = idle.pop() if idle else self._make()
        try:
            yield client
        finally:
            idle.append(client)

    async def aclose(self) -> None:
        """Close the running loop's idle clients."""
        idle = self._idle.get()
        while idle:
            await self._close(idle.pop())
