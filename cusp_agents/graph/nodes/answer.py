"""The node that gives the final answer."""

from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.state import TeamState, Update, trace_of
from cusp_agents.graph.team import Team
from cusp_agents.plans import Plan, RoundPlan
from cusp_agents.protocol.orchestrating import conclude
from cusp_agents.records import Answer, Branch, Role, Slot, Trace


def _plans(team: Team, trace: Trace) -> tuple[Plan, RoundPlan]:
    """The trace's protocol, and the plan of its latest round."""
    plan = trace.plan or team.plan
    return plan, plan.at(trace.rounds[-1].step or 0 if trace.rounds else 0)


async def answer_from(team: Team, trace: Trace, role: Role = "answer") -> Answer:
    """The team's answer, given the rounds of `trace`."""
    plan, latest = _plans(team, trace)
    if plan.answer_by == "pool":
        return trace.rounds[-1].team_answer
    speaker = team.speaker(Slot(item=trace.question.id, role=role, round=len(trace.rounds) - 1))
    return await conclude(speaker, trace, exact=team.answers_exactly, rotate=latest.rotations)


async def _branches(team: Team, trace: Trace, own: Answer, carry: int) -> list[Branch]:
    *earlier, last = trace.rounds
    drawn = [index for index, share in enumerate(last.pool) if share]
    branches = []
    for index in sorted(drawn, key=lambda index: -last.pool[index])[:carry]:
        told = last.model_copy(update={"handed_back": [last.classes[index]]})
        other = trace.model_copy(update={"rounds": [*earlier, told]})
        found = own if told == last else await answer_from(team, other, "probe")
        branches.append(Branch(class_index=index, answer=found))
    return branches


def answer_node(team: Team) -> Node:
    """Gives the `answer`. The last round's probe would have the same prompt, so this is it too."""

    async def step(state: TeamState) -> Update:
        trace = trace_of(state)
        (plan, latest), found = _plans(team, trace), await answer_from(team, trace)
        carry = plan.carry if plan.answer_by == "orchestrator" else 0
        branches = await _branches(team, trace, found, carry)
        last = {
            "index": trace.rounds[-1].index,
            "probe": found.model_dump(mode="json") if latest.probe else None,
            "branches": [branch.model_dump(mode="json") for branch in branches],
        }
        return {"answer": found.model_dump(mode="json"), "rounds": [last]}

    return Node(step, "answer")
