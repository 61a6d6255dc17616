"""The gate's nodes: deciding, asking a person, and escalating to a stronger model."""

from langgraph.types import interrupt

from cusp_agents.graph.asking import Speaker, answer_in
from cusp_agents.graph.intake import images_of
from cusp_agents.graph.state import TeamState, Update, question_of, rounds_of, trace_of
from cusp_agents.graph.subagents import static_prompt
from cusp_agents.graph.team import Team
from cusp_agents.records import Answer, Draw, Slot
from cusp_agents.support.text import encodable


async def gate(team: Team, state: TeamState) -> Update:
    """Accept the answer or withhold it. An adaptive gate may leave that to a later round."""
    assert team.gate is not None
    assert team.scenario.gate is not None
    decision = team.gate.decide(trace_of(state), team.scenario.gate.otherwise)
    if decision.action == "answer":
        return {"decision": decision.model_dump(mode="json")}
    if team.gate.adaptive and len(state["rounds"]) < team.scenario.rounds:
        return {"answer": None}
    return {"decision": decision.model_dump(mode="json"), "answer": None}


async def ask_person(team: Team, state: TeamState) -> Update:
    """Pause until a person answers. A resumed node starts again, so this one calls no model."""
    question, rounds = question_of(state), rounds_of(state)
    request = {
        "question": question.text,
        "choices": question.choices,
        "images": question.images,
        "decision": state["decision"],
        "why": [round_.explanation.text for round_ in rounds if round_.explanation],
    }
    while True:
        reply = encodable(str(interrupt(request)))
        if reply in question.choices:
            found = Answer(text=reply, value=reply, choice=question.choices.index(reply))
        else:
            found = answer_in(Draw(text=reply), question.choices)
        if found.status == "ok":
            return {"answer": found.model_dump(mode="json")}
        request = request | {"problem": f"{reply[:80]!r} cannot be read: {found.error}"}


async def escalate(team: Team, state: TeamState) -> Update:
    """Put the question and its images to the stronger model."""
    assert team.scenario.gate is not None
    spec, question = team.scenario.gate.escalation, question_of(state)
    assert spec is not None
    slot = Slot(item=question.id, role="escalation")
    images = await images_of(team, question)
    speaker = Speaker(team, "gate.escalation", slot, spec.max_tokens, images)
    draw = await speaker.reply(static_prompt(team, question, question.choices), spec.temperature)
    return {"answer": answer_in(draw, question.choices).model_dump(mode="json")}
