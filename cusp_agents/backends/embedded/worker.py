"""The one thread on which all local models compute, and the jobs that wait for it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from cusp_agents.backends.base import Request
from cusp_agents.errors import CuspError, RequestRejected
from cusp_agents.records import Draw
from cusp_agents.support.text import one_line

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


@dataclass(eq=False)
class Job:
    """A request and its future draws. A caller who leaves cancels `result`."""

    request: Request
    result: Future[list[Draw]] = field(default_factory=Future)

    def finish(self, draws: list[Draw]) -> None:
        """Hand the draws to the caller, if there still is one."""
        with suppress(InvalidStateError):
            self.result.set_result(draws)

    def fail(self, error: Exception) -> None:
        """Hand `error` to the caller, as one of the package's own."""
        if not isinstance(error, CuspError):
            cause, detail = error, one_line(str(error))[:200]
            remedy = "use a smaller model, or lower batch_requests or cache_mb"
            error = RequestRejected(
                f"the model ran out of memory: {remedy}"
                if isinstance(cause, MemoryError) or "memory" in detail
                else f"the model failed on this request ({type(cause).__name__}: {detail})"
            )
            error.__cause__ = cause
        with suppress(InvalidStateError):
            self.result.set_exception(error)


class Engine(Protocol):
    """A loaded model. It is used on the compute thread alone."""

    def serve(self, take: Callable[[], Job | None]) -> None:
        """Finish or fail the jobs that `take` gives, until it has no more."""
