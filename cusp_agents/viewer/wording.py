"""Phrases that the terminal, the browser and the notebook share."""

from collections import Counter
from string import ascii_uppercase

from cusp_agents.parts.objects import field_name
from cusp_agents.parts.schemas import shape_of
from cusp_agents.records import Answer, Change, Decision, Opinion, Question, Record, Round, Trace
from cusp_agents.signals import SIGNALS, own_values, recommended
from cusp_agents.store.rows import is_unsettled
from cusp_agents.support.text import counted

PATTERNS = {
    "agree": "agree",
    "unsure": "each unsure",
    "conflict": "conflict",
    "wording": "wordings differ",
    "saturated": "saturated",
    "no_score": "no score",
}
_ACTIONS = {
    "answer": "answered",
    "abstain": "abstained",
    "ask": "left to a person",
    "escalate": "escalated",
}
_CHANGES = {
    "no_caption": "the answer is given without the caption",
    "no_captioner": "no round has the caption",
    "direct": "the members get the question itself",
}


class Turn(Record):
    """Where a wrong answer went wrong. `round` is None if it was after the last round."""

    round: int | None
    text: str


def option(question: Question, index: int) -> str:
    """An option with its letter."""
    if not 0 <= index < len(question.choices):
        return f"option {index + 1}"
    letter = ascii_uppercase[index] if index < len(ascii_uppercase) else index + 1
    return f"({letter}) {question.choices[index]}"


def gold(question: Question) -> str | None:
    """The right answer, or None if the question is unlabelled."""
    answer = question.answer
    return option(question, answer) if isinstance(answer, int) else answer


def top_fields(trace: Trace) -> list[str]:
    """The fields that the question's schema declares; none for a plain answer."""
    schema = trace.plan and trace.plan.output_schema
    return [field_name("", key) for key in shape_of(schema).declared] if schema else []


def answer_text(answer: Answer | None, question: Question) -> str:
    """The answer, or why there is none."""
    if answer is None:
        return "none"
    if answer.choice is not None and question.choices:
        return option(question, answer.choice)
    if answer.value is not None:
        return answer.value
    cause = answer.error or answer.text
    return f"none ({answer.status.replace('_', ' ')}{f': {cause}' if cause else ''})"


def grade_text(answer: Answer | None, correct: bool | None) -> str:
    """Put a grade into words. An unlabelled question has none."""
    if correct is None:
        return ""
    if is_unsettled(answer):
        return "? unsettled"
    return "✓ right" if correct else "✗ wrong"


def unanswered(trace: Trace) -> str | None:
    """Why the team has no answer that rests on usable draws; None if it has one."""
    answer = trace.team_answer
    if answer and answer.status == "ok" and any(round_.scores for round_ in trace.rounds):
        return None
    lost = (opinion.error for round_ in trace.rounds for opinion in round_.opinions)
    causes = [trace.error, answer.error if answer else None, next(filter(None, lost), None)]
    return "; ".join(dict.fromkeys(filter(None, causes))) or "nothing was pooled"


def setting_of(round_: Round) -> list[tuple[str, str]]:
    """What a round's subagents were each told or shown, and the users' own signals, by label."""
    lines = [(f"To {o.agent}", o.instruction) for o in round_.opinions if o.instruction]
    if round_.crop:
        left, top, right, bottom = (f"{edge:.0%}" for edge in round_.crop)
        lines.append(("Crop", f"{left} to {right} across, {top} to {bottom} down"))
    return lines + own_signals(round_)


def own_signals(record: Round | Trace) -> list[tuple[str, str]]:
    """The label and the value of each of the users' signals that `record` has."""
    found = own_values(record).items()
    return [(SIGNALS[name].label, f"{value:.2f}") for name, value in found if value is not None]


def class_names(round_: Round, question: Question) -> list[str]:
    """Each class's representative, with its letter where the classes are the options."""
    if round_.multiple_choice:
        return [option(question, index) for index in range(len(round_.classes))]
    return round_.classes


def share(opinion: Opinion, classes: list[int]) -> str:
    """A subagent's draws in these classes; for an exact opinion, their probability."""
    exact = opinion.distribution
    mass = exact if exact is not None else opinion.counts
    total = sum(mass[index] for index in classes if index < len(mass))
    if not total:
        return "·"
    return f"{total:.0%}" if exact is not None else str(total)


