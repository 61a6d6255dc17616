"""The node that escalates to a stronger model."""

from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.pictures import images_of
from cusp_agents.graph.state import TeamState, Update, question_of
from cusp_agents.graph.team import Team
from cusp_agents.protocol.orchestrating import answer_directly
from cusp_agents.records import Slot


def escalation_node(team: Team) -> Node:
    """Puts the question and its images to the model of `[gate.escalation]`."""

    async def step(state: TeamState) -> Update:
        question = question_of(state)
        slot = Slot(item=question.id, role="escalation")
        found = await answer_directly(team.speaker(slot, await images_of(team, question)), question)
        return {"answer": found.model_dump(mode="json")}

    return Node(step, "escalate")
