"""The graph that carries out a plan, wired from the public nodes."""

import asyncio
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from langgraph.types import Checkpointer, Command

from cusp_agents.backends.images import data_uri
from cusp_agents.consensus import create_aggregator
from cusp_agents.errors import InputError, ScenarioError
from cusp_agents.graph.claims import claims_node
from cusp_agents.graph.cusp import cusp_node, first_members
from cusp_agents.graph.direct import direct_node
from cusp_agents.graph.examination import examination_node
from cusp_agents.graph.gate import gate_node, person_node
from cusp_agents.graph.intake import intake_node
from cusp_agents.graph.ledger import Ledger
from cusp_agents.graph.reply import reply_node, to_reply
from cusp_agents.graph.roles import (
    answer_node,
    captioner_node,
    escalation_node,
    orchestrator_node,
    probe_node,
    subagent_node,
)
from cusp_agents.graph.state import CallSettings, Node, Route, TeamInput, TeamState, fields_of
from cusp_agents.graph.team import Team, TeamSource
from cusp_agents.plans import Plan
from cusp_agents.support.validation import suggest, validate

_SUBAGENT = "subagent_"
_OPENING_NODES = {"instruction": "orchestrator", "claims": "claims"}  # by what a round asks
_KEYS = tuple(TeamInput.__annotations__)


def _is_nested(config: RunnableConfig | None) -> bool:
    return bool(ensure_config(config)["configurable"].get("checkpoint_ns"))


def _reference(picture: Any) -> Any:
    """Pictures as text, which a checkpointer can hold."""
    if isinstance(picture, list | tuple):
        return [_reference(each) for each in picture]
    if picture is None or isinstance(picture, str):
        return picture
    return str(picture) if isinstance(picture, Path) else data_uri(picture)


def _check_input(input: Any, nested: bool) -> Any:
    """The input as the nodes take it. A parent graph gives all its state, and may have any key."""
    if input is None or isinstance(input, Command):
        return input
    if isinstance(input, str | list):
        raise InputError('the input is no dict: give {"messages": [...]} or {"question": ...}')
    fields = fields_of(input)
    if not nested and (unknown := [str(key)[:80] for key in fields if key not in _KEYS]):
        raise InputError(f"the graph takes no key '{unknown[0]}'; {suggest(unknown[0], _KEYS)}")
    given = {key: fields[key] for key in _KEYS if fields.get(key) is not None}
    if given.get("question") and (messages := given.pop("messages", None)) and not nested:
        earlier = messages if isinstance(messages, list) else [messages]
        given["messages"] = [*earlier, ("user", given.pop("question"))]
    return given | {key: _reference(given[key]) for key in ("image", "images") if key in given}


