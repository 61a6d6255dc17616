"""What the page is told about a run and its questions."""

import json
from operator import not_

import numpy as np
from pydantic import Field, JsonValue, computed_field

from cusp_agents.calibration.questions import fit_of
from cusp_agents.causes import cause_of
from cusp_agents.parts.scores import (
    ClaimScore,
    FieldScore,
    claim_scores,
    field_scores,
    field_traces,
)
from cusp_agents.records import Answer, Event, Manifest, Pattern, Record, Round, Trace
from cusp_agents.scenario.fit import Fit
from cusp_agents.signals import BUILT_IN, SIGNALS
from cusp_agents.store import Run, RunTable, Summary
from cusp_agents.store.rows import QuestionRow, is_answer, is_unsettled, rows_of
from cusp_agents.viewer import steps, wording
from cusp_agents.viewer.listing import mean_signal

# What `ListedQuestion.from_row` needs of a trace beside its row.
LISTED_EXTRAS = {"cause": cause_of, "skipped": steps.skipped_steps}
_SUBJECT_KEYS = ("subject", "category", "topic", "task")
_CHARS = 200


def shown_signals() -> list[str]:
    """List the signals that a reader can go by: our main ones, the user's, and the baselines."""
    ours = ["carried_doubt", "doubt", "uncertainty", "conflict"]
    baselines = ["vote_entropy", "vote_conflict", "mean_se", "max_se"]
    return [*ours, *(name for name in SIGNALS if name not in BUILT_IN), *baselines]


def _as_texts(metadata: dict[str, JsonValue]) -> dict[str, str]:
    return {
        name: (value if isinstance(value, str) else json.dumps(value))[:_CHARS]
        for name, value in metadata.items()
        if value not in (None, "")
    }


def _grade(answer: Answer | None) -> bool | None:
    return None if answer is None or is_unsettled(answer) else answer.correct


class ListedQuestion(Record):
    """A line of the page's table: a question, or a field of one, with the team's own answer."""

    id: str
    item: str  # the id of the stored question
    position: int
    version: int  # changes when the question is stored again
    text: str
    answer: str | None
    correct: bool | None
    unsettled: bool  # if so, `correct` is false
    answered: bool
    error: str | None
    failed_draws: int
    degraded: bool
    action: str | None
    held: bool = Field(False, exclude_if=not_)  # some of its stored question, or the whole
    fields: dict[str, str]  # of the data
    uncertainty: float | None
    conflict: float | None
    rounds: list[tuple[Pattern | None, bool | None]]  # each one's pattern, and its probe's grade
    dissenters: list[str]
    # The index lacks these.
    signals: dict[str, float] = {}
    cause: str | None = None
    blamed: list[str] = Field([], exclude_if=not_)  # the members that the cause names
    skipped: int = 0
    labels: int = Field(0, exclude_if=not_)  # how many were stored, so that a page sees a new one

    @computed_field  # type: ignore[prop-decorator]
    @property
    def subject(self) -> str:
        """The field of the data that best says what the question is about."""
        return next((self.fields[key] for key in _SUBJECT_KEYS if key in self.fields), "")

    @classmethod
    def from_index(cls, summary: Summary) -> "ListedQuestion":
        """List a question before its trace is read. It has no grade where a gate stepped in."""
        own_answer = summary.action in (None, "answer")
        return cls(
            id=summary.id,
            item=summary.id,
            position=summary.position,
            version=summary.offset,
            text=summary.text,
            answer=summary.answer and summary.answer[:_CHARS],
            correct=summary.correct if own_answer else None,
            unsettled=summary.unsettled and own_answer,
            answered=summary.answer is not None,
            error=summary.error and summary.error[:_CHARS],
            failed_draws=summary.failed_draws,
            degraded=summary.degraded,
            action=summary.action,
            held=not own_answer,
            fields=_as_texts(summary.metadata),
            uncertainty=mean_signal(summary, "uncertainty"),
            conflict=mean_signal(summary, "conflict"),
            rounds=[(round_.pattern, round_.probe_correct) for round_ in summary.rounds],
            dissenters=sorted({name for round_ in summary.rounds for name in round_.dissenters}),
        )

    @classmethod
    def from_row(cls, row: QuestionRow, summary: Summary, labels: int) -> "ListedQuestion":
        """List a row of the run's table, which was read with `LISTED_EXTRAS`."""
        answer, cause = row.answer.value if row.answer else None, row.extras["cause"]
        signals = {name: row.signals["mean"].get(name) for name in shown_signals()}
        return cls(
            id=row.id,
            item=row.item,
            position=row.position,
            version=summary.offset,
            held=summary.action not in (None, "answer"),
            labels=labels,
            text=row.question.text[:_CHARS],
            answer=answer and answer[:_CHARS],
            correct=row.right,
            unsettled=is_unsettled(row.answer),
            answered=is_answer(row.answer),
            error=row.error and row.error[:_CHARS],
            failed_draws=sum(round_.failed_draws for round_ in row.rounds),
            degraded=row.degraded,
            action=row.action,
            fields=_as_texts(row.question.metadata),
            uncertainty=signals["uncertainty"],
            conflict=signals["conflict"],
            rounds=[(r.explanation and r.explanation.pattern, _grade(r.probe)) for r in row.rounds],
            dissenters=sorted({name for round_ in row.rounds for name in round_.dissenters}),
            signals={name: value for name, value in signals.items() if value is not None},
            cause=cause and cause.kind,
            blamed=list(cause.members) if cause else [],
            skipped=len(row.extras["skipped"]),
        )


