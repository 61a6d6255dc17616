"""`compare`: two runs on the questions that they share."""

from pathlib import Path

import numpy as np

from cusp_agents.errors import InputError
from cusp_agents.evaluation.detection import detect
from cusp_agents.evaluation.pairing import Paired, Posed
from cusp_agents.evaluation.report import Comparison, Flip, Table, TableRow
from cusp_agents.evaluation.resampling import RESAMPLES
from cusp_agents.evaluation.trajectories import accuracy_rows, paired_columns, paired_row
from cusp_agents.evaluation.verdicts import FEW_QUESTIONS, sample_notes, too_small
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Run, as_run


def _flip(a: Posed, b: Posed, uncertainties: tuple[float, float]) -> Flip | None:
    was, now = a.outcome.right, b.outcome.right
    graded = was is not None and now is not None
    if was == now if graded else a.answer == b.answer:
        return None
    before, after = (None if np.isnan(value) else value for value in uncertainties)
    return Flip(
        id=a.id,
        text=a.text or b.text,
        change=("fixed" if now else "broken") if graded else "changed",
        answer_a=a.answer,
        answer_b=b.answer,
        uncertainty_a=before,
        uncertainty_b=after,
    )


def ablation_table(run: Run, other: Run, resamples: int, seed: int) -> Table:
    """The evidence ablation: the pool's one statement against the subagents' main responses."""
    runs = {each.manifest.setting("hand_back"): each for each in (run, other)}
    if set(runs) != {"representative", "separate"} or run.manifest.kind == "static":
        raise InputError(
            "the evidence ablation needs two trajectory runs, one with --set hand_back=separate"
        )
    paired = Paired([runs["representative"], runs["separate"]])
    first, second = paired.items
    return Table(
        name="ablation",
        title=f"Evidence ablation, on {len(first):,} shared questions",
        columns=paired_columns("Representative", "Separate responses"),
        rows=accuracy_rows(first, second, paired.resamples(resamples, seed)),
        notes=[*paired.notes()],
    )


def compare(
    a: Run | str | Path, b: Run | str | Path, *, resamples: int = RESAMPLES, seed: int = 0
) -> Comparison:
    """Run `b` against run `a`, with paired intervals and the questions that flipped."""
    return comparison_of(Paired([as_run(a), as_run(b)]), resamples, seed)


def comparison_of(paired: Paired, resamples: int = RESAMPLES, seed: int = 0) -> Comparison:
    """`compare`, for two runs that are paired already."""
    a, b = paired.runs
    (first, second), drawn = paired.items, paired.resamples(resamples, seed)
    labelled = min(first.labelled, second.labelled)
    rows = accuracy_rows(first, second, drawn) if labelled else []
    for name in ("uncertainty", "conflict"):
        means = drawn.mean(first.scores(name)), drawn.mean(second.scores(name))
        few = drawn.independent < FEW_QUESTIONS
        rows.append(paired_row(name, f"Mean {SIGNALS[name].label}", *means, few))
    before, after = detect(first, drawn), detect(second, drawn)
    small = any(too_small(items.right_if_answered, drawn) for items in paired.items)
    for metric in ("auroc", "auarc") if labelled else ():
        ours, theirs = getattr(before, metric), getattr(after, metric)
        for name in ("uncertainty", "conflict", "vote_entropy", "doubt"):
            if name in ours and name in theirs:
                label = f"{metric.upper()} of {SIGNALS[name].label}"
                rows.append(paired_row(f"{name}.{metric}", label, ours[name], theirs[name], small))
    failed = [int(np.count_nonzero(~items.answered)) for items in paired.items]
    rows.append(TableRow(name="failed", label="Failed", cells={"a": failed[0], "b": failed[1]}))
    note = "Each run's AUROC and AUARC are on the questions that it answered."
    scores = zip(*(items.scores("uncertainty").tolist() for items in paired.items), strict=True)
    return Comparison(
        title=f"{a.path.name} against {b.path.name}",
        questions=len(first),
        independent=drawn.independent,
        labelled=labelled,
        resamples=resamples,
        seed=seed,
        notes=[
            f"A is {a.path} and B is {b.path}; a difference is B less A.",
            *paired.notes(),
            *sample_notes(first.right, drawn),
        ],
        tables=[
            Table(
                name="paired",
                title="Paired figures",
                columns=paired_columns("A", "B"),
                rows=rows,
                notes=[note] * any(failed),
            )
        ],
        flips=[*filter(None, map(_flip, paired.asked[0], paired.asked[1], scores))],
    )
