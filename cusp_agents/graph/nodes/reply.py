"""The last node, which answers a conversation with a message, and records the trace."""

from collections.abc import Awaitable, Callable

from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.replying import message_of
from cusp_agents.graph.state import TeamState, Update, trace_of
from cusp_agents.graph.turns import GraphTurn


def to_reply(state: TeamState) -> list[str]:
    """The reply node, if the question has anything for it to do."""
    return ["reply"] if state.get("cusp_turn") else []


def reply_node(keep: Callable[[TeamState], Awaitable[None]] | None = None) -> Node:
    """Adds an `AIMessage` with the answer and its scores, if the question came as a message.

    `keep` is given the final state first, to record it.
    """

    async def step(state: TeamState) -> Update:
        if not state.get("cusp_turn"):
            return {}
        if keep is not None:
            await keep(state)
        turn = GraphTurn.model_validate(state["cusp_turn"])
        return {"messages": [message_of(trace_of(state), turn)]} if turn.in_chat else {}

    return Node(step, "reply")
