"""The two graphs, a trajectory and a static ensemble, from the same nodes."""

from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from pathlib import Path
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from cusp_agents.consensus.answers import pooled_answer
from cusp_agents.consensus.waves import wave_sizes
from cusp_agents.graph import gating, orchestrator, subagents
from cusp_agents.graph.intake import intake
from cusp_agents.graph.nodes import Node, Route
from cusp_agents.graph.state import TeamInput, TeamState, Update, question_of, rounds_of
from cusp_agents.graph.team import Team
from cusp_agents.scenario import Scenario

Graph = CompiledStateGraph[TeamState, None, TeamInput, TeamState]
Router = Callable[[TeamState], list[str]]


async def _winner(team: Team, state: TeamState) -> Update:
    found = pooled_answer(rounds_of(state)[0], bool(question_of(state).choices))
    return {"answer": found.model_dump(mode="json")}


class _Builder:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.graph = StateGraph(TeamState, input_schema=TeamInput)
        self.agents = [f"subagent_{name}" for name in team.scenario.subagents]
        self.node("intake", intake)
        for node, name in zip(self.agents, team.scenario.subagents, strict=True):
            self.graph.add_node(node, Node(partial(subagents.subagent, team, name), node))
            self.graph.add_edge(node, "cusp")
        self.node("cusp", subagents.cusp)
        self.graph.add_edge(START, "intake")

    def node(
        self, name: str, step: Callable[[Team, TeamState], Coroutine[Any, Any, Update]]
    ) -> None:
        self.graph.add_node(name, Node(partial(step, self.team), name))

    def branch(self, source: str, router: Router, *targets: str) -> None:
        ends: dict[Hashable, str] = {target: target for target in targets}
        self.graph.add_conditional_edges(source, Route(router), ends)

    def unless_failed(self, source: str, *targets: str) -> None:
        self.branch(source, lambda s: [END] if s["error"] else [*targets], *targets, END)

    def after_cusp(self, router: Router, *targets: str) -> None:
        waves = self.agents if len(wave_sizes(self.team.scenario)) > 1 else []
        self.branch("cusp", lambda s: self.agents if s["wave"] else router(s), *targets, *waves)

    def static(self) -> None:
        self.node("answer", _winner)
        for agent in self.agents:
            self.graph.add_edge("intake", agent)
        self.after_cusp(lambda _: ["answer"], "answer")

    def trajectory(self) -> None:
        scenario, gate = self.team.scenario, self.team.gate
        self.node("captioner", orchestrator.caption)
        self.node("orchestrator", orchestrator.instruct)
        self.node("answer", orchestrator.answer)
        self.graph.add_edge("intake", "captioner")
        self.unless_failed("captioner", "orchestrator")
        self.unless_failed("orchestrator", *self.agents)
        onward = ["orchestrator"]
        if scenario.probe:
            self.node("probe", orchestrator.probe)
            onward.append("probe")
        enough = gate.from_round + 1 if gate and gate.adaptive else scenario.rounds
        self.after_cusp(
            lambda s: onward if len(s["rounds"]) < enough else ["answer"], *onward, "answer"
        )

    def ending(self) -> None:
        spec, gate = self.team.scenario.gate, self.team.gate
        if spec is None or gate is None:
            self.graph.add_edge("answer", END)
            return
        self.node("gate", gating.gate)
        self.graph.add_edge("answer", "gate")
        steps = {"ask": gating.ask_person, "escalate": gating.escalate}
        targets = ["orchestrator"] * gate.adaptive
        if spec.otherwise in steps:
            self.node(spec.otherwise, steps[spec.otherwise])
            self.graph.add_edge(spec.otherwise, END)
            targets.append(spec.otherwise)

        def route(state: TeamState) -> list[str]:
            action = state["decision"]["action"] if state["decision"] else "orchestrator"
            return [action if action in targets else END]

        self.branch("gate", route, *targets, END)


def build_graph(
    team: Team | Scenario | str | Path = "demo", *, checkpointer: Checkpointer = None
) -> Graph:
    """The compiled graph of a team or a scenario: a trajectory or a static ensemble.

    It takes `question`, `images` (paths), `choices` and `hint`. `trace_of` types its result.
    """
    team = team if isinstance(team, Team) else Team(team)
    scenario, builder = team.scenario, _Builder(team)
    if scenario.kind == "static":
        builder.static()
    else:
        builder.trajectory()
    builder.ending()
    steps = 8 + scenario.rounds * (3 + 2 * len(wave_sizes(scenario)))
    graph = builder.graph.compile(checkpointer=checkpointer, name=scenario.name)
    return graph.with_config(recursion_limit=steps)