def losses(round_: Round) -> list[str]:
    """What is missing from a round's pool: draws, subagents and verdicts."""
    lines = []
    for opinion in round_.opinions:
        lost = Counter(sample.status for sample in opinion.samples if sample.status != "ok")
        parts = [f"{number} {status.replace('_', ' ')}" for status, number in lost.items()]
        detail = f"{', '.join(parts)} of {counted(len(opinion.samples), 'draw')}" if lost else ""
        if not opinion.counted:
            cause = opinion.error or detail or "too few valid draws"
            lines.append(f"{opinion.agent} is not counted: {cause}")
        elif lost:
            lines.append(f"{opinion.agent}: {detail}")
    heard = {opinion.agent for opinion in round_.opinions}
    lines += [f"{name} gave nothing" for name in round_.planned if name not in heard]
    if round_.failed_verdicts:
        lines.append(f"the judge failed on {counted(round_.failed_verdicts, 'verdict')}")
    return lines


def faults_text(trace: Trace) -> str:
    """Why a question's scores are degraded; empty if they are not, or if it has none."""
    return "; ".join(trace.health.faults) if any(r.scores for r in trace.rounds) else ""


def decision_text(decision: Decision, question: Question) -> str:
    """What the gate did, and why."""
    score = "has no score" if decision.score is None else f"{decision.score:.2f}"
    limit = "none" if decision.threshold is None else f"{decision.threshold:.2f}"
    text = f"{_ACTIONS[decision.action]}: {decision.signal} {score}, threshold {limit}"
    if decision.error_probability is not None:
        text += f", probability of error {decision.error_probability:.0%}"
    if decision.reason:
        text += f"; {decision.reason}"
    if decision.proposed is not None and not decision.fields:
        text += f"; the team proposed {answer_text(decision.proposed, question)}"
    return text


def change_text(change: Change, trace: Trace) -> str:
    """What a counterfactual does otherwise."""
    for round_ in trace.rounds:
        if round_.index == change.round:
            return f"R{round_.index} hands back “{round_.classes[change.class_index or 0]}”"
    return _CHANGES.get(change.kind, "")


def handed_on(round_: Round, trace: Trace) -> list[str] | None:
    """What later rounds or the orchestrator were told of a round; None if it was no evidence."""
    if trace.plan is None or trace.plan.answer_by == "orchestrator":
        return round_.handed_back
    is_evidence = round_.step is not None and trace.plan.at(round_.step).asks != "question"
    return round_.handed_back if is_evidence and round_ is not trace.rounds[-1] else None


def examined(round_: Round) -> list[str]:
    """What became of each statement that was cross-examined after a round."""
    return [
        f"“{claim}” {'survives' if claim in each.handed_back else 'is dropped'}: doubt {doubt:.2f}"
        for each in round_.examinations
        for claim, doubt in each.claim_doubts.items()
    ]


def marked_class(round_: Round, trace: Trace) -> int | None:
    """The class that counted: the winner, unless something else was handed on in its place."""
    handed = handed_on(round_, trace)
    if handed is None or handed == [round_.statement] or round_.multiple_choice:
        return round_.winner
    return None


def turning_point(trace: Trace) -> Turn | None:
    """The round from which the probe stayed wrong; None unless the answer is wrong."""
    if trace.correct is not False or is_unsettled(trace.answer) or trace.error or not trace.rounds:
        return None
    probes = [(round_.index, round_.probe.correct) for round_ in trace.rounds if round_.probe]
    if not probes:
        alone = len(trace.rounds) == 1
        return Turn(round=trace.rounds[0].index, text="Wrong in its only round") if alone else None
    if probes[-1][1]:
        return Turn(round=None, text=f"Right after R{probes[-1][0]}; the final answer went wrong")
    last_right = max((index for index, right in probes if right), default=-1)
    index = min(index for index, _ in probes if index > last_right)
    text = f"Wrong from R{index} on" if last_right < 0 else f"Went wrong in R{index}"
    return Turn(round=index, text=text)


def doubt_text(trace: Trace) -> str | None:
    """The best signal of the team's own answer, unless that is U, which is shown anyway."""
    found = recommended(trace)
    if found is None or found[0].paper:
        return None
    carried = " carried from the evidence" if found[0].name == "carried_doubt" else ""
    return f"{found[1]:.2f}{carried}; 0 is sure"
