"""`fit`: a fit from a labelled run, and what cross-validation expects of it."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from cusp_agents.calibration.questions import (
    fit_of,
    question_hashes,
    randomly_labelled,
    read_intact,
)
from cusp_agents.calibration.weights import Examples, fit_weights
from cusp_agents.consensus.fitted import Support, answering_rounds, apply
from cusp_agents.errors import InputError
from cusp_agents.metrics.answers import GradedAnswers
from cusp_agents.metrics.bootstrap import Estimate, Measure, estimate
from cusp_agents.metrics.ranking import Floats
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Record, Round, Trace
from cusp_agents.scenario.fit import Fit, Provenance
from cusp_agents.store import Run, as_run
from cusp_agents.store.rows import QuestionRow
from cusp_agents.store.table import RunTable

FOLDS = 5
LEAST_GROUPS = 20


class Quality(Record):
    """How good answers are, and how well their doubt finds the wrong ones."""

    accuracy: Estimate
    auroc: Estimate
    auarc: Estimate


class Expected(Quality):
    """One way to answer, on questions that it was not fitted on.

    Attributes:
        calls: The mean number of members that are asked a question in the direct round.
        gain: The paired differences from the best member.
    """

    calls: float
    gain: Quality


class Fitted(Record):
    """What `fit` found. `expected` has "best member", "uniform pool" and "fit".

    Attributes:
        better_buy: "fit" if it gains accuracy or AUARC beyond noise, and else "best member".
        rounds_off: The places in the plan of later rounds that earned no weight.
    """

    fit: Fit
    best_member: str
    expected: dict[str, Expected]
    better_buy: str
    rounds_off: list[int]

    def save(self, path: str | Path) -> None:
        """Write the fit's file."""
        self.fit.save(path)


def _members(run: Run) -> list[str]:
    """Name the members that answer the question itself, or refuse a run that no fit suits."""
    plan = run.plan
    if plan.output_schema:
        raise InputError(f"{run.path} has structured answers, which no fit weighs: use a gate")
    if plan.direct is None or plan.answer_by != "pool":
        raise InputError(
            f"in {run.path} an orchestrator answers, and a fit weighs the members' own answers: "
            "fit on a run of a scenario such as selective"
        )
    if run.manifest.asked_team and fit_of(run):
        raise InputError(f"{run.path} asked only whom its fit chose: fit on a run made without one")
    return [name for name in run.manifest.agents if plan.at(plan.direct).has(name)]


def _support(trace: Trace, members: list[str]) -> tuple[Support, list[str]]:
    choices = trace.question.choices
    rounds = answering_rounds(trace.rounds, trace.plan) if trace.plan else []
    return Support.of(rounds or [Round(classes=choices, multiple_choice=bool(choices))], members)


def _example(row: QuestionRow) -> tuple[Support, list[bool]]:
    """Return a question's support, and the grade of each of its classes."""
    support, classes = row.extras["support"]
    if row.direct is not None and row.direct.multiple_choice:
        return support, row.direct.right
    graded = (zip(round_.classes, round_.right, strict=False) for round_ in row.rounds)
    right = {text for pairs in graded for text, is_right in pairs if is_right}
    return support, [text in right for text in classes]


def _graded(right: Floats, shares: Floats) -> GradedAnswers:
    return GradedAnswers(right, shares.any(1), np.zeros(len(right), np.bool_), 1 - shares.max(1))


def _cross_validate(
    table: RunTable, data: Examples, size: int | None, calls: float | None, seed: int
) -> tuple[GradedAnswers, float]:
    """Answer each fold with a fit of the others. Return the answers, and the mean calls."""
    folds, shares, asked = table.folds(seed, FOLDS), np.zeros(data.right.shape), 0
    for fold in range(FOLDS):
        held = folds == fold
        found = fit_weights(data[~held], size, calls)
        shares[held], stages = apply(found, data.support[held])
        asked += sum(len(found.stages[stage].weights) for stage in stages)
    return _graded(data.is_right(shares).astype(np.float64), shares), asked / len(data)


def _quality(measures: dict[str, Measure]) -> dict[str, Estimate]:
    return {name: estimate(measures[name]) for name in Quality.model_fields}


def _expected(
    table: RunTable, ways: dict[str, tuple[GradedAnswers, float]], seed: int
) -> dict[str, Expected]:
    """Measure each way to answer, and its gain over the best member."""
    drawn = table.resamples(seed=seed)
    measured = {way: answers.measures(drawn, risk=0.1) for way, (answers, _) in ways.items()}
    expected = {}
    for way, own in measured.items():
        gain = Quality(**_quality({n: own[n] - measured["best member"][n] for n in own}))
        expected[way] = Expected(**_quality(own), calls=ways[way][1], gain=gain)
    return expected


def _provenance(table: RunTable) -> Provenance:
    run, manifest = table.run, table.run.manifest
    specs = run.scenario.subagents if run.scenario else {}
    seen = {each for row in table.rows for each in question_hashes(row.question, run)}
    return Provenance(
        run=manifest.name,
        data=Path(manifest.data.source).name,
        fingerprint=manifest.data.fingerprint,
        questions=len(table),
        groups=len(set(table.group_names)),
        models={name: spec.model for name, spec in specs.items() if spec.model},
        seen=" ".join(sorted(seen)),
    )


def fit(
    run: Run | str | Path, *, size: int | None = None, calls: float | None = None, seed: int = 0
) -> Fitted:
    """Fit the weights of a pool on a labelled run, and cross-validate that by group.

    Args:
        size: Keep at most so many members.
        calls: Fit a cascade, which asks at most so many members a question on average.
        seed: Of the folds and the intervals. The fit itself does not depend on it.
    """
    if (size is not None and size < 1) or (calls is not None and not 1 <= calls < np.inf):
        raise InputError("size and calls must each be a number from 1")
    if seed < 0:
        raise InputError("the seed must be a whole number, 0 or more")
    run = as_run(run)
    members = _members(run)
    whole = read_intact(run, {"support": lambda trace: _support(trace, members)})
    labelled = randomly_labelled(whole)
    table = whole[labelled]
    if (groups := len(set(table.group_names))) < LEAST_GROUPS:
        raise InputError(
            f"{run.path} has {groups} independent labelled questions, and a fit needs "
            f"{LEAST_GROUPS}: run more, or add gold answers with `cusp label`"
        )
    data = Examples.of([_example(row) for row in table.rows], table.groups)
    if not data.support.direct.any():
        raise InputError(f"no member gave a valid sample in {run.path}: `cusp show` says why")
    found = fit_weights(data, size, calls).model_copy(update={"fitted_on": _provenance(table)})
    best, uniform = whole.best_member(seed), pool_counts(table.direct.own)
    alone = GradedAnswers(*(values[labelled] for values in astuple(best.answers)))
    ways = {
        "best member": (alone, 1.0),
        "uniform pool": (_graded(table.direct.grades(uniform.winner), uniform.pool), len(members)),
        "fit": _cross_validate(table, data, size, calls, seed),
    }
    expected = _expected(table, ways, seed)
    gain = expected["fit"].gain
    gains = (gain.accuracy.low or 0) > 0 or (gain.auarc.low or 0) > 0
    return Fitted(
        fit=found,
        best_member=best.overall,
        expected=expected,
        better_buy="fit" if gains and (found.updates or found.members[1:]) else "best member",
        rounds_off=[step for step in data.support.later if step not in found.updates],
    )
