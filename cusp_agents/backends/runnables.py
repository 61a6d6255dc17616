"""Chat models inside LangChain's wrappers: `bind`, `with_retry`, `with_fallbacks` and chains."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import (
    Runnable,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable


def _first_within(runnable: object) -> object:
    """What a wrapper or a chain gives its input to; None for anything else."""
    match runnable:
        case RunnableBindingBase():
            return runnable.bound
        case RunnableWithFallbacks():
            return runnable.runnable
        case DynamicRunnable():
            return runnable.default
        case RunnableSequence():
            return runnable.first
        case RunnableParallel():
            return next(iter(runnable.steps__.values()), None)
    return None


def chat_model_in(given: object) -> BaseChatModel | None:
    """The chat model that `given` is, or that it wraps without changing the replies."""
    while isinstance(given, RunnableBindingBase | RunnableWithFallbacks | DynamicRunnable):
        given = _first_within(given)
    return given if isinstance(given, BaseChatModel) else None


def takes_messages(runnable: object) -> bool:
    """Whether `runnable` starts with a chat model, as `model | parser` does."""
    while (inner := _first_within(runnable)) is not None:
        runnable = inner
    return isinstance(runnable, BaseChatModel)


def with_settings(runnable: Runnable[Any, Any], settings: Mapping[str, Any]) -> Runnable[Any, Any]:
    """A copy in which each chat model has those of `settings` that it knows.

    They replace bound arguments too: a bound temperature of 0 would make all samples one.
    """
    changes: dict[str, Any]
    match runnable:
        case BaseChatModel():
            changes = {k: v for k, v in settings.items() if k in type(runnable).model_fields}
        case RunnableBindingBase():
            kept = {k: v for k, v in runnable.kwargs.items() if k not in settings}
            changes = {"bound": with_settings(runnable.bound, settings), "kwargs": kept}
        case RunnableWithFallbacks():
            first, *others = (with_settings(each, settings) for each in runnable.runnables)
            changes = {"runnable": first, "fallbacks": others}
        case DynamicRunnable():
            changes = {"default": with_settings(runnable.default, settings)}
        case RunnableSequence():
            changes = {"first": with_settings(runnable.first, settings)}
        case RunnableParallel():
            steps = runnable.steps__.items()
            changes = {"steps__": {key: with_settings(step, settings) for key, step in steps}}
        case _:
            return runnable
    return runnable.model_copy(update=changes)
