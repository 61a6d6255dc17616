"""Putting a conversation to a team from someone else's chain."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from cusp_agents.backends.callbacks import configured, internal_config
from cusp_agents.errors import ScenarioError
from cusp_agents.graph import Team, build_graph, graph_of, trace_of
from cusp_agents.graph.ledger import Ledger
from cusp_agents.graph.reply import GraphTurn, message_of
from cusp_agents.graph.team import TeamSource
from cusp_agents.records import Trace

Members = TeamSource | Sequence[object] | Mapping[str, object]


def team_of(given: Members) -> Team:
    """Make a team from a scenario, or from a list or a dict of members."""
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
        self,
        messages: Sequence[Any],
        config: RunnableConfig | None = None,
        reply_to_check: str = "",
        **settings: Any,
    ) -> tuple[AIMessage, Trace]:
        """Get the team's reply and its trace. `settings` are those of `CallSettings`."""
        config = internal_config(config)
        given = {"messages": [*messages], "reply_to_check": reply_to_check}
        with configured(None):
            state = await self._graph.ainvoke(given, config, context=settings)
        if not state.get("cusp_turn"):
            raise ScenarioError("the team's graph reads no messages: start it with intake_node")
        trace = self.team.apply_gate(trace_of(state))  # its own graph may have no gate node
        return message_of(trace, GraphTurn.model_validate(state["cusp_turn"])), trace
