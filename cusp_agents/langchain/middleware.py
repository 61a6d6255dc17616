"""A team as the check on an agent's final answer, and on its calls of named tools."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.runnables import Runnable, ensure_config
from langgraph.func import task
from langgraph.types import Command, interrupt

from cusp_agents.backends.callbacks import configured, internal_config
from cusp_agents.backends.function import structured_text
from cusp_agents.errors import InputError, MissingExtra
from cusp_agents.graph.gate import ask_person
from cusp_agents.graph.reply import WITHHELD
from cusp_agents.graph.state import Json, Update
from cusp_agents.langchain.consultant import Members, team_of
from cusp_agents.langchain.verdicts import Checker
from cusp_agents.records import Answer
from cusp_agents.support.sync import run_shared
from cusp_agents.support.validation import suggest

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState
    from langchain.agents.middleware.types import (
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        OmitFromInput,
        PrivateStateAttr,
        ToolCallRequest,
    )
except ImportError:
    raise MissingExtra("langchain", "CuspMiddleware") from None

ToolResult = ToolMessage | Command[Any]

_QUOTING = ("proposed", "claims", "explanation", "team_answer")  # scores that repeat the answer
_APPROVALS = dict.fromkeys(("approve", "yes", "true"), True)
_APPROVALS |= dict.fromkeys(("reject", "no", "false"), False)


class CheckedState(AgentState[Any]):
    """An agent's state, with the scores of its latest answer, and its system prompt."""

    cusp: NotRequired[Annotated[Json, OmitFromInput]]
    cusp_instructions: NotRequired[Annotated[str, PrivateStateAttr]]


class CuspMiddleware(AgentMiddleware[CheckedState, Any, Any]):
    """Passes an agent's answer only if a team finds every claim of it supported.

    The team sees the pictures, the system prompt, the conversation, and the tools' calls and
    results. Nothing of an answer is streamed until it has passed. The scores are in the state's
    `cusp`, and in the last message's `response_metadata["cusp"]`.

    Args:
        team: A `Team`, a scenario, or a list or a dict of members.
        above: The doubt past which nothing is passed. By default it must be below a half, so an
            even split does not pass. A team with a gate goes by that.
        otherwise: What then happens. "ask" interrupts for a person, so it needs a checkpointer.
        escalate_to: The chat model that answers, for "escalate".
        check_tools: The names of tools whose calls are checked before they run. A call that does
            not pass is refused, or with "ask" waits for a person.
        choices: The options, if every question has the same.
        record: A run folder, for the team's traces and for people's answers.
    """

    state_schema = CheckedState

    def __init__(
        self,
        team: Members = "demo",
        *,
        above: float | None = None,
        otherwise: Literal["abstain", "ask", "escalate"] = "abstain",
        escalate_to: Runnable[Any, BaseMessage] | None = None,
        check_tools: Sequence[str] = (),
        choices: Sequence[str] = (),
        record: str | Path | None = None,
    ) -> None:
        if otherwise not in ("abstain", "ask", "escalate"):
            raise InputError(f"otherwise is '{otherwise}': use 'abstain', 'ask' or 'escalate'")
        if (otherwise == "escalate") != (escalate_to is not None):
            raise InputError('otherwise="escalate" and escalate_to go together: give both')
        if above is not None and not 0 <= above <= 1:
            raise InputError(f"above is {above}: give a doubt from 0 to 1")
        if isinstance(check_tools, str) or not all(isinstance(each, str) for each in check_tools):
            raise InputError('check_tools is no list of names: write it as in ["refund"]')
        self._checker = Checker(team_of(team), above, choices, record)
        self._otherwise, self._stronger, self._tools = otherwise, escalate_to, set(check_tools)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        self._require_tools(request)
        with _unstreamed():
            response = handler(request)
        return run_shared(self._screen(request, response))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        self._require_tools(request)
        with _unstreamed():
            response = await handler(request)
        return await self._screen(request, response)

    def _require_tools(self, request: ModelRequest[Any]) -> None:
        """Refuse a misspelt name, which would let its tool run unchecked."""
        known = [str(getattr(tool, "name", "")) for tool in request.tools]
        if unknown := sorted(self._tools.difference(known)):
            raise InputError(
                f"the agent has no tool '{unknown[0]}' to check; {suggest(unknown[0], known)}. "
                "List CuspMiddleware before any middleware that hides tools"
            )

    async def _screen(
        self, request: ModelRequest[Any], response: ModelResponse[Any]
    ) -> ExtendedModelResponse[Any]:
        """Check a final answer before it enters the state, from where it would be streamed."""
        update: Update = {"cusp_instructions": request.system_prompt or ""}
        structured, (*earlier, last) = response.structured_response, response.result
        if structured is None and (last.type != "ai" or getattr(last, "tool_calls", None)):
            return ExtendedModelResponse(response, Command(update=update))
        text = last.text if structured is None else structured_text(structured)
        scores = await self._on_answer(text, _conversation(update, request.messages))
        if scores["action"] == "answer":
            response = ModelResponse([*earlier, _with_scores(last, scores)], structured)
        else:
            # Without some structured response, the agent would ask its model again.
            stand_in = AIMessage(WITHHELD if scores["action"] == "abstain" else "")
            withheld = None if structured is None else WITHHELD
            response = ModelResponse([_with_scores(stand_in, scores)], withheld)
        return ExtendedModelResponse(response, Command(update=update | {"cusp": scores}))

    async def _on_answer(self, text: str, conversation: Sequence[BaseMessage]) -> Json:
        scores = await self._checker.on_answer(text, conversation)
        action = "answer" if scores.pop("passed") else self._otherwise
        return scores | {"action": action}

    def after_agent(self, state: CheckedState, runtime: Any) -> Update:
        # A task's result is in the checkpoint, so that resuming calls no model.
        @task
        def cusp_check() -> Json:
            return run_shared(self._on_answer(*_answer_of(state)))

        scores = _scores_in(state) or cusp_check().result()
        if scores["action"] == "escalate" and self._stronger is not None:
            return _ended(state, scores, self._stronger.invoke(_answer_of(state)[1]))
        if scores["action"] == "ask":
            answer = ask_person(scores)
            run_shared(self._checker.label(scores, answer))
            return _ended(state, scores, _as_message(answer))
        return _ended(state, scores)

    async def aafter_agent(self, state: CheckedState, runtime: Any) -> Update:
        @task
        async def cusp_check() -> Json:
            return await self._on_answer(*_answer_of(state))

        scores = _scores_in(state) or await cusp_check()
        if scores["action"] == "escalate" and self._stronger is not None:
            return _ended(state, scores, await self._stronger.ainvoke(_answer_of(state)[1]))
        if scores["action"] == "ask":
            answer = ask_person(scores)
            await self._checker.label(scores, answer)
            return _ended(state, scores, _as_message(answer))
        return _ended(state, scores)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        @task
        def cusp_check_call() -> Json:
            return run_shared(self._on_call(request))

        if request.tool_call["name"] not in self._tools:
            return handler(request)
        return self._refusal(request, cusp_check_call().result()) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        @task
        async def cusp_check_call() -> Json:
            return await self._on_call(request)

        if request.tool_call["name"] not in self._tools:
            return await handler(request)
        return self._refusal(request, await cusp_check_call()) or await handler(request)

    async def _on_call(self, request: ToolCallRequest) -> Json:
        conversation = _conversation(request.state, request.state["messages"])
        return await self._checker.on_call(request.tool_call, conversation)

    def _refusal(self, request: ToolCallRequest, scores: Json) -> ToolMessage | None:
        """Tell the agent why its call does not run, or return None if it may."""
        if scores["passed"] or (self._otherwise == "ask" and _is_approved(scores)):
            return None
        why = "A person refused it." if self._otherwise == "ask" else "It is not supported."
        return ToolMessage(
            f"The call was not run. {why} {scores['error'] or scores['explanation'] or ''}".strip(),
            name=request.tool_call["name"],
            tool_call_id=request.tool_call["id"],
            status="error",
            response_metadata={"cusp": scores},
        )


