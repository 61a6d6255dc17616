"""The node in which the orchestrator writes a round's instruction."""

from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.state import TeamState, Update, round_plan_of, trace_of
from cusp_agents.graph.team import Team
from cusp_agents.protocol.orchestrating import write_instruction
from cusp_agents.records import Slot


def orchestrator_node(team: Team) -> Node:
    """Writes the next `instruction`, from the question, the caption and the evidence so far."""

    async def step(state: TeamState) -> Update:
        trace = trace_of(state)
        slot = Slot(item=trace.question.id, role="orchestrator", round=len(trace.rounds))
        found = await write_instruction(team.speaker(slot), trace, round_plan_of(state))
        if found.claim is None:
            cause = f"the orchestrator gave no instruction for R{slot.round}: {found.error}"
            return {"error": cause, "failed_role": "orchestrator"}
        return {"instruction": found.claim}

    return Node(step, "orchestrator")
