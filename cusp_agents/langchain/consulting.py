"""Putting a conversation to a team, from inside someone else's chain or agent."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from cusp_agents.backends.callbacks import backstage, configured
from cusp_agents.calibration.gate_fields import released
from cusp_agents.errors import ScenarioError
from cusp_agents.graph import Team, build_graph, graph_of, trace_of
from cusp_agents.graph.ledger import Ledger
from cusp_agents.graph.replying import message_of
from cusp_agents.graph.team import TeamSource
from cusp_agents.graph.turns import GraphTurn
from cusp_agents.records import Trace

Members = TeamSource | Sequence[object] | Mapping[str, object]


def team_of(given: Members) -> Team:
    """A team, from a scenario or from a list or a dict of members."""
    if isinstance(given, Team):
        return given
    if isinstance(given, Sequence | Mapping) and not isinstance(given, str):
        return Team.of(given)
    return Team(given)


class Consultant:
    """A team's graph, which never pauses here: a gate that would ask a person abstains."""

    def __init__(self, team: Team, record: str | Path | None, *, escalates: bool = True) -> None:
        allowed = ("abstain", "escalate") if escalates else ("abstain",)
        if (gate := team.scenario.gate) and gate.otherwise not in allowed:
            team = team.changed({"gate.otherwise": "abstain"})
        if team.builder and record:
            raise ScenarioError("the team has its own graph: pass record to its build_graph")
        self.team, self.ledger = team, Ledger(team, record)
        self._graph: Any = graph_of(team) if team.builder else build_graph(team, record=record)

    async def consult(
        self, messages: Sequence[Any], config: RunnableConfig | None = None, **settings: Any
    ) -> tuple[AIMessage, Trace]:
        """The team's reply and its trace. `settings` are those of `CallSettings`."""
        config = backstage(config)
        with configured(None):
            state = await self._graph.ainvoke({"messages": [*messages]}, config, context=settings)
        if not state.get("cusp_turn"):
            raise ScenarioError("the team's graph reads no messages: start it with intake_node")
        trace = trace_of(state)
        if self.team.gate and not (trace.decision or trace.error):  # it has no gate node
            decision = self.team.gate.decide(trace)
            kept = trace.answer if decision.action == "answer" else released(decision)
            trace = trace.model_copy(update={"decision": decision, "answer": kept})
        return message_of(trace, GraphTurn.model_validate(state["cusp_turn"])), trace
