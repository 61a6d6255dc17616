"""`compare`: two runs on the questions that they share."""

from dataclasses import dataclass, field
from pathlib import Path

from cusp_agents.errors import InputError
from cusp_agents.evaluation.detection import detect
from cusp_agents.evaluation.items import Items, Outcome, traces_by_id
from cusp_agents.evaluation.report import Comparison, Flip, Table
from cusp_agents.evaluation.resampling import RESAMPLES, Resamples
from cusp_agents.evaluation.trajectories import accuracy_rows, paired_columns, paired_row
from cusp_agents.evaluation.verdicts import sample_notes, too_small
from cusp_agents.records import Trace
from cusp_agents.signals import SIGNALS, team_trace
from cusp_agents.store import Run, as_run


@dataclass
class _Shared:
    a: list[Outcome] = field(default_factory=list)
    b: list[Outcome] = field(default_factory=list)
    flips: list[Flip] = field(default_factory=list)
    clashes: int = 0  # ids that stand for different questions


def _same_question(a: Trace, b: Trace) -> bool:
    ours, theirs = a.question, b.question
    texts_agree = not (ours.text and theirs.text) or ours.text == theirs.text
    labelled = ours.answer is not None and theirs.answer is not None
    options_agree = not (ours.choices and theirs.choices) or ours.choices == theirs.choices
    return texts_agree and options_agree and (not labelled or ours.answer == theirs.answer)


def _flip(a: Trace, b: Trace) -> Flip | None:
    answers = [trace.answer and trace.answer.value for trace in (a, b)]
    graded = a.correct is not None and b.correct is not None
    if a.correct == b.correct if graded else answers[0] == answers[1]:
        return None
    return Flip(
        id=a.question.id,
        text=(a.question.text or b.question.text)[:200],
        change=("fixed" if b.correct else "broken") if graded else "changed",
        answer_a=answers[0],
        answer_b=answers[1],
        uncertainty_a=SIGNALS["uncertainty"].value(a),
        uncertainty_b=SIGNALS["uncertainty"].value(b),
    )


def _shared(a: Run, b: Run) -> _Shared:
    theirs, shared = {summary.id: summary for summary in b.summaries()}, _Shared()
    for first in traces_by_id(a):
        if not (second := first.question.id in theirs and b.read(theirs[first.question.id])):
            continue
        if not _same_question(first, second):
            shared.clashes += 1
            continue
        shared.a.append(Outcome.of(first))
        shared.b.append(Outcome.of(second))
        if flip := _flip(team_trace(first), team_trace(second)):
            shared.flips.append(flip)
    if not shared.a:
        raise InputError(f"{a.path} and {b.path} share no question: compare runs of the same data")
    return shared


def ablation_table(run: Run, other: Run, resamples: int, seed: int) -> Table:
    """The evidence ablation: the pool's one statement against the subagents' main responses."""
    runs = {each.manifest.setting("hand_back"): each for each in (run, other)}
    if set(runs) != {"representative", "separate"} or run.manifest.kind == "static":
        raise InputError(
            "the evidence ablation needs two trajectory runs, one with --set hand_back=separate"
        )
    shared = _shared(runs["representative"], runs["separate"])
    drawn = Resamples(len(shared.a), resamples, seed)
    return Table(
        name="ablation",
        title=f"Evidence ablation, on {len(shared.a):,} shared questions",
        columns=paired_columns("Representative", "Separate responses"),
        rows=accuracy_rows(Items(shared.a), Items(shared.b), drawn),
    )


def compare(
    a: Run | str | Path, b: Run | str | Path, *, resamples: int = RESAMPLES, seed: int = 0
) -> Comparison:
    """Run `b` against run `a`, with paired intervals and the questions that flipped."""
    a, b = as_run(a), as_run(b)
    shared = _shared(a, b)
    first, second = Items(shared.a), Items(shared.b)
    drawn = Resamples(len(first), resamples, seed)
    labelled = min(first.labelled, second.labelled)
    rows = accuracy_rows(first, second, drawn) if labelled else []
    for name in ("uncertainty", "conflict"):
        means = drawn.mean(first.scores(name)), drawn.mean(second.scores(name))
        rows.append(paired_row(name, f"Mean {SIGNALS[name].label}", *means, len(first) < 30))
    before, after = detect(first, drawn), detect(second, drawn)
    small = too_small(first.right) or too_small(second.right)
    for metric in ("auroc", "auarc") if labelled else ():
        ours, theirs = getattr(before, metric), getattr(after, metric)
        for name in ("uncertainty", "conflict", "vote_entropy", "doubt"):
            if name in ours and name in theirs:
                label = f"{metric.upper()} of {SIGNALS[name].label}"
                rows.append(paired_row(f"{name}.{metric}", label, ours[name], theirs[name], small))
    notes = [f"A is {a.path} and B is {b.path}; a difference is B less A."]
    if only := [
        f"{len(run) - len(first):,} of {run.path}" for run in (a, b) if len(run) > len(first)
    ]:
        notes.append(f"Questions left out because the other run lacks them: {' and '.join(only)}.")
    if shared.clashes:
        notes.append(f"{shared.clashes:,} ids stand for different questions in the two runs.")
    return Comparison(
        title=f"{a.path.name} against {b.path.name}",
        questions=len(first),
        labelled=labelled,
        resamples=resamples,
        seed=seed,
        notes=[*notes, *a.problems, *b.problems, *sample_notes(first.right)],
        tables=[
            Table(
                name="paired", title="Paired figures", columns=paired_columns("A", "B"), rows=rows
            )
        ],
        flips=shared.flips,
    )
