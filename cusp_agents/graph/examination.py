"""Cross-examining a trajectory: what a round handed back, and the orchestrator's leading answer."""

from collections.abc import Sequence

from cusp_agents.graph.claims import Subject
from cusp_agents.graph.roles import answer_from, unless_down
from cusp_agents.graph.state import Node, TeamState, Update, plan_of, trace_of
from cusp_agents.graph.team import Team
from cusp_agents.parts.claims import whole_claim
from cusp_agents.records import Answer, Trace

_FRAGMENT_WORDS = 3  # evidence this short is no statement without its instruction


def examination_node(team: Team) -> Node:
    """Make the node that finds the statements which the subagents are to examine next."""

    async def step(state: TeamState) -> Update:
        trace = trace_of(state)
        last = trace.rounds[-1]
        if plan_of(state).at(state["step"]).examines == "handed_back":
            subject = _subject(last.handed_back, last.instruction, last.multiple_choice)
        else:
            leading = await unless_down(answer_from(team, trace, "probe"), Answer)
            subject = _subject(_rivals(leading, trace), trace.question.text, True)
        return {"subject": subject.model_dump(mode="json")}

    return Node(step, "examination")


def _rivals(leading: Answer, trace: Trace) -> list[str]:
    """List the leading answer and the runner-up. Where that is unknown, any option may be it."""
    if leading.status != "ok" or leading.value is None:
        return []
    choices, shares = trace.question.choices, leading.probabilities
    if choices and shares:
        ranked = sorted(range(len(choices)), key=lambda option: -shares[option])
        others = [choices[option] for option in ranked]
    else:
        others = [r.probe.value for r in reversed(trace.rounds) if r.probe and r.probe.value]
    runner_up = [text for text in others if text.casefold() != leading.value.casefold()][:1]
    return [leading.value, *(runner_up or choices)]


def _subject(statements: Sequence[str], question: str, are_answers: bool) -> Subject:
    """Make one claim of each statement, which was given in reply to `question`."""
    distinct = list(dict.fromkeys(statements))
    text, claims, start = "\n".join(distinct), [], 0
    for each in distinct:
        is_fragment = are_answers or len(each.split()) <= _FRAGMENT_WORDS
        statement = f'The answer to "{question}" is: {each}' if is_fragment else ""
        claims.append(whole_claim(text, start, start + len(each), statement))
        start += len(each) + 1
    return Subject(text=text, claims=claims)
