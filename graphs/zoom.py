"""Zoom: the orchestrator picks a region, and the next round sees that crop.

    cusp run demo --set graph=graphs/zoom.py:build

This graph is wired by hand, from the nodes that the built graphs are made of.
"""

from typing import Any

from langgraph.graph import END, START, StateGraph

from cusp_agents import Plan, RoundPlan, Team, cusp_node, trace_of
from cusp_agents.graph import Node, TeamInput, TeamState, answer_node, intake_node, subagent_node
from cusp_agents.protocol import Prompt, Slot

REGIONS = {
    "the middle": [0.15, 0.15, 0.85, 0.85],
    "the left side": [0.0, 0.0, 0.6, 1.0],
    "the right side": [0.4, 0.0, 1.0, 1.0],
    "the top": [0.0, 0.0, 1.0, 0.6],
    "the bottom": [0.0, 0.4, 1.0, 1.0],
}
WHERE = "In which part of the picture is the detail that answers this: {question}"
PICK = """Problem: {question}
Observers place the deciding detail here: {place}
Which part of the picture should they look at closely?
{regions}
Answer with the letter."""
PLAN = Plan(rounds=[RoundPlan(), RoundPlan(asks="question")], answer_by="pool")


def build(team: Team) -> Any:
    """Have the subagents say where to look, and then answer the question from that region."""

    def locate(state: TeamState) -> dict[str, Any]:
        return {"instruction": WHERE.format(question=trace_of(state).question.text)}

    async def zoom(state: TeamState) -> dict[str, Any]:
        question, place = trace_of(state).question, state["statement"] or "unknown"
        regions = "\n".join(
            f"{letter}. {name}" for letter, name in zip("ABCDE", REGIONS, strict=True)
        )
        text = PICK.format(question=question.text, place=place, regions=regions)
        speaker = team.speaker(Slot(item=question.id, role="orchestrator", round=1))
        picked = await speaker.answer(Prompt(text, reply_start="Answer:"), [*REGIONS])
        return {"crop": REGIONS.get(picked.value or "")}  # the whole picture, if it picked none

    graph = StateGraph(TeamState, input_schema=TeamInput)
    graph.add_node("intake", intake_node(team, PLAN)).add_node(locate).add_edge("intake", "locate")
    graph.add_node("cusp", cusp_node(team)).add_node("zoom", Node(zoom, "zoom"))
    graph.add_node("answer", answer_node(team))
    for name in team.scenario.subagents:
        graph.add_node(node := f"subagent_{name}", subagent_node(team, name))
        graph.add_edge("locate", node).add_edge("zoom", node).add_edge(node, "cusp")
    graph.add_conditional_edges(
        "cusp", lambda state: "zoom" if state["step"] == 1 else "answer", ["zoom", "answer"]
    )
    return graph.add_edge(START, "intake").add_edge("answer", END).compile()
