"""`tune`: from one budget of labels to the cheapest policy that they certify."""

from pathlib import Path

import numpy as np

from cusp_agents.calibration.examples import Examples, provenance, read_opinions, require_prices
from cusp_agents.calibration.fits import Limits, check_budget
from cusp_agents.calibration.questions import Stream
from cusp_agents.calibration.scores import check_rates
from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import Flags
from cusp_agents.records import Question
from cusp_agents.scenario.fit import Fit
from cusp_agents.store import Run, as_run
from cusp_agents.store.files import Layout
from cusp_agents.store.table import RunTable
from cusp_agents.store.tries import Tries
from cusp_agents.tuning.policies import Design, coverage_at, outcomes
from cusp_agents.tuning.rehearsal import Rehearsal, first_wave, scenario_table
from cusp_agents.tuning.results import Point, Tuned, Tuning
from cusp_agents.tuning.split import FEWEST_LABELS, Split
from cusp_agents.tuning.trials import try_family, try_policy

_BATCH = 50
_BATCH_OF_DOCUMENTS = 150  # whose test is on a sample of a fixed size


def _read(run: Run) -> RunTable:
    table = read_opinions(run)
    if run.plan.direct or run.manifest.setting("graph"):
        raise InputError(
            f"{run.path} does not begin with the members' own answers: "
            "tune on a run of a scenario such as selective"
        )
    opinions = (each for row in table.rows if row.direct for each in row.direct.members.values())
    if (samples := first_wave(run)) and any(len(each.statuses) > samples for each in opinions):
        return read_opinions(Rehearsal(run, None, run))
    return table


def _first_labels(table: RunTable, split: Split, count: int, risk: float) -> list[Question]:
    """Pick the next questions of the random order. After picked ones, they count as picked."""
    rows = split.unlabelled[: max(count, split.lacking)]
    questions = [table.run.trace(table.rows[row].item).question for row in rows]
    if batches := (tries := Tries(table.run.path)).batches:
        last = batches[-1].model_copy(update={"risk": risk})
        tries.add(Stream.of(table, batches).as_batch(last, table, batches, questions))
    return questions


def _estimated_rows(table: RunTable, split: Split) -> Flags:
    """Find the rows that estimate a policy. Among picked labels, those passed over count too."""
    rows = split.test & table.labelled
    if table.selected[rows].any():
        order = Stream.of(table, Tries(table.run.path).batches).order
        picked = np.flatnonzero((rows & table.selected)[order])
        rows[order[: picked.max(initial=0)]] = True
    rows &= split.test
    return rows if _count_groups(table, rows) >= FEWEST_LABELS else rows | split.design


def _count_groups(table: RunTable, rows: Flags) -> int:
    return len(set(table.groups[rows]))


def _point(fit: Fit, data: Examples, estimating: Examples, risk: float) -> Point:
    doubts, wrong, _ = outcomes(fit, estimating)
    return Point(
        members=list(fit.stages[-1].weights),
        cascade=len(fit.stages) > 1,
        price=outcomes(fit, data)[2],
        accuracy=1 - wrong.mean(),
        coverage=coverage_at(risk, doubts, wrong),
    )


def _check_goal(coverage: float | None, cost: float | None, count: int | None) -> None:
    Limits(cost=cost)
    if coverage is not None and not 0 < coverage <= 1:
        raise InputError("the coverage is a share of the questions: give one such as 0.7")
    if coverage is not None and cost is not None:
        raise InputError("give the coverage to reach or the cost to keep, not both")
    if count is not None and count < 1:
        raise InputError("the number of questions to label must be 1 or more")


def tune(
    run: Run | str | Path,
    risk: float = 0.1,
    *,
    coverage: float | None = None,
    cost: float | None = None,
    delta: float = 0.1,
    count: int | None = None,
) -> Tuned:
    """Choose whom to ask on some of a run's labels, and certify a gate for that on the others.

    By default the policy is the one past which paying more gains little. No member is called. The
    run remembers each try, as with `calibrate`, and keeps the figures in `tuning.json`.

    Args:
        risk: The most errors among accepted answers, as a share.
        coverage: Find the cheapest policy that accepts this share of the questions, or fields.
        cost: Find the best policy within this mean price a question, in dollars.
        delta: The chance that the guarantee fails.
        count: How many questions to pick if labels are needed: 50, or 150 documents.
    """
    check_rates(risk, delta)
    _check_goal(coverage, cost, count)
    table = _read(run := as_run(run))
    record = Layout(run.path).tuning
    split = Split.of(table, Tuning.load(record).design if record.exists() else [])
    data = Examples.of(table)
    if cost is not None:
        require_prices(data, run)
        check_budget(data, cost)
    tuning = Tuning(risk=risk, delta=delta, unit="calls" if data.unpriced else "dollars")
    data = data.in_calls() if data.unpriced else data
    count = count or (_BATCH_OF_DOCUMENTS if table.has_fields else _BATCH)
    if split.lacking or not table.labelled[split.design].any():
        questions = _first_labels(table, split, count, risk)
        return Tuned(tuning, to_label=questions, more_needed=len(questions))

    # A few questions can miss a member's rare, runaway replies, and prices need no labels.
    designing = data[split.design].priced_like(data)
    design, test = Design(designing, table.labelled[split.design]), table[split.test]
    origin = {"fitted_on": provenance(table[split.design])}
    family = [fit.model_copy(update=origin) for fit in design.family()]
    if coverage is not None and not table.has_fields:
        rungs = [(fit, design.threshold(fit, coverage)) for fit in reversed(family)]
        trial = try_family(run, test, rungs, risk, delta, count)
    else:
        if coverage is not None:
            fit = design.likely_to_cover(coverage, risk)
        else:
            fit = design.best_value() if cost is None else design.within(cost)
        trial = try_policy(run, test, fit.model_copy(update=origin), risk, delta, count)

    rows = _estimated_rows(table, split)
    estimating = design.filled(data[rows], table.labelled[rows])
    found = {
        "design": sorted({row.item for row in table[split.design].rows}),
        "design_labels": _count_groups(table, split.design & table.labelled),
        "test_labels": _count_groups(table, split.test & table.labelled),
        "alone": [_point(fit, data, estimating, risk) for fit in design.alone()],
        "policies": [_point(fit, data, estimating, risk) for fit in family],
        "chosen": _point(trial.fit, data, estimating, risk),
        "certified": trial.coverage,
    }
    (tuning := tuning.model_copy(update=found)).save(record)
    return Tuned(
        tuning,
        fit=trial.fit,
        gate=trial.gate,
        settings=scenario_table(run, trial.fit) if run.manifest.asked_team else {},
        to_label=trial.to_label,
        more_needed=trial.more_needed,
        tries=trial.tries,
    )
