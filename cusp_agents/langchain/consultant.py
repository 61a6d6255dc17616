"""Putting a conversation to a team from someone else's chain, and judging an answer by its pool."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from cusp_agents.backends.callbacks import configured, internal_config
from cusp_agents.consensus.clustering import cluster
from cusp_agents.consensus.opinions import read_option, read_short_answer
from cusp_agents.errors import ScenarioError
from cusp_agents.graph import Team, build_graph, graph_of, trace_of
from cusp_agents.graph.ledger import Ledger
from cusp_agents.graph.reply import GraphTurn, message_of
from cusp_agents.graph.team import TeamSource
from cusp_agents.records import Trace
from cusp_agents.replies import read_choice
from cusp_agents.signals import recommended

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
        self, messages: Sequence[Any], config: RunnableConfig | None = None, **settings: Any
    ) -> tuple[AIMessage, Trace]:
        """Get the team's reply and its trace. `settings` are those of `CallSettings`."""
        config = internal_config(config)
        with configured(None):
            state = await self._graph.ainvoke({"messages": [*messages]}, config, context=settings)
        if not state.get("cusp_turn"):
            raise ScenarioError("the team's graph reads no messages: start it with intake_node")
        trace = self.team.apply_gate(trace_of(state))  # its own graph may have no gate node
        return message_of(trace, GraphTurn.model_validate(state["cusp_turn"])), trace


def _candidates(trace: Trace) -> tuple[list[str], list[float]]:
    """The answers that the team considered, and the weight that it gives to each."""
    answer, choices = trace.team_answer, trace.question.choices
    if answer is None or answer.value is None:
        return [], []
    if answer.probabilities and answer.choice is not None:
        return choices, answer.probabilities
    last = trace.rounds[-1]
    is_of_one_round = last.answer is None or len(trace.rounds) == 1
    if answer.probabilities and is_of_one_round and not last.fields:
        return last.classes, answer.probabilities
    found = recommended(trace)  # an orchestrator's text, or a mixture, does not list its rivals
    return [answer.value], [1 - found[1] if found else 0.0]


async def _place(team: Team, trace: Trace, candidates: list[str], text: str) -> int | None:
    """Which of the candidates the answer `text` is."""
    question, rule = trace.question, team.scenario.judge.classes
    if question.choices:
        option = read_option(text, question.choices).claim
        return candidates.index(option) if option in candidates else None
    if (claim := read_short_answer(text, question.text, rule).claim) is None:
        return None
    *known, own = (await cluster([*candidates, claim], team.judge, question.text, rule=rule)).labels
    if own is not None and own in known:
        return known.index(own)
    # Prose may assert one of them. Nobody was shown letters, so only its very words count.
    index = read_choice(text, candidates)
    named = index is not None and rf"(?<!\w){re.escape(candidates[index])}(?!\w)"
    return index if named and re.search(named, text, re.IGNORECASE) else None


async def doubt_in(team: Team, trace: Trace, text: str) -> tuple[float, bool]:
    """Give the weight that the team leaves to answers but `text`, and whether it agrees."""
    candidates, weights = _candidates(trace)
    if not candidates or (place := await _place(team, trace, candidates, text)) is None:
        return 1.0, False
    agrees = trace.team_answer is not None and candidates[place] == trace.team_answer.value
    return max(0.0, 1 - weights[place]), agrees
