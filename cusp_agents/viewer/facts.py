"""What the viewer keeps of each trace, so that a growing run is read only once.

As in `cusp eval`, the answer is the team's own, and each field of an object counts as a question.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import not_

from pydantic import Field

from cusp_agents.calibration.seen import fit_of, marks_of
from cusp_agents.evaluation.items import Items, Outcome
from cusp_agents.evaluation.systems import Ballot, asking_round
from cusp_agents.records import Pattern, Record, Round, Trace
from cusp_agents.replies.fielded import field_traces
from cusp_agents.signals import SIGNALS, team_trace
from cusp_agents.signals.table import BUILT_IN
from cusp_agents.store import Run, Summary
from cusp_agents.store.independence import Marks
from cusp_agents.store.summary import summarize
from cusp_agents.viewer.influence import Conduct, conducts_in
from cusp_agents.viewer.listing import mean_signal
from cusp_agents.viewer.steps import skipped_steps

_SUBJECT_KEYS = ("subject", "category", "topic", "task")
_CHARS = 200
_OURS = ("carried_doubt", "doubt", "uncertainty", "conflict")
_BASELINES = ("vote_entropy", "vote_conflict", "mean_se", "max_se")


def shown() -> list[str]:
    """The signals that a reader can go by: ours that matter most, and all of the user's."""
    return [*_OURS, *(name for name in SIGNALS if name not in BUILT_IN), *_BASELINES]


class ListedQuestion(Record):
    """A row of the table. A round's signal is its mean over the rounds."""

    id: str
    item: str  # the id of the stored question, of which this may be a field
    position: int
    version: int  # changes when the question is stored again
    text: str
    answer: str | None
    correct: bool | None
    answered: bool
    error: str | None
    failed_draws: int
    degraded: bool
    action: str | None
    subject: str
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
    group: str | None = None


def row_of(summary: Summary) -> ListedQuestion:
    """The row that the index can give. It has no grade where a gate replaced the team's answer."""
    fields = {
        name: (value if isinstance(value, str) else json.dumps(value))[:_CHARS]
        for name, value in summary.metadata.items()
        if value not in (None, "")
    }
    return ListedQuestion(
        id=summary.id,
        item=summary.id,
        position=summary.position,
        version=summary.offset,
        text=summary.text,
        answer=summary.answer and summary.answer[:_CHARS],
        correct=summary.correct if summary.action in (None, "answer") else None,
        answered=summary.answer is not None,
        error=summary.error and summary.error[:_CHARS],
        failed_draws=summary.failed_draws,
        degraded=summary.degraded,
        action=summary.action,
        subject=next((fields[key] for key in _SUBJECT_KEYS if key in fields), ""),
        fields=fields,
        uncertainty=mean_signal(summary, "uncertainty"),
        conflict=mean_signal(summary, "conflict"),
        rounds=[(round_.pattern, round_.probe_correct) for round_ in summary.rounds],
        dissenters=sorted({name for round_ in summary.rounds for name in round_.dissenters}),
    )


@dataclass(frozen=True, slots=True)
class Facts:
    """One question, or one field of one.

    Attributes:
        whole: The marks of the stored question; `marks` itself unless this is a field.
        seen: Whether the run's fit was fitted on it.
    """

    row: ListedQuestion
    outcome: Outcome
    ballot: Ballot
    agents: dict[str, Conduct]
    marks: Marks
    whole: Marks
    seen: bool


def _full_row(
    stored: Summary, trace: Trace, outcome: Outcome, signals: dict[str, float]
) -> ListedQuestion:
    own, cause = team_trace(trace), outcome.cause
    indexed = own is trace and trace.question.id == stored.id
    known = {
        "item": stored.id,
        "correct": outcome.right,
        "answered": outcome.answered,
        "signals": {name: value for name, value in signals.items() if math.isfinite(value)},
        "cause": cause and cause.kind,
        "blamed": [*cause.members] if cause else [],
        "skipped": len(skipped_steps(trace)),
        "group": trace.question.group,
    }
    summary = stored if indexed else summarize(own, stored.offset, stored.length)
    return row_of(summary).model_copy(update=known)


def facts_of(run: Run, summaries: Sequence[Summary]) -> dict[str, list[Facts]]:
    """The facts of these stored questions, by id. A damaged one has none."""
    manifest, fit = run.manifest, fit_of(run)
    seen, asked_here = set(fit.fitted_on.seen.split() if fit else ()), manifest.asked_team
    parts, traces = [], list[Trace]()
    for summary in summaries:
        if trace := run.read(summary):
            fields = field_traces(trace).values() or [trace]
            spent = bool(seen and marks_of(trace.question, run) & seen)
            parts += [(summary, Marks.of(trace, asked_here), spent)] * len(fields)
            traces += fields
    items, conducts = Items([*map(Outcome.of, traces)]), conducts_in(traces, manifest)
    scores = {name: items.scores(name).tolist() for name in shown()}
    found: dict[str, list[Facts]] = {summary.id: [] for summary in summaries}
    for place, (trace, outcome) in enumerate(zip(traces, items, strict=True)):
        summary, whole, spent = parts[place]
        row = _full_row(summary, trace, outcome, {name: scores[name][place] for name in scores})
        asking = None if manifest.kind == "static" else asking_round(trace) or Round()
        marks = whole if row.id == row.item else Marks.of(trace, asked_here)
        ballot = Ballot.of(trace, asking)
        found[row.item].append(Facts(row, outcome, ballot, conducts[place], marks, whole, spent))
    return found
