"""Nodes and routers that work under both `invoke` and `ainvoke`."""

from collections.abc import Callable, Coroutine
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from cusp_agents.backends.callbacks import report
from cusp_agents.backends.watching import WATCHER
from cusp_agents.graph.state import Update
from cusp_agents.support.sync import run_shared

Step = Callable[[Any], Coroutine[Any, Any, Update]]


class Node(Runnable[Any, Update]):
    """An async step as a runnable. Unlike `RunnableLambda` it never reads the step's source."""

    def __init__(self, step: Step, name: str) -> None:
        self.name = name
        self.step = step

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        return run_shared(self.ainvoke(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        outer, watcher = var_child_runnable_config.set(config), WATCHER.set(report)
        try:
            return await self.step(input)
        finally:
            var_child_runnable_config.reset(outer)
            WATCHER.reset(watcher)


class Route(Runnable[Any, list[str]]):
    """A router that runs in place. LangGraph would send a plain function to a thread."""

    def __init__(self, router: Callable[[Any], list[str]], name: str = "route") -> None:
        self.name = name
        self._router = router

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> list[str]:
        return self._router(input)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **_: Any
    ) -> list[str]:
        return self._router(input)
