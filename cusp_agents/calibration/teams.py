"""Choosing a fit's members and cascade, by what they add to right, accepted answers.

Likelihood cannot choose them: a model that is always wrong is easy to predict.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cusp_agents.calibration.examples import Examples
from cusp_agents.calibration.weights import fit_stage
from cusp_agents.metrics.bootstrap import numbered
from cusp_agents.metrics.ranking import Floats
from cusp_agents.scenario.fit import Fit, Stage

Team = tuple[int, ...]  # places among the members, in the order of asking

MOST_MEMBERS = 8

_RIVALS = 8  # a member is not tried if so many are both as cheap and better alone
_COMPETENT = 0.2  # nor with less than this share of the merit of the best within the budget
_LEAST_GAIN = 0.2  # in standard errors, for one more member
_LOWEST_RISK = 0.01
_OPENINGS = (1, 0.4)  # a search starts from the best member within each share of the budget
_STOPS = np.array([0.0, *(float(f"{doubt:.3g}") for doubt in np.geomspace(1e-3, 1, 70))])


def merit(doubts: Floats, right: Floats) -> Floats:
    """Score each answer by what accepting it earns, over all the risks that a gate might have.

    At the risk r, an answer with no more doubt than r is accepted. It earns r, less 1 if it is
    wrong. Gates have low risks, so r is weighed by r ** -1.5 / 2. A sure, right answer then gets
    nearly 1, a sure, wrong one loses nine times that, and a hopeless one gets 0.
    """
    root = np.sqrt(np.maximum(doubts, _LOWEST_RISK))
    return np.asarray((1 - root) * (1 - (1 - right) / root))


class _Pool(NamedTuple):
    """One stage, with the doubt, the merit and the price of each document that stops there."""

    stage: Stage
    doubts: Floats
    merits: Floats
    prices: Floats


@dataclass(frozen=True)
class Choice:
    """A team and where it stops asking, with the merit of each document and the mean price."""

    team: Team
    stop_at: float
    merits: Floats
    price: float

    @property
    def merit(self) -> float:
        """The mean merit of an answer."""
        return float(self.merits.sum())


class TeamSearch:
    """Finds the best team within a price, and remembers each pool that it has fitted.

    Attributes:
        prices: Each member's mean price.
        alone: Each member by itself.
    """

    def __init__(self, data: Examples, size: int | None = None) -> None:
        self._data, self._size = data, size or MOST_MEMBERS
        self._pools: dict[frozenset[int], _Pool] = {}
        self._groups = numbered(data.groups[data.first_rows].tolist())  # of each document
        self._counts = 1 / np.bincount(self._groups)[self._groups][data.support.items]
        self.prices: Floats = data.item_prices.mean(0)
        self.alone = [
            Choice((member,), 0.0, self._pool((member,)).merits, price)
            for member, price in enumerate(self.prices.tolist())
        ]
        merits = np.array([each.merit for each in self.alone])
        rivals = ((self.prices[:, None] >= self.prices) & (merits[:, None] < merits)).sum(1)
        ranked = np.argsort(-merits, kind="stable").tolist()
        self._ranked = [m for m in ranked if rivals[m] < max(_RIVALS, size or 0)]

    def candidates(self, budget: float = math.inf) -> list[int]:
        """List the members worth trying within a budget, the best first."""
        best = max((each.merit for each in self.alone if each.price <= budget), default=0)
        return [m for m in self._ranked if self.alone[m].merit >= min(best, _COMPETENT * best)]

    def _pool(self, team: Team) -> _Pool:
        if (key := frozenset(team)) not in self._pools:
            data, support = self._data, self._data.support
            stage = fit_stage(data, list(team))
            shares = support.shares(stage, support.evidence(stage))
            merits = merit(1 - shares.max(1), data.grades(shares))
            by_item = np.bincount(support.items, merits * self._counts) / self._counts.sum()
            prices = data.item_prices[:, team].sum(1)
            self._pools[key] = _Pool(stage, support.doubts(shares), by_item, prices)
        return self._pools[key]

    def _within(self, team: Team, budget: float) -> Choice | None:
        """Ask the whole team if the budget allows it, and else as far as it does."""
        if self._price_bound(prices := self._data.item_prices[:, team].sum(1)) <= budget:
            return Choice(team, 0.0, self._pool(team).merits, float(prices.mean()))
        if len(team) == 1 or self.prices[team[0]] > budget:
            return None
        pools = [self._pool(team[:size]) for size in range(1, len(team) + 1)]
        lowest = np.minimum.accumulate([pool.doubts for pool in pools[:-1]])
        last = (lowest > _STOPS[:, None, None]).sum(1)  # [stop, document]
        spent = np.take_along_axis(np.array([pool.prices for pool in pools]), last, 0)
        if not len(fitting := np.flatnonzero(self._price_bound(spent) <= budget)):
            return None
        stop = fitting[0]
        merits = np.take_along_axis(np.array([pool.merits for pool in pools]), last[[stop]], 0)[0]
        return Choice(team, float(_STOPS[stop]), merits, float(spent[stop].mean()))

    def _price_bound(self, spent: Floats) -> Floats:
        """Add two standard errors to the mean over the last axis, so that new questions keep it."""
        bound = spent.mean(-1) + 2 * spent.std(-1) / math.sqrt(self._groups.max() + 1)
        return np.asarray(bound * (1 - 1e-9))

    def _gains(self, better: Choice, than: Choice) -> bool:
        """Tell whether a gain in merit is more than noise, with a group as one draw."""
        gains = np.bincount(self._groups, better.merits - than.merits)
        return bool(gains.sum() > _LEAST_GAIN * gains.std() * math.sqrt(len(gains)) + 1e-9)

    def _grow(self, best: Choice, budget: float) -> Choice:
        """Add the member that adds most, while one adds something. The cheapest is asked first."""
        while len(best.team) < self._size:
            others = [member for member in self.candidates(budget) if member not in best.team]
            teams = [sorted([*best.team, new], key=self.prices.__getitem__) for new in others]
            tried = [found for team in teams if (found := self._within(tuple(team), budget))]
            better = max(tried, key=lambda each: each.merit, default=None)
            if better is None or not self._gains(better, best):
                break
            best = better
        return best

    def best(self, budget: float = math.inf) -> Choice:
        """Find the best team whose mean price is within `budget`, or else the cheapest member."""
        openings = {}
        for share in _OPENINGS:
            alone = (self._within((member,), share * budget) for member in self.candidates(budget))
            if first := next(filter(None, alone), None):
                openings[first.team] = first
        grown = [self._grow(first, budget) for first in openings.values()]
        cheapest = min(self.alone, key=lambda each: (each.price, -each.merit))
        return max(grown, key=lambda each: each.merit, default=cheapest)

    def fit(self, choice: Choice) -> Fit:
        """Describe a choice as a fit."""
        sizes = range(1, len(choice.team) + 1) if choice.stop_at else [len(choice.team)]
        stages = []
        for size in sizes:
            stage = self._pool(choice.team[:size]).stage
            names = [self._data.support.members[member] for member in choice.team[:size]]
            stages.append(
                stage.model_copy(update={"weights": {n: stage.weights[n] for n in names}})
            )
        return Fit(stages=stages, stop_at=choice.stop_at)
