"""The captioner's node."""

from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.pictures import images_of
from cusp_agents.graph.state import TeamState, Update, question_of
from cusp_agents.graph.team import Team
from cusp_agents.protocol.orchestrating import describe_scene
from cusp_agents.records import Slot


def captioner_node(team: Team) -> Node:
    """Describes the scene once, knowing nothing of the question."""

    async def step(state: TeamState) -> Update:
        question = question_of(state)
        if "captioner" not in team.backends or not question.images or state.get("caption"):
            return {}
        slot = Slot(item=question.id, role="captioner")
        found = await describe_scene(team.speaker(slot, await images_of(team, question)))
        if found.status in ("ok", "refused"):  # the rounds can do without a caption
            return {"caption": found.claim}
        return {"error": f"the captioner failed: {found.error}", "failed_role": "captioner"}

    return Node(step, "captioner")
