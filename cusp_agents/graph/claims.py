"""A round on claims: the node that finds them, and what the subagents and the pool then do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cusp_agents.consensus import Policy
from cusp_agents.consensus.claims import claim_round, round_from_replies
from cusp_agents.errors import AccessDenied, ServerDown
from cusp_agents.graph.pictures import images_of
from cusp_agents.graph.state import Node, TeamState, Update, plan_of, question_of, rounds_of
from cusp_agents.graph.team import Team
from cusp_agents.judges import Judge
from cusp_agents.parts.claims import split_by_rule
from cusp_agents.plans import RoundPlan
from cusp_agents.protocol.claims import Due, Examination, split_with_model, write_replies
from cusp_agents.protocol.client import RoleClient
from cusp_agents.protocol.subagents import Task
from cusp_agents.records import Claim, Opinion, Question, Record, Round, Sample, Slot
from cusp_agents.scenario import SubagentSpec
from cusp_agents.scenario.judge_choice import cheapest_member, is_capable
from cusp_agents.store.journal import current_journal

_OUTAGES = (ServerDown, AccessDenied)


class Subject(Record):
    """What a round on claims is about. It is in the state, under `subject`, during that round."""

    text: str
    claims: list[Claim]


def _stop_a_run(outage: Exception) -> None:
    journal = current_journal()
    if journal and journal.stops_at_outage:
        raise outage


def claims_node(team: Team) -> Node:
    """Make the node that splits the reply into claims. A member writes it if none was given."""

    async def step(state: TeamState) -> Update:
        question, plan = question_of(state), plan_of(state).at(state["step"])
        index = len(state["rounds"])
        written = (
            Sample(claim=question.reply) if question.reply else await _write(team, question, index)
        )
        if written.claim is None:
            cause = f"no member could write a reply: {written.error or written.status}"
            return {"error": cause, "failed_role": "subagent"}
        claims = await _split(team, written.claim, question, plan, index)
        return {"subject": Subject(text=written.claim, claims=claims).model_dump(mode="json")}

    return Node(step, "claims")


async def _write(team: Team, question: Question, index: int) -> Sample:
    """The reply of the scenario's `writer`, or else of the first member that gives one."""
    scenario, written = team.scenario, Sample(status="failed")
    models_first = sorted(scenario.subagents, key=lambda name: not team.member(name).model)
    for name in [scenario.writer] if scenario.writer else models_first:
        spec = team.member(name)
        slot = Slot(item=question.id, role="subagent", agent=name, round=index)
        client = team.speaker(slot, await images_of(team, question, spec.view, spec.crop))
        due = [(0, scenario.main_temperature)]
        try:
            (written,) = await write_replies(client, question.text, question.hint, due)
        except _OUTAGES as outage:
            _stop_a_run(outage)
            written = Sample(status="failed", error=str(outage))
        if written.status == "ok":
            break
    return written


async def _split(
    team: Team, reply: str, question: Question, plan: RoundPlan, index: int
) -> list[Claim]:
    """Split `reply` by the cheapest capable member, or by rule if there is none or it fails."""
    name = cheapest_member(team.scenario.subagents, team.scenario.profile)
    claims = None
    if name is not None and plan.support == "examination":
        client = team.speaker(Slot(item=question.id, role="subagent", agent=name, round=index))
        try:
            claims = await split_with_model(client, reply, question.text)
        except _OUTAGES as outage:
            _stop_a_run(outage)
    # A model that finds no claim at all is not taken at its word.
    return claims or split_by_rule(reply)


async def draw_support(
    state: TeamState, client: RoleClient, spec: SubagentSpec, task: Task, due: Due
) -> list[Sample]:
    """Draw one member's samples for a round on claims: its verdicts, or replies of its own."""
    question, claims = question_of(state), Subject.model_validate(state["subject"]).claims
    sampled = [draw for draw in due if draw[0] > 0] or due
    if not claims:
        return []
    if task.plan.support == "replies":
        return await write_replies(client, question.text, task.context, sampled)
    examination = Examination(client, spec, claims, question.text, task.context)
    examination = replace(examination, with_opposites=task.plan.opposites)
    if task.plan.examines == "answer" and len(claims) > 1:
        return await examination.choose(due)
    if is_capable(spec, client.prompts.profile):
        return await examination.draw(sampled, at_once=True)
    return await examination.draw(due, at_once=False)


async def pool_claims(
    state: Mapping[str, Any],
    plan: RoundPlan,
    opinions: Sequence[Opinion],
    judge: Judge | None,
    policy: Policy,
    planned: Sequence[str],
) -> Round:
    """Pool a round on claims. It hands back the claims that are supported."""
    subject, question = Subject.model_validate(state["subject"]), question_of(state)
    text, claims = subject.text, subject.claims
    if plan.support == "replies":
        round_ = await round_from_replies(
            text,
            claims,
            opinions,
            judge=judge,
            context=question.text,
            policy=policy,
            planned=planned,
        )
    else:
        round_ = claim_round(text, claims, opinions, policy=policy, planned=planned)
    kept = [part.instruction for part in round_.fields.values() if part.team_answer.is_supported]
    changes: dict[str, object] = {"handed_back": [] if plan.hand_back == "nothing" else kept}
    if plan.examines == "handed_back":
        changes["instruction"] = rounds_of(state)[-1].instruction
    return round_.model_copy(update={"instruction": question.text} | changes)
