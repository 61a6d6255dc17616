"""`fit`: a fit from a labelled run, and what cross-validation expects of it."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from cusp_agents.calibration.examples import Examples, provenance, read_opinions, require_prices
from cusp_agents.calibration.questions import randomly_labelled
from cusp_agents.calibration.teams import TeamSearch
from cusp_agents.calibration.weights import fit_everyone, with_updates
from cusp_agents.consensus.fitted import Indices
from cusp_agents.errors import InputError
from cusp_agents.metrics.answers import GradedAnswers
from cusp_agents.metrics.bootstrap import Estimate, Measure, estimate
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Record
from cusp_agents.scenario.fit import Fit
from cusp_agents.store import Run, as_run
from cusp_agents.store.table import RunTable

Learner = Callable[[Examples], Fit]

FOLDS = 5
LEAST_GROUPS = 20
RISK = 0.05  # at which the report gives the coverage


class Quality(Record):
    """How good answers are, and how well their doubt finds the wrong ones.

    Attributes:
        coverage: The most that a threshold accepts with 5% errors, in hindsight. A gate, which
            must guarantee that, accepts less.
    """

    accuracy: Estimate
    auroc: Estimate
    auarc: Estimate
    coverage: Estimate


class Expected(Quality):
    """One way to answer, on questions that it was not fitted on.

    Attributes:
        calls: The mean number of members that are asked a question in the direct round.
        cost: Their mean price in dollars, if all members have one.
        gain: The paired differences from the best member.
    """

    calls: float
    cost: float | None
    gain: Quality


class Fitted(Record):
    """What `fit` found. `expected` has "best member", "uniform pool" and "fit".

    Attributes:
        cost: The mean price of a question of the run under `fit`, if all members have a price.
        dearest_member: Its name, if there are prices. `expected` then has it too.
        better_buy: "fit" if it gains accuracy or AUARC beyond noise, and else "best member".
        rounds_off: The places in the plan of later rounds that earned no weight.
        fields: How many labelled fields the figures are of; 0 if they are of whole answers.
    """

    fit: Fit
    cost: float | None
    best_member: str
    dearest_member: str | None
    expected: dict[str, Expected]
    better_buy: str
    rounds_off: list[int]
    fields: int

    def save(self, path: str | Path) -> None:
        """Write the fit's file."""
        self.fit.save(path)


@dataclass(frozen=True)
class Limits:
    """What a fit must keep within. The attributes are the arguments of `fit`."""

    size: int | None = None
    calls: float | None = None
    cost: float | None = None

    def __post_init__(self) -> None:
        if not all(each is None or 1 <= each < math.inf for each in (self.size, self.calls)):
            raise InputError("size and calls must each be a number from 1")
        if self.cost is not None and not 0 <= self.cost < math.inf:
            raise InputError("the cost must be a number of dollars, 0 or more")
        if self.calls is not None and self.cost is not None:
            raise InputError("a fit keeps to one budget: give the calls or the cost")

    def learn(self, data: Examples) -> Fit:
        """Fit the best team within the limits."""
        budget = self.calls or self.cost
        if budget is None and self.size is None:
            return with_updates(data, Fit(stages=[fit_everyone(data)]))
        search = TeamSearch(data.in_calls() if self.cost is None else data, self.size)
        if budget is None:
            return with_updates(data, search.fit(search.best()))
        return search.fit(search.best(budget))


def _graded(right: Floats, shares: Floats) -> GradedAnswers:
    """Score answers by the doubt that their probabilities leave."""
    answered = np.asarray(shares.any(1))
    doubts = np.where(answered, 1 - shares.max(1), np.nan)
    return GradedAnswers(right, answered, np.zeros(len(right), np.bool_), doubts)


def cross_validate(data: Examples, learn: Learner, folds: Indices) -> tuple[GradedAnswers, Flags]:
    """Answer each fold with a fit of the others. Return the answers, and who was asked."""
    shares, asked = np.zeros(data.right.shape), np.zeros(data.prices.shape, np.bool_)
    for fold in np.unique(folds):
        held = folds == fold
        shares[held], asked[held] = data[held].answer(learn(data[~held]))
    return _graded(data.grades(shares), shares), asked