def _with_settings(options: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(context := options.get("context"), Mapping):
        return options
    return options | {"context": validate(CallSettings, context, "the context")}


def _own(result: Any) -> Any:
    """Without a conversation, a parent's `messages` must not be replaced by an empty list."""
    if isinstance(result, dict) and result.get("messages") == []:
        del result["messages"]
    return result


class TeamGraph(CompiledStateGraph[TeamState, CallSettings, TeamInput, TeamState]):
    """A compiled graph that checks its input, which every way of calling it passes through."""

    @classmethod
    def of(cls, compiled: CompiledStateGraph[Any, Any, Any, Any]) -> Self:
        """Add the checks to a compiled graph."""
        return cls(**{k: v for k, v in vars(compiled).items() if k != "__orig_class__"})

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        given = _check_input(input, _is_nested(config))
        yield from super().stream(given, config, **_with_settings(options))

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        given = await asyncio.to_thread(_check_input, input, _is_nested(config))
        chunks: Any = super().astream(given, config, **_with_settings(options))
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return _own(super().invoke(input, config, **options))

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Any:
        return _own(await super().ainvoke(input, config, **options))


Graph = CompiledStateGraph[TeamState, CallSettings, TeamInput, TeamState]


class _Wiring:
    """The nodes that a plan needs, and the routes between them."""

    def __init__(self, team: Team, plan: Plan, given: Mapping[str, Any]) -> None:
        self.plan, self.gate = plan, team.gate
        self.aggregator = create_aggregator(team.rule, team.scenario.fit, plan)
        added = [name.removeprefix(_SUBAGENT) for name in given if name.startswith(_SUBAGENT)]
        self.members = list(dict.fromkeys([*team.scenario.subagents, *added]))
        self.agents = [_SUBAGENT + name for name in self.members]
        self.nodes = {str(node.name): node for node in self._own_nodes(team)}
        for name in given:
            if name not in self.nodes and name not in self.agents:
                raise ScenarioError(
                    f"the graph has no node '{name}': name a new subagent subagent_NAME, "
                    f"or replace one of: {', '.join(self.nodes)}"
                )
        self.nodes |= given

    def _own_nodes(self, team: Team) -> Iterator[Node]:
        rounds, gate = self.plan.rounds, team.scenario.gate
        yield intake_node(team, self.plan)
        yield from (subagent_node(team, name) for name in team.scenario.subagents)
        yield cusp_node(team, members=self.members)
        yield answer_node(team)
        if any(each.needs_caption for each in rounds):
            yield captioner_node(team)
        if any(each.asks == "instruction" for each in rounds):
            yield orchestrator_node(team)
        if any(each.checks_reply for each in rounds):
            yield claims_node(team)
        if any(each.is_examination for each in rounds):
            yield examination_node(team)
        if team.scenario.ask_directly and self.plan.answer_by == "orchestrator":
            yield direct_node(team)
        if any(each.probe for each in rounds):
            yield probe_node(team)
        if gate:
            yield gate_node(team)
        if gate and gate.otherwise != "abstain":
            yield person_node() if gate.otherwise == "ask" else escalation_node(team)

    def to_subagents(self, state: TeamState) -> list[str]:
        if state["error"]:
            return [END]
        planned = self.plan.at(state["step"]).members or self.members
        due = state.get("asking") or first_members(self.aggregator, state["step"], planned)
        return [_SUBAGENT + name for name in due]

    def after_caption(self, state: TeamState) -> list[str]:
        plan = self.plan.at(state["step"])
        opening = "examination" if plan.is_examination else _OPENING_NODES.get(plan.asks)
        return [opening] if opening and not state["error"] else self.to_subagents(state)

    def to_round(self, state: TeamState) -> list[str]:
        so_far = (self.plan.at(round_["step"]) for round_ in state["rounds"])
        if self.plan.at(state["step"]).needs_caption and not any(r.needs_caption for r in so_far):
            return ["captioner"]
        return self.after_caption(state)

    def after_cusp(self, state: TeamState) -> list[str]:
        if state["evidence"]:  # the round goes on, with another wave or another member
            return self.to_subagents(state)
        if any(each.is_examination for each in self.plan.rounds[state["step"] :][:1]):
            return self.to_round(state)  # the probe and the gate wait for what survives
        deciding = self.gate and self.gate.adaptive and len(state["rounds"]) > self.gate.from_round
        if deciding or state["step"] >= len(self.plan.rounds):
            return ["answer"]
        if self.plan.at(state["rounds"][-1]["step"]).probe:
            return [*self.to_round(state), "probe"]
        return self.to_round(state)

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
        if "direct" in self.nodes:
            graph.add_edge("intake", "direct")
        for agent in self.agents:
            graph.add_edge(agent, "cusp")
        starts = ["captioner", "orchestrator", "claims", "examination", *self.agents]
        again = starts if self.gate and self.gate.adaptive else []
        for source, router, targets in (
            ("intake", self.to_round, starts),
            ("captioner", self.after_caption, [*starts[1:], END]),
            ("orchestrator", self.to_subagents, [*self.agents, END]),
            ("claims", self.to_subagents, [*self.agents, END]),
            ("examination", self.to_subagents, [*self.agents, END]),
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
    """Compile the graph that carries out a team's protocol, or a scenario's own `graph`.

    It takes `messages`, and adds an `AIMessage`; or `question`, `images`, `choices` and `hint`.
    `trace_of` types its result. Its context is a `CallSettings`.

    Args:
        plan: A protocol in place of the scenario's.
        nodes: Nodes of your own, in place of those of the same name. One called subagent_NAME
            may be new: it is a further subagent, which reads the state and adds to `evidence`.
        record: A run folder, to which each trace is added. Several processes can share one.

    >>> from cusp_agents import trace_of
    >>> team = Team.of({"a": lambda image, text: "May", "b": lambda image, text: "April"})
    >>> state = build_graph(team).invoke({"question": "Which month?", "choices": ["May", "April"]})
    >>> trace_of(state).answer.doubt
    0.5
    """
    if not isinstance(team, Team) and (team := Team(team)).builder:
        if record:
            raise ScenarioError("the scenario has its own graph: pass record to its build_graph")
        return cast(Graph, graph_of(team).copy({"checkpointer": checkpointer}))
    plan = team.check_plan(plan or team.plan)
    wiring = _Wiring(team, plan, nodes or {})
    graph = wiring.graph(Ledger(team, record))
    stages = len(wiring.members)  # an aggregator may ask them one at a time
    steps = 9 + sum(4 + 2 * stages * (1 + len(each.stops)) for each in plan.rounds)
    compiled = graph.compile(checkpointer=checkpointer, name=team.scenario.name)
    return TeamGraph.of(compiled).with_config(recursion_limit=steps)


def graph_of(team: Team) -> Pregel[Any, Any, Any, Any]:
    """Build the graph that `run` and `ask` use: the team's own if it has one, or else ours."""
    builder = team.builder or build_graph
    graph = builder if isinstance(builder, Pregel) else builder(team)
    if not isinstance(graph, Pregel):
        raise ScenarioError(
            f"{team.scenario.graph} gives a {type(graph).__name__}: return graph.compile()"
        )
    return graph
