"""The policies that `tune` may test, from cheap to dear. They see none of the test's labels."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cusp_agents.calibration.examples import Examples
from cusp_agents.calibration.teams import Choice, TeamSearch
from cusp_agents.calibration.weights import fit_everyone
from cusp_agents.metrics.ranking import TIE, Flags, Floats
from cusp_agents.scenario.fit import Fit, SecondOpinion

WATCHED = 0.05  # the share of a lone member's answers that get a second opinion

_MOST_MEMBERS = 4
_BUDGETS = 8  # between the cheapest member and the best team
_LEAST_STEP = 0.005  # in merit, for a dearer policy to be in the family
_WORTH_DOUBLE = 0.025  # the gain in merit that is worth twice the price
_COMPETENT = 0.4  # the share of the lone member's merit that a second opinion should have
_WATCHING_PRICE = 0.25  # the most that it adds to a price, as a share, if there is no budget
_CERTIFIABLE = 0.6  # a test tends to pass where the errors are this share of the risk
_COVERAGE_MARGIN = 1.3  # in standard errors, so that nine thresholds in ten reach their coverage


def coverage_at(risk: float, doubts: Floats, wrong: Floats) -> float:
    """Find the largest share that a threshold accepts within `risk`. `wrong` may be chances."""
    order = np.argsort(doubts)[: np.isfinite(doubts).sum()]
    counts = np.arange(1, len(order) + 1)
    ends_a_tie = np.diff(doubts[order], append=np.inf) > TIE
    within = ends_a_tie & (wrong[order].cumsum() <= (risk + TIE) * counts)
    return float(counts[within].max(initial=0) / len(doubts))


def outcomes(fit: Fit, data: Examples) -> tuple[Floats, Floats, float]:
    """Return each row's doubt and error under a fit, and the mean price with second opinions."""
    shares, asked = data.answer(fit)
    price = data.mean_price(asked)
    if second := fit.second_opinion:
        watcher = data.support.vector({second.member: 1.0}) > 0
        price += second.share * data.mean_price((asked.sum(1, keepdims=True) == 1) & watcher)
    return np.where(shares.any(1), 1 - shares.max(1), np.inf), 1 - data.grades(shares), price


@dataclass(frozen=True)
class Design:
    """Chooses policies from a few labelled questions, and from any number without labels.

    A pool of all members is fitted on the labels, and its probabilities stand in for the labels
    that the others lack. So a cheap cascade can learn from many questions where to ask further.
    """

    given: Examples
    labelled: Flags

    @cached_property
    def _teacher(self) -> Fit:
        return Fit(stages=[fit_everyone(self.given[self.labelled])])

    def filled(self, data: Examples, labelled: Flags) -> Examples:
        """Grade the classes of the unlabelled rows by the pool of all members."""
        guesses, _ = data.answer(self._teacher)
        return replace(data, right=np.where(labelled[:, None], data.right, guesses))

    @cached_property
    def _data(self) -> Examples:
        return self.filled(self.given, self.labelled)

    @cached_property
    def _search(self) -> TeamSearch:
        return TeamSearch(self._data, _MOST_MEMBERS)

    @cached_property
    def _choices(self) -> list[Choice]:
        best, alone = (
            self._search.best(),
            [self._search.alone[m] for m in self._search.candidates()],
        )
        lowest = min((each.price for each in alone if each.price), default=0)
        budgets: list[float] = []
        if 0 < lowest < best.price:
            budgets = np.geomspace(lowest, best.price, _BUDGETS)[1:-1].tolist()
        found = [best, *alone, *map(self._search.best, budgets)]
        kept: list[Choice] = []
        for choice in sorted(found, key=lambda each: (each.price, -each.merit)):
            if not kept or choice.merit >= kept[-1].merit + _LEAST_STEP:
                kept.append(choice)
        return kept

    def family(self) -> list[Fit]:
        """List policies from the cheapest to the best. Each is better than the one before."""
        return [self._watched(choice) for choice in self._choices]

    def alone(self) -> list[Fit]:
        """Give each member a fit of its own, which learns how far to doubt it."""
        return [self._search.fit(choice) for choice in self._search.alone]

    def best_value(self) -> Fit:
        """Pick the policy past which paying more gains little.

        On few labels some dear team always looks a little better, by chance. So each doubling of
        the price must earn a fixed gain.
        """
        lowest = min((each.price for each in self._choices if each.price), default=1.0)

        def value(choice: Choice) -> float:
            return choice.merit - _WORTH_DOUBLE * math.log2(choice.price + lowest)

        return self._watched(max(self._choices, key=value))

    def within(self, cost: float) -> Fit:
        """Pick the best policy whose mean price, with its second opinions, is within `cost`."""
        choice = self._search.best(cost)
        if len(self._search.fit(choice).stages[0].weights) == 1:
            choice = self._search.best(cost * (1 - WATCHED))
        return self._watched(choice, cost)

    def likely_to_cover(self, coverage: float, risk: float) -> Fit:
        """Pick the cheapest policy whose own doubts promise a coverage, or else the best."""
        for fit in (family := self.family()):
            doubts, _, _ = outcomes(fit, self._data)
            if coverage_at(_CERTIFIABLE * risk, doubts, doubts) >= coverage:
                return fit
        return family[-1]

    def threshold(self, fit: Fit, coverage: float) -> float:
        """Place a threshold on doubt that very likely accepts a share `coverage`, or more."""
        doubts, _, _ = outcomes(fit, self._data)
        spread = math.sqrt(coverage * (1 - coverage) / len(np.unique(self._data.groups)))
        share = coverage + _COVERAGE_MARGIN * spread
        if share >= np.isfinite(doubts).mean():
            return 1.0
        return float(np.quantile(doubts, share, method="higher")) + 1e-9

    def _watched(self, choice: Choice, cost: float | None = None) -> Fit:
        """Add a second opinion, if one member may answer alone: the cheapest competent one."""
        fit, alone = self._search.fit(choice), self._search.alone
        lone = alone[choice.team[0]]
        others = [each for each in alone if each is not lone]
        if len(fit.stages[0].weights) > 1 or not others:
            return fit
        least = min(_COMPETENT * lone.merit, max(each.merit for each in others))
        competent = [each for each in others if each.merit >= least]
        watcher = min(competent, key=lambda each: (each.price, -each.merit))
        spare = _WATCHING_PRICE * choice.price if cost is None else cost - choice.price
        share = min(WATCHED, spare / watcher.price) if watcher.price else WATCHED
        share = max(share, WATCHED / 5) if cost is None else math.floor(share * 1e4) / 1e4
        if share <= 0:
            return fit
        name = self._data.support.members[watcher.team[0]]
        second = SecondOpinion(member=name, share=round(share, 4))
        return fit.model_copy(update={"second_opinion": second})
