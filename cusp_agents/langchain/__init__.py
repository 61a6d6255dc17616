"""A team as a chat model, as a tool and as an agent's middleware. See `docs/langchain.md`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cusp_agents.langchain.chat import ChatCusp
from cusp_agents.langchain.tool import CuspTool

if TYPE_CHECKING:
    from cusp_agents.langchain.middleware import CuspMiddleware

__all__ = ["ChatCusp", "CuspMiddleware", "CuspTool"]


def __getattr__(name: str) -> Any:
    if name == "CuspMiddleware":  # it alone needs the extra
        return import_module(f"{__name__}.middleware").CuspMiddleware
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
