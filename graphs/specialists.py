"""Specialists: the orchestrator writes each subagent an instruction of its own.

    cusp run demo --set graph=graphs/specialists.py:build

Each looks at the picture from another side, and all choose among the options, so their replies
can still be pooled.
"""

from itertools import cycle
from typing import Any

from cusp_agents import Plan, RoundPlan, Team, build_graph, trace_of
from cusp_agents.graph import Node, TeamState
from cusp_agents.protocol import Prompt, Slot, read_instruction

SPECIALITIES = ("the words and numbers", "the shapes and sizes", "the colours and positions")
BRIEF = """Problem: {question}
An observer can see the picture, and is an expert on {speciality} in it.
Write one short question for that observer, which asks the problem and says what to look at."""


def build(team: Team) -> Any:
    """Hold a general round, and then one in which each subagent has its own instruction."""

    async def instruct(state: TeamState) -> dict[str, Any]:
        trace = trace_of(state)
        if not trace.rounds:
            return {"instruction": "What is shown in the picture?"}
        question, instructions = trace.question, {}
        for name, speciality in zip(team.scenario.subagents, cycle(SPECIALITIES)):
            slot = Slot(item=question.id, role="orchestrator", agent=name, round=len(trace.rounds))
            brief = Prompt(BRIEF.format(question=question.text, speciality=speciality))
            written = read_instruction(await team.speaker(slot).reply(brief))
            instructions[name] = f"Look at {speciality}. {written or question.text}"
        return {"instruction": question.text, "instructions": instructions}

    rounds = [RoundPlan(probe=True), RoundPlan(classes="options", probe=True)]
    nodes = {"orchestrator": Node(instruct, "orchestrator")}
    return build_graph(team, Plan(rounds=rounds, carry=3), nodes=nodes)
