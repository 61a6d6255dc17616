"""The node that asks a person."""

from collections.abc import Mapping, Sequence

from langgraph.types import interrupt

from cusp_agents.consensus.opinions import said
from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.state import Json, TeamState, Update, question_of, rounds_of
from cusp_agents.protocol.speaking import answer_given
from cusp_agents.records import Answer
from cusp_agents.support.text import encodable


def _read(reply: object, choices: Sequence[str]) -> Answer:
    reply = reply["answer"] if isinstance(reply, Mapping) and "answer" in reply else said(reply)
    if not isinstance(reply, str | int | float):
        error = 'give text, a message or {"answer": text}'
        return Answer(status="unreadable", text=str(reply), error=error)
    return answer_given(encodable(str(reply)), choices)


def ask_person(request: Json) -> Answer:
    """Interrupt with `request` until the reply can be read as an answer to its `choices`."""
    while (found := _read(interrupt(request), request["choices"])).status != "ok":
        request = request | {"problem": f"{found.text[:80]!r} cannot be read: {found.error}"}
    return found


async def _ask(state: TeamState) -> Update:
    question, rounds = question_of(state), rounds_of(state)
    request = {
        "question": question.text,
        "choices": question.choices,
        "images": question.images,
        "decision": state["decision"],
        "why": [round_.explanation.text for round_ in rounds if round_.explanation],
    }
    return {"answer": ask_person(request).model_dump(mode="json")}


def person_node() -> Node:
    """Pauses until a person answers. A resumed node starts again, so this one calls no model."""
    return Node(_ask, "ask")
