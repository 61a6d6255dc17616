"""The built graph's way in. LangGraph itself drops an input key that it does not know."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Any, Self

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from cusp_agents.backends.images import data_uri
from cusp_agents.errors import InputError
from cusp_agents.graph.context import CallSettings
from cusp_agents.graph.state import TeamInput, TeamState, fields_of
from cusp_agents.support.validation import suggest, validate

_KEYS = tuple(TeamInput.__annotations__)


def _is_nested(config: RunnableConfig | None) -> bool:
    return bool(ensure_config(config)["configurable"].get("checkpoint_ns"))


def _reference(picture: Any) -> Any:
    """Pictures as text, which a checkpointer can hold."""
    if isinstance(picture, list | tuple):
        return [_reference(each) for each in picture]
    if picture is None or isinstance(picture, str):
        return picture
    return str(picture) if isinstance(picture, Path) else data_uri(picture)


def _checked(input: Any, nested: bool) -> Any:
    """The input as the nodes take it. A parent graph gives all its state, and may have any key."""
    if input is None or isinstance(input, Command):
        return input
    if isinstance(input, str | list):
        raise InputError('the input is no dict: give {"messages": [...]} or {"question": ...}')
    fields = fields_of(input)
    if not nested and (unknown := [str(key)[:80] for key in fields if key not in _KEYS]):
        raise InputError(f"the graph takes no key '{unknown[0]}'; {suggest(unknown[0], _KEYS)}")
    given = {key: fields[key] for key in _KEYS if fields.get(key) is not None}
    if given.get("question") and (messages := given.pop("messages", None)) and not nested:
        earlier = messages if isinstance(messages, list) else [messages]
        given["messages"] = [*earlier, ("user", given.pop("question"))]
    return given | {key: _reference(given[key]) for key in ("image", "images") if key in given}


def _with_settings(options: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(context := options.get("context"), Mapping):
        return options
    return options | {"context": validate(CallSettings, context, "the context")}


def _own(result: Any) -> Any:
    """Without a conversation, a parent's `messages` must not be replaced by an empty list."""
    if isinstance(result, dict) and result.get("messages") == []:
        del result["messages"]
    return result


class TeamGraph(CompiledStateGraph[TeamState, CallSettings, TeamInput, TeamState]):
    """A compiled graph that checks its input, which every way of calling it passes through."""

    @classmethod
    def of(cls, compiled: CompiledStateGraph[Any, Any, Any, Any]) -> Self:
        """`compiled`, with the checks."""
        return cls(**{k: v for k, v in vars(compiled).items() if k != "__orig_class__"})

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        given = _checked(input, _is_nested(config))
        yield from super().stream(given, config, **_with_settings(options))

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        given = await asyncio.to_thread(_checked, input, _is_nested(config))
        chunks: Any = super().astream(given, config, **_with_settings(options))
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return _own(super().invoke(input, config, **options))

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Any:
        return _own(await super().ainvoke(input, config, **options))