class Listing(Record):
    """The rows that a page lacks. Under another `epoch` its old rows are void."""

    epoch: str
    cursor: int
    name: str
    stamp: str  # of the run, which a page sends with all that it writes
    manifest: Manifest  # only what the page shows, and so no setting
    shortfalls: list[str]
    unread: int  # while any trace is, the rows hold only what the index knows
    signals: list[tuple[str, str]]  # each one's name and label, the recommended one first
    risk: float
    causes: list[tuple[str, str, str]]  # each one's kind, label and advice
    graph: str  # the file of a user's own
    protocol: list[str]
    fit: dict[str, JsonValue] | None
    rows: list[ListedQuestion]


class Without(Record):
    """A round's pool without one of the subagents that are counted in it."""

    agent: str
    winner: int
    uncertainty: float
    conflict: float


def leave_each_out(table: RunTable) -> list[list[list[Without]]]:
    """Pool each round of each question without each subagent, where that leaves one."""
    found: list[list[list[Without]]] = [[[] for _ in row.rounds] for row in table.rows]
    if len(table.members) < 2:
        return found
    for index in range(table.round_count):
        opinions = table.opinions(table.round(index))
        for member, name in enumerate(table.members):
            pooled = opinions.pool_without(member)
            winners, uncertainties, conflicts = pooled.winner, pooled.uncertainty, pooled.conflict
            for place in np.flatnonzero(opinions.mass[:, member].any(1) & (winners >= 0)):
                without = Without(
                    agent=name,
                    winner=int(winners[place]),
                    uncertainty=uncertainties[place],
                    conflict=conflicts[place],
                )
                found[place][index].append(without)
    return found


class RoundNotes(Record):
    """A round in words, and its pool without each subagent."""

    names: list[str]
    purpose: str  # empty where the instruction says it
    setting: list[tuple[str, str]]
    losses: list[str]
    weights: dict[str, float]  # a fit's
    unasked: list[str]
    handed_on: list[str] | None  # None where the round was no evidence
    marked: int | None  # the class that counted
    examined: list[str]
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
    unsettled: bool
    expected: str | None
    cause: str | None
    doubt: str | None
    signals: list[tuple[str, str]]  # the users' own
    decision: str | None
    held_back: bool
    released: str | None  # what was given out in place of the team's answer
    turn: wording.Turn | None
    rounds: list[RoundNotes]
    skipped: list[steps.Skipped]
    missing_images: list[str]
    faults: str = ""
    fields: list[tuple[str, FieldScore]] = []
    field_causes: dict[str, str] = {}
    claims: list[tuple[str, ClaimScore]] = []
    direct_names: list[str] = []  # of the classes of `trace.direct`
    what_ifs: list[tuple[str, str]] = []  # each counterfactual's change and answer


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
        handed_on=wording.handed_on(round_, trace),
        marked=wording.marked_class(round_, trace),
        examined=wording.examined(round_),
        so_far=answer and wording.answer_text(answer, question) + doubt,
        probe=round_.probe and wording.answer_text(round_.probe, question),
        branches=[wording.answer_text(branch.answer, question) for branch in round_.branches],
        without=without,
    )


def page_of(trace: Trace, run: Run) -> QuestionPage:
    """Gather all that the view of one question shows before its calls are asked for."""
    question, fit = trace.question, fit_of(run)
    own = trace.model_copy(update={"answer": trace.team_answer})
    [without] = leave_each_out(RunTable(run, list(rows_of(trace, run))))
    pools = zip(trace.rounds, without, strict=True)
    causes = {name: cause_of(each) for name, each in field_traces(trace).items()}
    cause = None if causes else cause_of(trace)
    replaced = trace.answer is not None and trace.answer is not own.answer
    parts = own.answer.fields if own.answer else {}
    names = [name for name, part in parts.items() if part.claim]
    claims = list(zip(names, claim_scores(trace), strict=True))
    return QuestionPage(
        trace=trace,
        options=[wording.option(question, index) for index in range(len(question.choices))],
        answer=wording.answer_text(own.answer, question),
        correct=own.correct,
        unsettled=is_unsettled(own.answer),
        expected=wording.gold(question),
        cause=cause and cause.sentence,
        doubt=wording.doubt_text(trace),
        faults=wording.faults_text(trace),
        fields=[] if claims else [*field_scores(trace).items()],
        claims=claims,
        direct_names=wording.class_names(trace.direct, question) if trace.direct else [],
        what_ifs=[
            (wording.change_text(each.change, trace), wording.answer_text(each.answer, question))
            for each in trace.counterfactuals
        ],
        held_back=trace.decision is not None and trace.decision.action != "answer",
        field_causes={name: each.sentence for name, each in causes.items() if each},
        signals=wording.own_signals(own),
        decision=trace.decision and wording.decision_text(trace.decision, question),
        released=wording.answer_text(trace.answer, question) if replaced else None,
        turn=wording.turning_point(own),
        rounds=[_notes(*each, trace, run.manifest.agents, fit) for each in pools],
        skipped=steps.skipped_steps(trace),
        missing_images=[digest for digest in question.images if run.image(digest) is None],
    )
