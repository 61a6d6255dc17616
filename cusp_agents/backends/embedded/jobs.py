"""Requests that wait for a model, and what an engine that serves them is."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from cusp_agents.backends.base import Request
from cusp_agents.errors import CuspError, RequestRejected
from cusp_agents.records import Draw
from cusp_agents.support.text import one_line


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
