"""A team as the check on an agent's final answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from langgraph.func import task

from cusp_agents.backends.function import structured_text
from cusp_agents.errors import InputError, MissingExtra
from cusp_agents.graph.gate import ask_person
from cusp_agents.graph.reply import WITHHELD
from cusp_agents.graph.state import Json, Update
from cusp_agents.langchain.consultant import Consultant, Members, doubt_in, team_of
from cusp_agents.records import Answer
from cusp_agents.support.sync import run_shared

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState
    from langchain.agents.middleware.types import OmitFromInput
except ImportError:
    raise MissingExtra("langchain", "CuspMiddleware") from None

_OF_THE_TEAM = ("id", "uncertainty", "conflict", "explanation", "degraded", "faults", "error")


class CheckedState(AgentState[Any]):
    """An agent's state, with the scores of its latest answer."""

    cusp: NotRequired[Annotated[Json, OmitFromInput]]


def _answer_of(state: CheckedState) -> tuple[str, list[BaseMessage], BaseMessage | None]:
    """The agent's answer, the conversation before it, and the message that can be replaced."""
    *earlier, last = state["messages"]
    structured = state.get("structured_response")
    text = last.text if structured is None else structured_text(structured)
    if last.type == "ai" and not getattr(last, "tool_calls", None):
        return text, [*earlier], last
    # A tool gave the answer, and the team must not see it.
    calls = (place for place, each in enumerate(state["messages"]) if each.type == "ai")
    end = max(calls, default=len(earlier)) if last.type != "human" else len(earlier) + 1
    return text if last.type != "human" else "", [*state["messages"][:end]], None


class CuspMiddleware(AgentMiddleware[CheckedState, Any, Any]):
    """Has a team answer the same conversation unseen, and scores the agent's answer by its pool.

    The scores are in the state's `cusp`, and in the last message's `response_metadata["cusp"]`.

    Args:
        team: A `Team`, a scenario, or a list or a dict of members.
        above: The doubt past which an answer is not passed. A team with a gate goes by that: it
            passes an answer that is the team's own, and that the gate accepts.
        otherwise: What then happens. "ask" interrupts for a person, so it needs a checkpointer.
        escalate_to: The chat model that answers, for "escalate".
        choices: The options, if every question has the same.
        record: A run folder, for the team's traces and for people's answers.
    """

    state_schema = CheckedState

    def __init__(
        self,
        team: Members = "demo",
        *,
        above: float = 0.5,
        otherwise: Literal["abstain", "ask", "escalate"] = "abstain",
        escalate_to: Runnable[Any, BaseMessage] | None = None,
        choices: Sequence[str] = (),
        record: str | Path | None = None,
    ) -> None:
        if otherwise not in ("abstain", "ask", "escalate"):
            raise InputError(f"otherwise is '{otherwise}': use 'abstain', 'ask' or 'escalate'")
        if (otherwise == "escalate") != (escalate_to is not None):
            raise InputError('otherwise="escalate" and escalate_to go together: give both')
        if not 0 <= above <= 1:
            raise InputError(f"above is {above}: give a doubt from 0 to 1")
        self._consultant = Consultant(team_of(team), record, escalates=False)
        self._above, self._otherwise, self._choices = above, otherwise, list(choices)
        self._stronger = escalate_to

    async def _check(self, state: CheckedState) -> Json:
        text, conversation, _ = _answer_of(state)
        reply, trace = await self._consultant.consult(conversation, choices=self._choices)
        scores, own = reply.response_metadata["cusp"], trace.team_answer
        doubt, agrees, passed = None, False, False
        if not scores["error"]:
            doubt, agrees = await doubt_in(self._consultant.team, trace, text)
            gate = trace.decision
            passed = agrees and gate.action == "answer" if gate else doubt <= self._above
        return {
            **{key: scores[key] for key in _OF_THE_TEAM},
            "doubt": None if scores["degraded"] else doubt,
            "agrees": agrees,
            "action": "answer" if passed and not scores["degraded"] else self._otherwise,
            "proposed": text,
            "team_answer": own and own.value,
            "question": trace.question.text,
            "choices": trace.question.choices,
        }

    def after_agent(self, state: CheckedState, runtime: Any) -> Update:
        # A task's result is in the checkpoint, so that resuming calls no model.
        @task
        def cusp_check() -> Json:
            return run_shared(self._check(state))

        scores = cusp_check().result()
        if scores["action"] == "escalate" and self._stronger is not None:
            return _ended(state, scores, self._stronger.invoke(_answer_of(state)[1]))
        if scores["action"] == "ask":
            answer = ask_person(scores)
            run_shared(self._consultant.ledger.label(scores["id"], answer))
            return _ended(state, scores, _as_message(answer))
        return _ended(state, scores)

    async def aafter_agent(self, state: CheckedState, runtime: Any) -> Update:
        @task
        async def cusp_check() -> Json:
            return await self._check(state)

        scores = await cusp_check()
        if scores["action"] == "escalate" and self._stronger is not None:
            return _ended(state, scores, await self._stronger.ainvoke(_answer_of(state)[1]))
        if scores["action"] == "ask":
            answer = ask_person(scores)
            await self._consultant.ledger.label(scores["id"], answer)
            return _ended(state, scores, _as_message(answer))
        return _ended(state, scores)


def _as_message(answer: Answer) -> AIMessage:
    return AIMessage(answer.text if answer.choice is None else answer.value or "")


def _ended(state: CheckedState, scores: Json, instead: BaseMessage | None = None) -> Update:
    """The scores on the last message. An answer that is not passed is replaced."""
    own, passed = _answer_of(state)[2], scores["action"] == "answer"
    update: Update = {"cusp": scores}
    if not passed and state.get("structured_response") is not None:
        update["structured_response"] = None
    message = state["messages"][-1] if passed else instead or AIMessage(WITHHELD)
    changes = {
        "id": own.id if own else message.id,
        "response_metadata": {**message.response_metadata, "cusp": scores},
    }
    return update | {"messages": [message.model_copy(update=changes)]}
