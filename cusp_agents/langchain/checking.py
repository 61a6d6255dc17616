"""How much a team doubts an answer that someone else gave."""

import re

from cusp_agents.consensus.clustering import cluster
from cusp_agents.consensus.opinions import read_option, read_short_answer
from cusp_agents.graph import Team
from cusp_agents.records import Trace
from cusp_agents.replies import read_choice
from cusp_agents.signals import recommended


def _candidates(trace: Trace) -> tuple[list[str], list[float]]:
    """The answers that the team considered, and the weight that it gives to each."""
    answer, choices = trace.answer, trace.question.choices
    if answer is None or answer.value is None:
        return [], []
    if answer.probabilities and answer.choice is not None:
        return choices, answer.probabilities
    if answer.probabilities and trace.rounds[-1].answer is None:
        return trace.rounds[-1].classes, answer.probabilities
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
    """The weight that the team leaves to answers other than `text`, and whether it is theirs."""
    candidates, weights = _candidates(trace)
    if not candidates or (place := await _place(team, trace, candidates, text)) is None:
        return 1.0, False
    agrees = trace.answer is not None and candidates[place] == trace.answer.value
    return max(0.0, 1 - weights[place]), agrees
