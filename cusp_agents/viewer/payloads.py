"""What the page is told about a run and its questions."""

from pydantic import JsonValue

from cusp_agents._moved import renamed
from cusp_agents.records import Event, Manifest, Pattern, Record, Trace
from cusp_agents.replies.fielded import FieldScore, field_scores
from cusp_agents.signals import team_trace
from cusp_agents.store import Run, Summary
from cusp_agents.viewer import wording
from cusp_agents.viewer.influence import Votes, Without, leave_each_out
from cusp_agents.viewer.listing import mean_signal

_SUBJECT_KEYS = ("subject", "category", "topic", "task")
_TAG_CHARS = 80


class ListedQuestion(Record):
    """A question in the table. Its signals are means over the rounds."""

    id: str
    position: int
    version: int  # changes when the question is stored again
    text: str
    answer: str | None
    correct: bool | None
    error: str | None
    failed_draws: int
    action: str | None
    subject: str
    tags: str  # the rest of the metadata, for searching
    uncertainty: float | None
    conflict: float | None
    rounds: list[tuple[Pattern | None, bool | None]]  # each one's pattern, and its probe's grade
    dissenters: list[str]
    degraded: bool = False


class Listing(Record):
    """The rows that a page lacks. Under another `epoch` its old rows are void."""

    epoch: str
    cursor: int
    name: str
    manifest: Manifest
    shortfalls: list[str]
    rows: list[ListedQuestion]


class RoundNotes(Record):
    """A round in words, and its pool without each subagent."""

    names: list[str]
    setting: list[tuple[str, str]]
    losses: list[str]
    probe: str | None
    without: list[Without]


class QuestionPage(Record):
    """A trace, and what is derived from it for display."""

    trace: Trace
    options: list[str]
    answer: str
    correct: bool | None
    expected: str | None
    doubt: str | None
    signals: list[tuple[str, str]]  # the users' own
    decision: str | None
    turn: wording.Turn | None
    rounds: list[RoundNotes]
    missing_images: list[str]
    faults: str = ""
    fields: list[tuple[str, FieldScore]] = []


class Events(Record):
    """A question's calls and verdicts, and the damage met among them."""

    events: list[Event]
    problems: list[str]


def _short(value: JsonValue) -> str:
    return str(value)[:_TAG_CHARS] if isinstance(value, str | int) else ""


def row_of(summary: Summary) -> ListedQuestion:
    """The table's row for an index line."""
    metadata, rounds = summary.metadata, summary.rounds
    return ListedQuestion(
        id=summary.id,
        position=summary.position,
        version=summary.offset,
        text=summary.text,
        answer=summary.answer and summary.answer[:200],
        correct=summary.correct,
        error=summary.error and summary.error[:200],
        failed_draws=summary.failed_draws,
        action=summary.action,
        subject=next((_short(metadata[key]) for key in _SUBJECT_KEYS if metadata.get(key)), ""),
        tags=" ".join(map(_short, metadata.values())),
        uncertainty=mean_signal(summary, "uncertainty"),
        conflict=mean_signal(summary, "conflict"),
        rounds=[(round_.pattern, round_.probe_correct) for round_ in rounds],
        dissenters=sorted({name for round_ in rounds for name in round_.dissenters}),
        degraded=summary.degraded,
    )


def page_of(trace: Trace, run: Run) -> QuestionPage:
    """All that the view of one question shows before its calls are asked for."""
    question = trace.question
    pools = leave_each_out([Votes.of(round_, question, run.manifest) for round_ in trace.rounds])
    return QuestionPage(
        trace=trace,
        options=[wording.option(question, index) for index in range(len(question.choices))],
        answer=wording.answer_text(trace.answer, question),
        correct=trace.correct,
        expected=wording.gold(question),
        doubt=wording.doubt_text(trace),
        faults=wording.faults_text(trace),
        fields=[*field_scores(trace).items()],
        signals=wording.own_signals(team_trace(trace)),
        decision=trace.decision and wording.decision_text(trace.decision, question),
        turn=wording.turning_point(trace),
        rounds=[
            RoundNotes(
                names=wording.class_names(round_, question),
                setting=wording.setting_of(round_),
                losses=wording.losses(round_),
                probe=round_.probe and wording.answer_text(round_.probe, question),
                without=without,
            )
            for round_, without in zip(trace.rounds, pools, strict=True)
        ],
        missing_images=[digest for digest in question.images if run.image(digest) is None],
    )


__getattr__ = renamed(__name__, Row="ListedQuestion")
