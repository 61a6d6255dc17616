"""`fit`: a fit from a labelled run, and what cross-validation expects of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cusp_agents.calibration.examples import Examples, labelled_traces
from cusp_agents.calibration.seen import fit_of, marks_of
from cusp_agents.calibration.weights import fit_weights
from cusp_agents.consensus.fitted import apply
from cusp_agents.errors import InputError
from cusp_agents.evaluation.report import Estimate
from cusp_agents.evaluation.resampling import RESAMPLES, Measure, Resamples, estimate
from cusp_agents.metrics.ranking import Floats, Ranking
from cusp_agents.records import Record, Trace
from cusp_agents.scenario.fit import Fit, Provenance
from cusp_agents.store import Run, as_run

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


def _out_of_fold(
    data: Examples, size: int | None, calls: float | None, seed: int
) -> Iterator[tuple[str, Floats, float]]:
    """Each way's probabilities and mean calls. Every choice is made on the other folds."""
    folds = (np.random.default_rng(seed).permutation(data.groups.max() + 1) % FOLDS)[data.groups]
    best, fitted, asked = np.zeros(data.right.shape), np.zeros(data.right.shape), 0
    for fold in range(FOLDS):
        held = folds == fold
        others = data[~held]
        best[held] = data.opinions[held, others.best_member()]
        found = fit_weights(others, size, calls)
        fitted[held], stages = apply(found, data.support[held])
        asked += sum(len(found.stages[stage].weights) for stage in stages)
    counted = np.maximum(data.opinions.any(2).sum(1, keepdims=True), 1)
    yield "best member", best, 1.0
    yield "uniform pool", data.opinions.sum(1) / counted, len(data.support.members)
    yield "fit", fitted, asked / len(data)


def _measures(data: Examples, shares: Floats, drawn: Resamples) -> dict[str, Measure]:
    right = data.is_right(shares)
    ranking, accuracy = Ranking(1 - shares.max(1), ~right), drawn.mean(right.astype(np.float64))
    return {"accuracy": accuracy, "auroc": drawn.auroc(ranking), "auarc": drawn.auarc(ranking)}


def _expected(
    data: Examples, size: int | None, calls: float | None, seed: int
) -> dict[str, Expected]:
    drawn = Resamples(len(data), RESAMPLES, seed, data.groups.tolist())
    found, base = {}, dict[str, Measure]()
    for way, shares, asked in _out_of_fold(data, size, calls, seed):
        own = _measures(data, shares, drawn)
        base = base or own
        gain = Quality(**{name: estimate(own[name] - base[name]) for name in own})
        found[way] = Expected(**{n: estimate(m) for n, m in own.items()}, calls=asked, gain=gain)
    return found


def _provenance(run: Run, traces: list[Trace], groups: int) -> Provenance:
    manifest = run.manifest
    specs = run.scenario.subagents if run.scenario else {}
    return Provenance(
        run=manifest.name,
        data=Path(manifest.data.source).name,
        fingerprint=manifest.data.fingerprint,
        questions=len(traces),
        groups=groups,
        models={name: spec.model for name, spec in specs.items() if spec.model},
        seen=" ".join(sorted({mark for t in traces for mark in marks_of(t.question, run)})),
    )


def _read(run: Run) -> tuple[list[Trace], Examples]:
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
    traces, groups = labelled_traces(run)
    labels = [groups[trace.question.id] for trace in traces]
    if len(set(labels)) < LEAST_GROUPS:
        raise InputError(
            f"{run.path} has {len(set(labels))} independent labelled questions, and a fit needs "
            f"{LEAST_GROUPS}: run more, or add gold answers with `cusp label`"
        )
    members = [name for name in run.manifest.agents if plan.at(plan.direct).has(name)]
    if not members or not (data := Examples.of(traces, members, labels)).support.direct.any():
        raise InputError(f"no member gave a valid sample in {run.path}: `cusp show` says why")
    return traces, data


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
    traces, data = _read(run)
    origin = _provenance(run, traces, int(data.groups.max()) + 1)
    found = fit_weights(data, size, calls).model_copy(update={"fitted_on": origin})
    expected = _expected(data, size, calls, seed)
    gain = expected["fit"].gain
    gains = (gain.accuracy.low or 0) > 0 or (gain.auarc.low or 0) > 0
    return Fitted(
        fit=found,
        best_member=data.support.members[data.best_member()],
        expected=expected,
        better_buy="fit" if gains and (found.updates or found.members[1:]) else "best member",
        rounds_off=[step for step in data.support.later if step not in found.updates],
    )
