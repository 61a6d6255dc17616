"""The probe's node."""

from cusp_agents.graph.nodes.answer import answer_from
from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.state import TeamState, Update, trace_of
from cusp_agents.graph.team import Team


def probe_node(team: Team) -> Node:
    """Asks what the answer would be now. Only the record sees it."""

    async def step(state: TeamState) -> Update:
        trace = trace_of(state)
        found = await answer_from(team, trace, "probe")
        return {
            "rounds": [{"index": trace.rounds[-1].index, "probe": found.model_dump(mode="json")}]
        }

    return Node(step, "probe")
