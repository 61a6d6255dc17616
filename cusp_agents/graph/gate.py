"""The gate's node, and the one that asks a person about what it does not accept."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from langgraph.types import interrupt

from cusp_agents.consensus.opinions import unwrap
from cusp_agents.errors import BackendUnavailable, InputError, ScenarioError
from cusp_agents.graph.state import (
    Json,
    Node,
    TeamState,
    Update,
    plan_of,
    question_of,
    rounds_of,
    trace_of,
)
from cusp_agents.graph.team import Team
from cusp_agents.parts.review import (
    apply_decision,
    finish,
    held_back,
    is_structured,
    read_corrections,
)
from cusp_agents.protocol.client import answer_given
from cusp_agents.records import Answer, Trace
from cusp_agents.store import Label
from cusp_agents.support.text import encodable


def gate_node(team: Team) -> Node:
    """Make the node that accepts or withholds the answer. An adaptive gate may wait a round."""
    gate, spec = team.gate, team.scenario.gate
    if gate is None or spec is None:
        raise ScenarioError("the scenario has no gate: add a [gate] table")

    unchecked = bool(gate.models)

    async def step(state: TeamState) -> Update:
        nonlocal unchecked
        if unchecked:  # a graph that a user invokes has not looked at the models' digests yet
            with suppress(BackendUnavailable):
                await team.check(images=False, outages=True)
                unchecked = False
        trace = team.apply_gate(trace_of(state), spec.otherwise)
        is_accepted = trace.decision is not None and trace.decision.action == "answer"
        if gate.adaptive and not is_accepted and state["step"] < len(plan_of(state).rounds):
            return {"answer": None}
        return trace.model_dump(mode="json", include={"decision", "answer"})

    return Node(step, "gate")


def _read(reply: object, choices: Sequence[str]) -> Answer:
    reply = reply["answer"] if isinstance(reply, Mapping) and "answer" in reply else unwrap(reply)
    if not isinstance(reply, str | int | float):
        error = 'give text, a message or {"answer": text}'
        return Answer(status="unreadable", text=str(reply), error=error)
    return answer_given(encodable(str(reply)), choices)


def ask_person(request: Json) -> Answer:
    """Interrupt with `request` until the reply can be read as an answer to its `choices`."""
    while (found := _read(interrupt(request), request["choices"])).status != "ok":
        request = request | {"problem": f"{found.text[:80]!r} cannot be read: {found.error}"}
    return found


def _ask_for_fields(trace: Trace, request: Json) -> Json:
    """Interrupt until each held-back field has a value. The person may give a few at a time."""
    corrections: Json = {}
    problem: Json = {}
    while pending := finish(trace, corrections).pending:
        held = [each.model_dump() for each in held_back(trace) if each.name in pending]
        reply = interrupt(request | {"fields": held} | problem)
        try:
            if not isinstance(reply, Mapping):
                raise InputError(f'give values by name, as in {{"{pending[0]}": ...}}')
            given = {str(name): value for name, value in reply.items()}
            if pending == [""] and "" not in given:  # so the reply is the whole object
                given = {"": given}
            corrections, problem = read_corrections(trace, corrections | given), {}
        except InputError as error:
            problem = {"problem": str(error)}
    return corrections


async def _ask(state: TeamState) -> Update:
    question, rounds = question_of(state), rounds_of(state)
    request = {
        "question": question.text,
        "choices": question.choices,
        "images": question.images,
        "decision": state["decision"],
        "why": [round_.explanation.text for round_ in rounds if round_.explanation],
    }
    if (trace := trace_of(state)).decision and is_structured(trace):
        trace = apply_decision(trace, trace.decision, _ask_for_fields(trace, request))
        return trace.model_dump(mode="json", include={"decision", "answer"})
    return {"answer": ask_person(request).model_dump(mode="json")}


def answer_from_labels(state: TeamState, labels: Sequence[Label]) -> Update | None:
    """Answer an interrupt with what a person has stored in the run. None if that is too little."""
    trace = trace_of(state)
    question = trace.question.model_copy(update={"answer": None})
    for label in labels:
        question = label.on(question)
    if trace.decision and is_structured(trace):
        if finish(trace, question.corrections).pending:
            return None
        trace = apply_decision(trace, trace.decision, question.corrections)
        return trace.model_dump(mode="json", include={"decision", "answer"})
    if (gold := question.gold_text) is None:
        return None
    choice = question.answer if isinstance(question.answer, int) else None
    return {"answer": Answer(text=gold, value=gold, choice=choice).model_dump(mode="json")}


def person_node() -> Node:
    """Make the node that pauses for a person. It starts again on resuming, so calls no model."""
    return Node(_ask, "ask")
