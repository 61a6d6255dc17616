"""The graph that carries out a plan, wired from the public nodes."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, cast

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from langgraph.types import Checkpointer

from cusp_agents.errors import ScenarioError
from cusp_agents.graph.context import CallSettings
from cusp_agents.graph.entrance import TeamGraph
from cusp_agents.graph.ledger import Ledger
from cusp_agents.graph.nodes.answer import answer_node
from cusp_agents.graph.nodes.base import Route
from cusp_agents.graph.nodes.captioner import captioner_node
from cusp_agents.graph.nodes.cusp import cusp_node
from cusp_agents.graph.nodes.escalation import escalation_node
from cusp_agents.graph.nodes.gate import gate_node
from cusp_agents.graph.nodes.intake import intake_node
from cusp_agents.graph.nodes.orchestrator import orchestrator_node
from cusp_agents.graph.nodes.person import person_node
from cusp_agents.graph.nodes.probe import probe_node
from cusp_agents.graph.nodes.reply import reply_node, to_reply
from cusp_agents.graph.nodes.subagent import subagent_node
from cusp_agents.graph.routing import due_members
from cusp_agents.graph.state import TeamInput, TeamState
from cusp_agents.graph.team import Team, TeamSource
from cusp_agents.plans import Plan

Graph = CompiledStateGraph[TeamState, CallSettings, TeamInput, TeamState]


class _Wiring:
    """The nodes that a plan needs, and the routes between them."""

    def __init__(self, team: Team, plan: Plan, given: Mapping[str, Any]) -> None:
        self.plan, self.gate, self.fit = plan, team.gate, team.scenario.fit
        own = [subagent_node(team, name) for name in team.scenario.subagents]
        made = [intake_node(team, plan), *own, cusp_node(team), answer_node(team)]
        made += [captioner_node(team)] * any(each.needs_caption for each in plan.rounds)
        made += [orchestrator_node(team)] * any(each.asks == "instruction" for each in plan.rounds)
        made += [probe_node(team)] * any(each.probe for each in plan.rounds)
        if spec := team.scenario.gate:
            others = {"ask": [person_node()], "escalate": [escalation_node(team)], "abstain": []}
            made += [gate_node(team), *others[spec.otherwise]]
        self.nodes = {str(node.name): node for node in made}
        for name in given:
            if name not in self.nodes and not name.startswith("subagent_"):
                raise ScenarioError(
                    f"the graph has no node '{name}': name a new subagent subagent_NAME, "
                    f"or replace one of: {', '.join(self.nodes)}"
                )
        self.nodes |= given
        self.agents = [name for name in self.nodes if name.startswith("subagent_")]

    def to_subagents(self, state: TeamState) -> list[str]:
        chosen = [f"subagent_{name}" for name in due_members(state, self.fit)]
        return [END] if state["error"] else chosen or self.agents

    def after_caption(self, state: TeamState) -> list[str]:
        instructed = self.plan.at(state["step"]).asks == "instruction" and not state["error"]
        return ["orchestrator"] if instructed else self.to_subagents(state)

    def to_round(self, state: TeamState) -> list[str]:
        so_far = (self.plan.at(round_["step"]) for round_ in state["rounds"])
        first = self.plan.at(state["step"]).needs_caption > any(r.needs_caption for r in so_far)
        return ["captioner"] if first else self.after_caption(state)

    def after_cusp(self, state: TeamState) -> list[str]:
        if state["evidence"]:  # the round goes on, with another wave or another member
            return self.to_subagents(state)
        deciding = self.gate and self.gate.adaptive and len(state["rounds"]) > self.gate.from_round
        if deciding or state["step"] >= len(self.plan.rounds):
            return ["answer"]
        return self.to_round(state) + ["probe"] * self.plan.at(state["rounds"][-1]["step"]).probe

    def after_gate(self, state: TeamState) -> list[str]:
        if state["decision"] is None:
            return self.to_round(state)
        return [action if (action := state["decision"]["action"]) in ("ask", "escalate") else END]

    def graph(self, ledger: Ledger) -> StateGraph[TeamState, CallSettings, TeamInput, TeamState]:
        graph = StateGraph(TeamState, CallSettings, input_schema=TeamInput)
        for name, node in self.nodes.items():
            graph.add_node(name, ledger.around(name, node))
        graph.add_node("reply", reply_node(ledger.keep), defer=True)  # after all others
        graph.add_conditional_edges("intake", Route(to_reply, "to_reply"), ["reply"])
        graph.add_edge(START, "intake").add_edge("answer", "gate" if self.gate else END)
        for agent in self.agents:
            graph.add_edge(agent, "cusp")
        starts = ["captioner", "orchestrator", *self.agents]
        again = starts if self.gate and self.gate.adaptive else []
        for source, router, targets in (
            ("intake", self.to_round, starts),
            ("captioner", self.after_caption, [*starts[1:], END]),
            ("orchestrator", self.to_subagents, [*self.agents, END]),
            ("cusp", self.after_cusp, [*starts, "probe", "answer"]),
            ("gate", self.after_gate, [*again, "ask", "escalate", END]),
        ):
            ends: dict[Hashable, str] = {t: t for t in targets if t in self.nodes or t == END}
            if source in self.nodes:
                graph.add_conditional_edges(source, Route(router), ends)
        return graph


def build_graph(
    team: TeamSource = "demo",
    plan: Plan | None = None,
    *,
    nodes: Mapping[str, Any] | None = None,
    checkpointer: Checkpointer = None,
    record: str | Path | None = None,
) -> Graph:
    """The compiled graph that carries out a team's protocol, or a scenario's own `graph`.

    It takes `messages`, and adds an `AIMessage`; or `question`, `images`, `choices` and `hint`.
    `trace_of` types its result. Its context is a `CallSettings`.

    Args:
        plan: A protocol in place of the scenario's.
        nodes: Nodes of your own, in place of those of the same name. One called subagent_NAME
            may be new: it is a further subagent, which reads the state and adds to `evidence`.
        record: A run folder, to which each trace is added. Several processes can share one.
    """
    if not isinstance(team, Team) and (team := Team(team)).builder:
        if record:
            raise ScenarioError("the scenario has its own graph: pass record to its build_graph")
        return cast(Graph, graph_of(team).copy({"checkpointer": checkpointer}))
    plan, fit = team.checked(plan or team.plan), team.scenario.fit
    graph = _Wiring(team, plan, nodes or {}).graph(Ledger(team, record))
    stages = len(fit.stages) if fit else 1
    steps = 9 + sum(4 + 2 * stages * (1 + len(each.waves)) for each in plan.rounds)
    compiled = graph.compile(checkpointer=checkpointer, name=team.scenario.name)
    return TeamGraph.of(compiled).with_config(recursion_limit=steps)


def graph_of(team: Team) -> Pregel[Any, Any, Any, Any]:
    """The graph that `run` and `ask` use: the team's own if it has a builder, or else ours."""
    builder = team.builder or build_graph
    graph = builder if isinstance(builder, Pregel) else builder(team)
    if not isinstance(graph, Pregel):
        raise ScenarioError(
            f"{team.scenario.graph} gives a {type(graph).__name__}: return graph.compile()"
        )
    return graph
