"""The node that asks a person."""

from langgraph.types import interrupt

from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.state import TeamState, Update, question_of, rounds_of
from cusp_agents.protocol.speaking import answer_given
from cusp_agents.support.text import encodable


async def _ask(state: TeamState) -> Update:
    question, rounds = question_of(state), rounds_of(state)
    request = {
        "question": question.text,
        "choices": question.choices,
        "images": question.images,
        "decision": state["decision"],
        "why": [round_.explanation.text for round_ in rounds if round_.explanation],
    }
    while True:
        reply = encodable(str(interrupt(request)))
        if (found := answer_given(reply, question.choices)).status == "ok":
            return {"answer": found.model_dump(mode="json")}
        request = request | {"problem": f"{reply[:80]!r} cannot be read: {found.error}"}


def person_node() -> Node:
    """Pauses until a person answers. A resumed node starts again, so this one calls no model."""
    return Node(_ask, "ask")
