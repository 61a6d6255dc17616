"""The place where a caller can watch each request that reaches a model."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from cusp_agents.backends.base import Backend, Request
from cusp_agents.records import Draw
from cusp_agents.scenario.specs import ModelSpec

Send = Callable[[], Awaitable[list[Draw]]]
Watcher = Callable[[ModelSpec, Request, Send], Awaitable[list[Draw]]]

WATCHER: ContextVar[Watcher | None] = ContextVar("cusp_watcher", default=None)


def watched(backend: Backend, spec: ModelSpec, request: Request, send: Send) -> Send:
    """`send`, through the current watcher, unless the backend reports its calls itself."""
    watcher = WATCHER.get()
    if watcher is None or getattr(backend, "reports_calls", False):
        return send
    return lambda: watcher(spec, request, send)
