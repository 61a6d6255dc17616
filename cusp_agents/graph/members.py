"""Subagents and models that are given in Python, as the tables that a run records."""

from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable

from cusp_agents.backends import Backend
from cusp_agents.backends.runnables import chat_model_in
from cusp_agents.scenario.model_specs import name_of

Model = Backend | Runnable[Any, Any] | str


@dataclass(frozen=True)
class Subagent:
    """A function, runnable or compiled graph, with settings for its part as a subagent.

    Attributes:
        deterministic: Call it once a round. Its one draw still weighs 1/K.
        timeout: Seconds after which a call counts as failed.
    """

    target: Any
    deterministic: bool = False
    timeout: float = 300


def member_table(given: object) -> object:
    """The scenario's table for a subagent. A string is one already."""
    if isinstance(given, str):
        return given
    if chat_model_in(given) or hasattr(given, "draw"):
        return {"backend": "python", "model": name_of(given), "form": "text"}
    wrapped = given if isinstance(given, Subagent) else Subagent(given)
    settings = {"deterministic": wrapped.deterministic, "timeout": wrapped.timeout}
    return {"function": name_of(wrapped.target), **settings}
