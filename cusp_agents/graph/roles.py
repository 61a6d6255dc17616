"""The nodes that call the team's models: captioner, orchestrator, subagents and escalation."""

from collections.abc import Awaitable
from dataclasses import replace
from typing import TypeVar

from cusp_agents import telemetry
from cusp_agents.consensus.rounds import wave_sizes
from cusp_agents.errors import AccessDenied, Queued, RequestRejected, ServerDown
from cusp_agents.graph.claims import draw_support
from cusp_agents.graph.pictures import images_of, read_pictures
from cusp_agents.graph.state import (
    Node,
    TeamState,
    Update,
    apply_call_settings,
    plan_of,
    question_of,
    rounds_of,
    trace_of,
)
from cusp_agents.graph.team import Team
from cusp_agents.parts.objects import json_object
from cusp_agents.parts.review import apply_decision, escalated
from cusp_agents.plans import RoundPlan
from cusp_agents.protocol.claims import write_replies
from cusp_agents.protocol.client import RoleClient
from cusp_agents.protocol.objects import ObjectDraws
from cusp_agents.protocol.roles import (
    answer_directly,
    describe_scene,
    write_answer,
    write_instruction,
)
from cusp_agents.protocol.subagents import Task, draw_opinion
from cusp_agents.records import Answer, Branch, Opinion, Question, Role, Sample, Slot, Trace
from cusp_agents.scenario import Scenario, SubagentSpec
from cusp_agents.scenario.prompts import Prompts
from cusp_agents.store.journal import current_journal

Reply = TypeVar("Reply", Sample, Answer)

_OUTAGES = (ServerDown, AccessDenied)


def _survive(outage: Exception) -> str:
    """Give an outage's cause for the record. In a run, which can resume, raise it instead."""
    journal = current_journal()
    if journal and journal.stops_at_outage:
        raise outage
    return str(outage)


async def unless_down(call: Awaitable[Reply], kind: type[Reply]) -> Reply:
    """Await a role's reply. If its provider is down, give a failed one."""
    try:
        return await call
    except _OUTAGES as outage:
        return kind(status="failed", error=_survive(outage))


def captioner_node(team: Team) -> Node:
    """Make the node that describes the scene once, knowing nothing of the question."""

    async def step(state: TeamState) -> Update:
        question = question_of(state)
        if "captioner" not in team.backends or not question.images or state.get("caption"):
            return {}
        slot = Slot(item=question.id, role="captioner")
        client = team.speaker(slot, await images_of(team, question))
        found = await unless_down(describe_scene(client), Sample)
        if found.status in ("ok", "refused"):  # the rounds can do without a caption
            return {"caption": found.claim}
        return {"error": f"the captioner failed: {found.error}", "failed_role": "captioner"}

    return Node(step, "captioner")


def orchestrator_node(team: Team) -> Node:
    """Make the node that writes the next `instruction`, from the evidence so far."""

    async def step(state: TeamState) -> Update:
        trace, plan = trace_of(state), plan_of(state).at(state["step"])
        slot = Slot(item=trace.question.id, role="orchestrator", round=len(trace.rounds))
        found = await unless_down(write_instruction(team.speaker(slot), trace, plan), Sample)
        if found.claim is None:
            cause = f"the orchestrator gave no instruction for R{slot.round}: {found.error}"
            return {"error": cause, "failed_role": "orchestrator"}
        return {"instruction": found.claim}

    return Node(step, "orchestrator")


def _due(scenario: Scenario, plan: RoundPlan, name: str, wave: int) -> list[tuple[int, float]]:
    """The (number, temperature) of the draws that a subagent owes in this wave."""
    main = [] if wave else [(0, scenario.main_temperature)]
    if scenario.subagents[name].deterministic:
        return main
    main = main if plan.draws_main else []
    start, end = [0, *wave_sizes(scenario, plan)][wave : wave + 2]
    return main + [(number, scenario.temperature) for number in range(start + 1, end + 1)]


def _failed(opinion: Opinion, due: list[tuple[int, float]], cause: str) -> Opinion:
    """`opinion` with a failure in place of each sample that was due."""
    failure = Sample(status="failed", error=cause)
    main = failure if any(number == 0 for number, _ in due) else opinion.main
    samples = opinion.samples + [failure] * max(1, sum(number > 0 for number, _ in due))
    return opinion.model_copy(update={"main": main, "samples": samples})


def _task(state: TeamState, spec: SubagentSpec, instruction: str, prompts: Prompts) -> Task:
    """Gather what a subagent is told. Earlier rounds are read only if it sees them."""
    plan, question = plan_of(state), question_of(state)
    round_plan = plan.at(state["step"])
    if "hint" in spec.without:
        question = question.model_copy(update={"hint": ""})
    rounds = rounds_of(state) if round_plan.sees else []
    known = Trace(question=question, plan=plan, caption=state.get("caption"), rounds=rounds)
    return Task.of(round_plan, known, instruction, prompts)


