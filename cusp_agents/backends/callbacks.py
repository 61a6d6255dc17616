"""Showing the team's calls to LangChain's callbacks, and keeping them out of the user's chat."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackManager, CallbackManager
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config

from cusp_agents.backends.base import Backend, Request, Wrapper
from cusp_agents.backends.messages import chat_messages
from cusp_agents.records import Draw, Usage
from cusp_agents.scenario import ModelSpec


def internal_config(config: RunnableConfig | None = None) -> RunnableConfig:
    """The caller's callbacks, tags and metadata, for work that is no part of its conversation.

    LangGraph's own handlers are left out, as they would stream every sample as a message. So is
    its checkpointer, which would keep a copy of the pictures for every draw.
    """
    config = ensure_config(config)
    given = config.get("callbacks") or []
    manager = given.copy() if isinstance(given, BaseCallbackManager) else None
    manager = manager or CallbackManager(handlers=[], inheritable_handlers=[])
    for handler in given if isinstance(given, list) else ():
        manager.add_handler(handler)
    for handler in [*manager.handlers, *manager.inheritable_handlers]:
        if type(handler).__module__.startswith("langgraph."):
            manager.remove_handler(handler)
    return RunnableConfig(
        callbacks=manager,
        tags=list(dict.fromkeys([*config.get("tags", ()), "nostream"])),
        metadata=config.get("metadata", {}),
        configurable={},
    )


@contextmanager
def configured(config: RunnableConfig | None) -> Iterator[None]:
    """Within the block, runnables inherit `config` in place of the caller's."""
    outer = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(outer)


def usage_metadata(spent: Collection[Draw | Usage]) -> UsageMetadata:
    """Tokens as LangChain counts them."""
    read = sum(each.input_tokens for each in spent)
    written = sum(each.output_tokens for each in spent)
    usage = UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)
    if cached := sum(each.cached_tokens for each in spent):
        usage["input_token_details"] = {"cache_read": cached}
    return usage


def _result(model: str, draws: list[Draw]) -> LLMResult:
    """As with a provider's `n`, each message has the usage of the whole request."""
    usage = usage_metadata(draws)
    messages = (
        AIMessage(
            draw.text,
            usage_metadata=usage,
            response_metadata={"model_name": model, "status": draw.status},
        )
        for draw in draws
    )
    return LLMResult(generations=[[ChatGeneration(message=message) for message in messages]])


class ReportedBackend(Wrapper):
    """Shows each request that is made inside a runnable to its callbacks, as a chat model run."""

    def __init__(self, inner: Backend, spec: ModelSpec) -> None:
        super().__init__(inner)
        self._spec = spec

    async def draw(self, request: Request) -> list[Draw]:
        if self.reports_calls or var_child_runnable_config.get() is None:
            return await self.inner.draw(request)
        config, model = internal_config(), self._spec.model
        manager = AsyncCallbackManager.configure(
            config["callbacks"],
            inheritable_tags=config["tags"],
            inheritable_metadata=config["metadata"],
            local_metadata={
                "ls_provider": self._spec.backend,
                "ls_model_name": model,
                "ls_model_type": "chat",
                "cusp_slot": request.slot and request.slot.model_dump(),
            },
        )
        if not manager.handlers:
            return await self.inner.draw(request)
        (run,) = await manager.on_chat_model_start(
            {"name": model},
            [convert_to_messages(chat_messages(request))],
            name=model,
            invocation_params={"model": model, "n": len(request.draws)},
        )
        try:
            draws = await self.inner.draw(request)
        except BaseException as error:
            await run.on_llm_error(error)
            raise
        await run.on_llm_end(_result(model, draws))
        return draws
