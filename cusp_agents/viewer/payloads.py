"""What the page is told about a run and its questions."""

from pydantic import JsonValue

from cusp_agents.calibration.seen import fit_of
from cusp_agents.causes import cause_of
from cusp_agents.records import Event, Manifest, Record, Round, Trace
from cusp_agents.replies.fielded import FieldScore, field_scores, field_traces
from cusp_agents.scenario.fit import Fit
from cusp_agents.signals import team_trace
from cusp_agents.store import Run
from cusp_agents.viewer import steps, wording
from cusp_agents.viewer.facts import ListedQuestion
from cusp_agents.viewer.influence import Without, leave_each_out


class Listing(Record):
    """The rows that a page lacks. Under another `epoch` its old rows are void."""

    epoch: str
    cursor: int
    name: str
    manifest: Manifest
    shortfalls: list[str]
    unread: int  # while any trace is, the rows hold only what the index knows
    signals: list[tuple[str, str]]  # each one's name and label, the recommended one first
    risk: float
    causes: list[tuple[str, str, str]]  # each one's kind, label and advice
    graph: str  # the file of a user's own
    protocol: list[str]
    fit: dict[str, JsonValue] | None
    rows: list[ListedQuestion]


class RoundNotes(Record):
    """A round in words, and its pool without each subagent."""

    names: list[str]
    purpose: str  # empty where the instruction says it
    setting: list[tuple[str, str]]
    losses: list[str]
    weights: dict[str, float]  # a fit's
    unasked: list[str]
    so_far: str | None  # the team's answer, where weights give it
    probe: str | None
    branches: list[str]  # each one's answer
    without: list[Without]


class QuestionPage(Record):
    """A trace, and what is derived from it for display. The answer is the team's own."""

    trace: Trace
    options: list[str]
    answer: str
    correct: bool | None
    expected: str | None
    cause: str | None
    doubt: str | None
    signals: list[tuple[str, str]]  # the users' own
    decision: str | None
    released: str | None  # what was given out in place of the team's answer
    turn: wording.Turn | None
    rounds: list[RoundNotes]
    skipped: list[steps.Skipped]
    missing_images: list[str]
    faults: str = ""
    fields: list[tuple[str, FieldScore]] = []
    field_causes: dict[str, str] = {}


class Events(Record):
    """A question's calls and verdicts, and the damage met among them."""

    events: list[Event]
    problems: list[str]
    roles: dict[str, str] = {}  # by a call's key, where its slot does not say what it was for


def _notes(
    round_: Round, without: list[Without], trace: Trace, agents: list[str], fit: Fit | None
) -> RoundNotes:
    question = trace.question
    plan = trace.plan.at(round_.step) if trace.plan and round_.step is not None else None
    weighed = f" · weight {plan.weight:g}" if plan and plan.weight and not fit else ""
    answer = None if round_.fields else round_.answer
    doubt = f", doubt {answer.doubt:.2f}" if answer and answer.doubt is not None else ""
    return RoundNotes(
        names=wording.class_names(round_, question),
        purpose=steps.purpose(plan) + weighed if plan and plan.asks != "instruction" else "",
        setting=wording.setting_of(round_),
        losses=wording.losses(round_),
        weights=steps.fitted_weights(round_, trace, fit),
        unasked=steps.unasked(round_, agents) if round_.step is not None else [],
        so_far=answer and wording.answer_text(answer, question) + doubt,
        probe=round_.probe and wording.answer_text(round_.probe, question),
        branches=[wording.answer_text(branch.answer, question) for branch in round_.branches],
        without=without,
    )


def page_of(trace: Trace, run: Run) -> QuestionPage:
    """All that the view of one question shows before its calls are asked for."""
    question, own, fit = trace.question, team_trace(trace), fit_of(run)
    pools = zip(trace.rounds, leave_each_out(trace.rounds, run.manifest), strict=True)
    causes = {name: cause_of(each) for name, each in field_traces(trace).items()}
    cause = None if causes else cause_of(trace)
    replaced = own is not trace and trace.answer
    return QuestionPage(
        trace=trace,
        options=[wording.option(question, index) for index in range(len(question.choices))],
        answer=wording.answer_text(own.answer, question),
        correct=own.correct,
        expected=wording.gold(question),
        cause=cause and cause.sentence,
        doubt=wording.doubt_text(trace),
        faults=wording.faults_text(trace),
        fields=[*field_scores(trace).items()],
        field_causes={name: each.sentence for name, each in causes.items() if each},
        signals=wording.own_signals(own),
        decision=trace.decision and wording.decision_text(trace.decision, question),
        released=wording.answer_text(trace.answer, question) if replaced else None,
        turn=wording.turning_point(own),
        rounds=[_notes(*each, trace, run.manifest.agents, fit) for each in pools],
        skipped=steps.skipped_steps(trace),
        missing_images=[digest for digest in question.images if run.image(digest) is None],
    )