def subagent_node(team: Team, name: str, role: Role = "subagent") -> Node:
    """Make the node that adds the opinion of the subagent `name` to `evidence`.

    An outage of its provider stops a run, which can resume. Anywhere else it degrades the round.
    """
    spec = team.member(name)

    async def step(state: TeamState) -> Update:
        question, own = question_of(state), state["instructions"].get(name)
        index = len(state["rounds"])
        if plan_of(state).at(state["step"]).is_examination:
            index -= 1
        slot = Slot(item=question.id, role=role, agent=name, round=index)
        images = await images_of(team, question, spec.view, state.get("crop") or spec.crop)
        client = team.speaker(slot, images)
        task = _task(state, spec, own or state["instruction"], client.prompts)
        if spec.reads and images:
            try:
                read = await read_pictures(team, slot, images, spec.reads)
            except RequestRejected as error:
                return {"evidence": {name: {"agent": name, "error": str(error)}}}
            except _OUTAGES as outage:
                return {"evidence": {name: {"agent": name, "error": _survive(outage)}}}
            text = client.prompts.render("read", **read).text
            task = replace(task, context=f"{task.context}\n{text}".strip())
        so_far = state["evidence"].get(name) or {"agent": name, "instruction": own}
        due = _due(apply_call_settings(team.scenario), task.plan, name, state["wave"])
        with telemetry.span(f"invoke_agent {name}", telemetry.agent_attributes(name)):
            opinion = Opinion.model_validate(so_far)
            try:
                if task.plan.asks == "claims":
                    samples = await draw_support(state, client, spec, task, due)
                    opinion = opinion.model_copy(update={"samples": samples})
                else:
                    opinion = await draw_opinion(client, spec, task, due, opinion)
            except Queued:  # the other members are still to queue theirs
                return {}
            except _OUTAGES as outage:
                opinion = _failed(opinion, due, _survive(outage))
        return {"evidence": {name: opinion.model_dump(mode="json")}}

    return Node(step, f"subagent_{name}")


async def answer_from(team: Team, trace: Trace, role: Role = "answer") -> Answer:
    """Get the team's answer, given the rounds of `trace`."""
    plan = trace.plan or team.plan
    if plan.answer_by == "pool":
        return trace.rounds[-1].team_answer
    latest = plan.at(trace.rounds[-1].step or 0 if trace.rounds else 0)
    client = team.speaker(Slot(item=trace.question.id, role=role, round=len(trace.rounds) - 1))
    return await write_answer(client, trace, exact=team.answers_exactly, rotate=latest.rotations)


async def _branches(team: Team, trace: Trace, own: Answer, carry: int) -> list[Branch]:
    *earlier, last = trace.rounds
    drawn = [index for index, share in enumerate(last.pool) if share]
    branches = []
    for index in sorted(drawn, key=lambda index: -last.pool[index])[:carry]:
        told = last.model_copy(update={"handed_back": [last.classes[index]]})
        other = trace.model_copy(update={"rounds": [*earlier, told]})
        found = (
            own if told == last else await unless_down(answer_from(team, other, "probe"), Answer)
        )
        branches.append(Branch(class_index=index, answer=found))
    return branches


def answer_node(team: Team) -> Node:
    """Make the node that gives the `answer`, which is also the last round's probe."""

    async def step(state: TeamState) -> Update:
        trace = trace_of(state)
        plan, latest = trace.plan or team.plan, trace.rounds[-1]
        found = await unless_down(answer_from(team, trace), Answer)
        branches = await _branches(team, trace, found, plan.carry)
        last = {
            "index": latest.index,
            "probe": found.model_dump(mode="json") if plan.at(latest.step or 0).probe else None,
            "branches": [branch.model_dump(mode="json") for branch in branches],
        }
        return {"answer": found.model_dump(mode="json"), "rounds": [last]}

    return Node(step, "answer")


def probe_node(team: Team) -> Node:
    """Make the node that asks what the answer would be now. Only the record sees it."""

    async def step(state: TeamState) -> Update:
        trace = trace_of(state)
        found = await unless_down(answer_from(team, trace, "probe"), Answer)
        return {
            "rounds": [{"index": trace.rounds[-1].index, "probe": found.model_dump(mode="json")}]
        }

    return Node(step, "probe")


async def _escalate_fields(client: RoleClient, trace: Trace, schema: str) -> Update:
    """Have the stronger model read the whole object, and take only the held-back fields from it."""
    question = trace.question

    async def read() -> Sample:
        due = [(0, client.temperature)]
        _, [sample] = await ObjectDraws(client, schema, question.text, question.hint, due).draw()
        return sample

    theirs = json_object((await unless_down(read(), Sample)).claim)
    if theirs and trace.decision:
        trace = apply_decision(trace, trace.decision, escalated(trace, theirs))
    return trace.model_dump(mode="json", include={"decision", "answer"})


async def _write_in_full(client: RoleClient, question: Question) -> Answer:
    due = [(0, client.temperature)]
    (reply,) = await write_replies(client, question.text, question.hint, due)
    return Answer(status=reply.status, text=reply.text, value=reply.claim, error=reply.error)


def escalation_node(team: Team) -> Node:
    """Make the node that puts the question and its images to the model of `[gate.escalation]`."""

    async def step(state: TeamState) -> Update:
        question = question_of(state)
        slot = Slot(item=question.id, role="escalation")
        client = team.speaker(slot, await images_of(team, question))
        if schema := plan_of(state).output_schema:
            return await _escalate_fields(client, trace_of(state), schema)
        write = _write_in_full if plan_of(state).is_long else answer_directly
        found = await unless_down(write(client, question), Answer)
        return {"answer": found.model_dump(mode="json")}

    return Node(step, "escalate")
