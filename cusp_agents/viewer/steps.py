"""A trace beside its plan: what each round and call was for, and which rounds were skipped."""

from collections.abc import Sequence

from cusp_agents.plans import Condition, Plan, RoundPlan
from cusp_agents.records import Call, Event, Record, Round, Trace
from cusp_agents.scenario.fit import Fit
from cusp_agents.signals import SIGNALS
from cusp_agents.support.text import listed

_EXAMINES = {
    "handed_back": "A cross-examination of what was handed back",
    "answer": "The leading answer against the runner-up",
}
_ASKS = {
    "instruction": "An instruction",
    "question": "The question itself",
    "evidence": "Evidence",
    "claims": "Claims",
}
_SEES = {"caption": "the caption", "evidence": "the evidence", "classes": "the last vote"}


class Skipped(Record):
    """A round of the plan that was not run. `before` rounds were run ahead of it."""

    before: int
    purpose: str
    reason: str


def purpose(plan: RoundPlan) -> str:
    """Say what a round asks of the subagents, and what they know."""
    known = f", knowing {listed([_SEES[each] for each in plan.sees])}" if plan.sees else ""
    return _EXAMINES.get(plan.examines, _ASKS[plan.asks]) + known


def _condition(needed: Condition) -> str:
    label = SIGNALS[needed.signal].label if needed.signal in SIGNALS else needed.signal
    return f"It runs only while {label} is above {needed.above:g}."


def described(plan: Plan) -> list[str]:
    """Put a protocol into words: a line for each round, and one for the answer."""

    lines = []
    for each in plan.rounds:
        line = purpose(each)
        line += f", to {listed(each.members)}." if each.members else "."
        if each.only_if:
            line += f" {_condition(each.only_if)}"
        if each.weight:
            line += f" Its weight is {each.weight:g}."
        lines.append(line)
    ending = f"The {plan.answer_by} answers"
    if plan.carry and plan.answer_by == "orchestrator":
        ending += f", and again under up to {plan.carry} leading classes"
    return [*lines, f"{ending}."]


def _reason(plan: RoundPlan, trace: Trace, last: bool) -> str:
    if last and trace.error:
        return "The question failed before it."
    if plan.only_if:
        return _condition(plan.only_if)
    if plan.examines == "handed_back" and not last:
        return "Nothing new was handed back."
    accepted = last and trace.decision and trace.decision.action == "answer"
    return "The gate had accepted the answer." if accepted else "The graph did not run it."


def skipped_steps(trace: Trace) -> list[Skipped]:
    """List the plan's rounds that the question did without. A graph without a plan has none."""
    steps = [round_.step for round_ in trace.rounds if round_.step is not None]
    examined = {each.step for round_ in trace.rounds for each in round_.examinations}
    return [
        Skipped(
            before=sum(other < step for other in steps),
            purpose=purpose(plan),
            reason=_reason(plan, trace, step > max(steps)),
        )
        for step, plan in enumerate(trace.plan.rounds if trace.plan and steps else ())
        if step not in steps and step not in examined
    ]


def fitted_weights(round_: Round, trace: Trace, fit: Fit | None) -> dict[str, float]:
    """The weight that a fit gave each member's opinion in this round; empty if it gave none."""
    if not (fit and round_.answer and trace.plan):
        return {}
    step = round_.step or 0
    if step == trace.plan.direct:
        asked = set(round_.answer.asked)
        return next((stage.weights for stage in fit.stages if stage.weights.keys() == asked), {})
    share = fit.updates.get(step)
    return {name: share * weight for name, weight in fit.stages[-1].weights.items() if share}


def unasked(round_: Round, agents: list[str]) -> list[str]:
    """List the members that a round did not need, so that their absence is no fault."""
    needed = round_.planned or [opinion.agent for opinion in round_.opinions]
    return [name for name in agents if name not in needed]


def _branch_calls(round_: Round, calls: list[Call]) -> dict[str, str]:
    real = {call.prompt for call in calls if call.slot.role == "answer"}
    others = {c.key: c.prompt for c in calls if c.slot.role == "probe" and c.prompt not in real}
    classes = [round_.classes[branch.class_index] for branch in round_.branches]
    told = [each for each in classes if [each] != round_.handed_back]
    # They are asked in turn, each with as many calls. A retry may have left further ones.
    each, spare = divmod(len(others), len(told) or 1)
    names = [name for name in told for _ in range(each)]
    if spare or not names or not all(map(str.__contains__, others.values(), names)):
        return dict.fromkeys(others, "carried branch")
    return {key: f"carried branch, told “{n}”" for key, n in zip(others, names, strict=True)}


def branch_roles(trace: Trace, events: Sequence[Event]) -> dict[str, str]:
    """Name each call that was made for a branch, by its key. It shares the probe's slot."""
    roles: dict[str, str] = {}
    for round_ in (each for each in trace.rounds if each.branches):
        calls = [e for e in events if e.type == "call" and e.slot.round == round_.index]
        roles |= _branch_calls(round_, calls)
    return roles
