"""The one thread on which all local models compute, since each can fill the machine alone."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_thread = ThreadPoolExecutor(1, thread_name_prefix="cusp-compute")
_current = threading.local()


class Abandoned(BaseException):
    """Unwinds work whose result nobody waits for."""


def checkpoint() -> None:
    """Raise `Abandoned` if the work in hand is no longer wanted. Long work calls this often."""
    abandoned = getattr(_current, "abandoned", None)
    if abandoned is not None and abandoned():
        raise Abandoned


def submit(work: Callable[[], T], abandoned: Callable[[], bool]) -> Future[T]:
    """Queue `work`. It ends at its first checkpoint after `abandoned()` turns true."""

    def run() -> T:
        # The interpreter waits for this thread at exit, so the work must end with the program.
        _current.abandoned = lambda: abandoned() or not threading.main_thread().is_alive()
        return work()

    return _thread.submit(run)


async def compute(work: Callable[[], T]) -> T:
    """Do `work` on the compute thread. Cancelling the caller stops it."""
    left = threading.Event()
    try:
        return await asyncio.wrap_future(submit(work, left.is_set))
    finally:
        left.set()