def _quality(measures: dict[str, Measure]) -> dict[str, Estimate]:
    return {name: estimate(measures[name]) for name in Quality.model_fields}


def _expected(
    table: RunTable, data: Examples, ways: dict[str, tuple[GradedAnswers, Flags]], seed: int
) -> dict[str, Expected]:
    """Measure each way to answer, and its gain over the best member."""
    drawn, in_calls = table.resamples(seed=seed), data.in_calls()
    measured = {way: answers.measures(drawn, RISK) for way, (answers, _) in ways.items()}
    expected = {}
    for way, own in measured.items():
        _, asked = ways[way]
        expected[way] = Expected(
            **_quality(own),
            calls=in_calls.mean_price(asked),
            cost=None if data.unpriced else data.mean_price(asked),
            gain=Quality(**_quality({n: own[n] - measured["best member"][n] for n in own})),
        )
    return expected


def check_budget(data: Examples, cost: float) -> None:
    """Refuse a price that not even the cheapest member keeps."""
    prices = data.item_prices.mean(0)
    if prices.min() > cost * (1 + 1e-9):
        cheapest = data.support.members[prices.argmin()]
        raise InputError(
            f"the cheapest member, {cheapest}, costs ${prices.min():.3g} a question: raise --cost"
        )


def fit(
    run: Run | str | Path,
    *,
    size: int | None = None,
    calls: float | None = None,
    cost: float | None = None,
    seed: int = 0,
) -> Fitted:
    """Fit a pool on a labelled run, of plain answers or of fields, and cross-validate that.

    Args:
        size: Keep at most so many members.
        calls: Ask at most so many members a question on average, in a cascade if that is better.
        cost: The same for the mean price of a question, in dollars.
        seed: Of the folds and the intervals. The fit itself does not depend on it.
    """
    limits = Limits(size, calls, cost)
    if seed < 0:
        raise InputError("the seed must be a whole number, 0 or more")
    whole = read_opinions(run := as_run(run))
    labelled = randomly_labelled(whole)
    table = whole[labelled]
    if (groups := len(set(table.group_names))) < LEAST_GROUPS:
        raise InputError(
            f"{run.path} has {groups} independent labelled questions, and a fit needs "
            f"{LEAST_GROUPS}: run more, or add gold answers with `cusp label`"
        )
    data = Examples.of(table)
    if not data.support.direct.any():
        raise InputError(f"no member gave a valid sample in {run.path}: `cusp show` says why")
    if cost is not None:
        require_prices(data, run)
        check_budget(data, cost)
    found = limits.learn(data).model_copy(update={"fitted_on": provenance(table)})

    members, opinions = np.array(data.support.members), table.direct
    best, uniform = whole.best_member(seed), pool_counts(opinions.own)
    alone = GradedAnswers(*(values[labelled] for values in astuple(best.answers)))
    ways = {"best member": (alone, np.array(whole.members)[best.picked[labelled], None] == members)}
    dearest = None if data.unpriced else str(members[data.item_prices.mean(0).argmax()])
    if dearest:
        ways["dearest member"] = opinions.member(table.members.index(dearest)), members == dearest
    ways["uniform pool"] = _graded(opinions.grades(uniform.winner), uniform.pool), members != ""
    ways["fit"] = cross_validate(data, limits.learn, table.folds(seed, FOLDS))
    expected = _expected(table, data, ways, seed)
    gain = expected["fit"].gain
    gains = (gain.accuracy.low or 0) > 0 or (gain.auarc.low or 0) > 0
    return Fitted(
        fit=found,
        cost=None if data.unpriced else data.mean_price(data.answer(found)[1]),
        best_member=best.overall,
        dearest_member=dearest,
        expected=expected,
        better_buy="fit" if gains and (found.updates or found.members[1:]) else "best member",
        rounds_off=[step for step in data.support.later if step not in found.updates],
        fields=len(table) if table.has_fields else 0,
    )
