"""Asking each member the question itself, outside a trajectory, as the baseline to beat."""

from typing import cast

from cusp_agents.consensus import Policy
from cusp_agents.consensus.objects import round_of
from cusp_agents.graph.roles import subagent_node
from cusp_agents.graph.state import Node, TeamState, Update, question_of
from cusp_agents.graph.team import Team
from cusp_agents.plans import DIRECT
from cusp_agents.records import Opinion
from cusp_agents.support.sync import gather


def direct_node(team: Team) -> Node:
    """Make the node that records each member's own answer. No other node reads it."""
    members = {name: subagent_node(team, name, "direct") for name in team.scenario.subagents}
    start = {"plan": DIRECT.model_dump(mode="json"), "step": 0, "wave": 0, "rounds": []}
    unaided = start | {"caption": None, "crop": None, "instructions": {}, "evidence": {}}

    async def step(state: TeamState) -> Update:
        question, alone = question_of(state), cast(TeamState, {**state, **unaided})
        updates = await gather(*(node.step(alone) for node in members.values()))
        round_ = await round_of(
            [Opinion.model_validate(each) for new in updates for each in new["evidence"].values()],
            None,
            choices=question.choices,
            judge=team.judge,
            context=question.text,
            policy=Policy.of(team.scenario),
            planned=list(members),
        )
        named = round_.model_copy(update={"instruction": question.text})
        return {"direct": named.model_dump(mode="json")}

    return Node(step, "direct")
