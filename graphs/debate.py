"""A debate: the subagents answer, see how the team voted, and may change their minds.

    cusp run scienceqa --set graph=graphs/debate.py:build --data QUESTIONS

Models that follow each other end in agreement, right or wrong, so watch the first round's scores.
"""

from typing import Any

from cusp_agents import Plan, RoundPlan, Team, build_graph
from cusp_agents.protocol import Condition

OPENING = RoundPlan(asks="question", probe=True)
REBUTTAL = RoundPlan(
    asks="question", sees=["classes"], probe=True, only_if=Condition(signal="doubt", above=0.1)
)


def build(team: Team) -> Any:
    """Hold up to three rounds, for as long as the team doubts. The last pool answers."""
    return build_graph(team, Plan(rounds=[OPENING, REBUTTAL, REBUTTAL], answer_by="pool"))