def _unstreamed() -> AbstractContextManager[None]:
    """Keep the agent's model from every stream. Other callbacks, such as tracers, still see it."""
    config = internal_config()
    if isinstance(manager := config["callbacks"], BaseCallbackManager):
        for handler in [*manager.handlers, *manager.inheritable_handlers]:
            if hasattr(handler, "tap_output_aiter"):  # as that of `astream_events` has
                manager.remove_handler(handler)
    config["configurable"] = ensure_config()["configurable"]
    return configured(config)


def _is_approved(scores: Json) -> bool:
    while (approved := _APPROVALS.get(str(interrupt(scores)).strip().lower())) is None:
        scores = scores | {"problem": 'resume with "approve" or "reject"'}
    return approved


def _conversation(state: Mapping[str, Any], messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    instructions = state.get("cusp_instructions")
    return [SystemMessage(instructions), *messages] if instructions else [*messages]


def _is_own_word(message: BaseMessage) -> bool:
    return message.type == "ai" and not getattr(message, "tool_calls", None)


def _answer_of(state: CheckedState) -> tuple[str, list[BaseMessage]]:
    """The agent's answer, and the conversation before it."""
    messages, structured = state["messages"], state.get("structured_response")
    if (last := messages[-1]).type == "human":
        return "", _conversation(state, messages)
    text = last.text if structured is None else structured_text(structured)
    # If a tool gave the answer, the team must not see it.
    calls = (place for place, each in enumerate(messages) if each.type == "ai")
    return text, _conversation(state, messages[: max(calls, default=-1)])


def _scores_in(state: CheckedState) -> Json | None:
    """The last message's scores. None if a tool gave it, or other middleware has changed it."""
    scores, own = state.get("cusp"), state["messages"][-1].response_metadata.get("cusp")
    if not (scores and own and own.get("id") == scores["id"]):
        return None
    is_changed = scores["action"] == "answer" and _answer_of(state)[0] != scores["proposed"]
    return None if is_changed else scores


def _as_message(answer: Answer) -> AIMessage:
    return AIMessage(answer.text if answer.choice is None else answer.value or "")


def _with_scores(message: BaseMessage, scores: Json) -> BaseMessage:
    if scores["action"] != "answer":
        scores = {key: value for key, value in scores.items() if key not in _QUOTING}
    metadata = {**message.response_metadata, "cusp": scores}
    return message.model_copy(update={"response_metadata": metadata})


def _ended(state: CheckedState, scores: Json, instead: BaseMessage | None = None) -> Update:
    """The scores on the last message. An answer that is not passed is replaced."""
    last, passed = state["messages"][-1], scores["action"] == "answer"
    update: Update = {"cusp": scores}
    if not passed and state.get("structured_response") is not None:
        update["structured_response"] = None
    if passed or (instead is None and last.text == WITHHELD):
        return update | {"messages": [_with_scores(last, scores)]}
    # The new message has an id of its own, as a stream passes over one that it has seen.
    removed = [RemoveMessage(last.id)] if _is_own_word(last) and last.id else []
    return update | {"messages": [*removed, _with_scores(instead or AIMessage(WITHHELD), scores)]}
