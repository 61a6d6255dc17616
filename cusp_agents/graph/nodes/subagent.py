"""A subagent's node."""

from dataclasses import replace

from cusp_agents import telemetry
from cusp_agents.consensus.waves import wave_sizes
from cusp_agents.errors import AccessDenied, RequestRejected, ServerDown
from cusp_agents.graph.context import in_call
from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.pictures import images_of
from cusp_agents.graph.readings import readings
from cusp_agents.graph.state import TeamState, Update, round_plan_of, trace_of
from cusp_agents.graph.team import Team
from cusp_agents.plans import RoundPlan
from cusp_agents.protocol.eliciting import Task, elicited
from cusp_agents.records import Opinion, Sample, Slot
from cusp_agents.scenario import Scenario
from cusp_agents.store.journal import current_journal


def _due(scenario: Scenario, plan: RoundPlan, name: str, wave: int) -> list[tuple[int, float]]:
    """The (number, temperature) of the draws that a subagent owes in this wave."""
    main = [] if wave else [(0, scenario.main_temperature)]
    if scenario.subagents[name].deterministic:
        return main
    start, end = [0, *wave_sizes(scenario, plan)][wave : wave + 2]
    return main + [(number, scenario.temperature) for number in range(start + 1, end + 1)]


def _stops_the_run(error: Exception) -> bool:
    journal = current_journal()
    return bool(journal and journal.stops_at_outage) and not isinstance(error, RequestRejected)


def _failed(opinion: Opinion, due: list[tuple[int, float]], cause: str) -> Opinion:
    """`opinion` with a failure in place of each sample that was due."""
    failure = Sample(status="failed", error=cause)
    samples = opinion.samples + [failure] * max(1, sum(number > 0 for number, _ in due))
    return opinion.model_copy(update={"main": opinion.main or failure, "samples": samples})


def subagent_node(team: Team, name: str) -> Node:
    """Adds the opinion of the subagent `name` to `evidence`. It is told what the plan says.

    An outage of its provider stops a run, which can resume. Anywhere else it degrades the round.
    """
    spec = team.member(name)

    async def step(state: TeamState) -> Update:
        trace, plan = trace_of(state), round_plan_of(state)
        slot = Slot(item=trace.question.id, role="subagent", agent=name, round=len(trace.rounds))
        images = await images_of(team, trace.question, spec.view, state.get("crop") or spec.crop)
        speaker, own = team.speaker(slot, images), state["instructions"].get(name)
        if "hint" in spec.without:
            unhinted = trace.question.model_copy(update={"hint": ""})
            trace = trace.model_copy(update={"question": unhinted})
        task = Task.of(plan, trace, own or state["instruction"], speaker.prompts)
        if spec.reads and images:
            try:
                told = await readings(team, slot, images, spec.reads)
            except (RequestRejected, ServerDown, AccessDenied) as error:
                if _stops_the_run(error):
                    raise
                return {"evidence": {name: {"agent": name, "error": str(error)}}}
            text = speaker.prompts.render("read", **told).text
            task = replace(task, context=f"{task.context}\n{text}".strip())
        so_far = state["evidence"].get(name) or {"agent": name, "instruction": own}
        due = _due(in_call(team.scenario), plan, name, state["wave"])
        with telemetry.span(f"invoke_agent {name}", telemetry.agent_attributes(name)):
            opinion = Opinion.model_validate(so_far)
            try:
                opinion = await elicited(speaker, spec, task, due, opinion)
            except (ServerDown, AccessDenied) as error:
                if _stops_the_run(error):
                    raise
                opinion = _failed(opinion, due, str(error))
        return {"evidence": {name: opinion.model_dump(mode="json")}}

    return Node(step, f"subagent_{name}")
