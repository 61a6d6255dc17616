"""The members' opinions as arrays, and the best single member, which a team has to beat."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cusp_agents.metrics.answers import GradedAnswers
from cusp_agents.metrics.bootstrap import Estimate, Resamples, estimate, only
from cusp_agents.metrics.ranking import Flags, Floats, ratio, tie_groups
from cusp_agents.pooling import Pooled, pool_counts
from cusp_agents.store.rows import QuestionRow, RoundRow

Indices = NDArray[np.intp]


class Opinions:
    """One round of each question, as arrays by question, member and class.

    A question with fewer classes than another is padded with classes that hold nothing.

    Attributes:
        mass: [question, member, class], the counts or probabilities that were pooled.
        own: The same with a member's exact probabilities wherever it has them.
        exact: [question, member], whether `own` holds probabilities, and not counts.
        asked: [question, member]. Everyone was asked a question that failed as a whole.
        replies: [question, member], and NaN where it gave no opinion. So is `seconds`.
        main_right: [question, member], the grade of its main response. NaN if it has none.
        right: [question, class].
        unsettled: [question, class].
        options: How many each question has, and 0 if it is free-form.
        empty: Whether no member gave an opinion on any question.
    """

    def __init__(
        self,
        rows: Sequence[QuestionRow],
        rounds: Sequence[RoundRow | None],
        members: Sequence[str],
        *,
        by_options: bool = False,
    ) -> None:
        """Lay out `rounds`, which has one round or None for each of `rows`."""
        self.members, self._by_options = list(members), by_options
        width = max([1, *(len(round_.classes) for round_ in rounds if round_)])
        shape = len(rows), len(members)
        self.mass = self.own = np.zeros((*shape, width))
        self.exact, self.asked = np.zeros((2, *shape), np.bool_)
        self.replies, self.seconds, self.main_right = np.full((3, *shape), np.nan)
        self.right, self.unsettled = np.zeros((2, len(rows), width), np.bool_)
        self.options = np.zeros(len(rows), np.intp)
        self.empty = not any(round_ and round_.members for round_ in rounds)
        self.labelled = np.array([row.right is not None for row in rows], np.bool_)
        self.asked[[not any(round_.members for round_ in row.rounds) for row in rows]] = True
        probabilities = {}
        for question, round_ in enumerate(rounds):
            if round_ is None:
                continue
            self.right[question, : len(round_.right)] = round_.right
            self.unsettled[question, : len(round_.unsettled)] = round_.unsettled
            self.options[question] = len(round_.classes) if round_.multiple_choice else 0
            for member, name in enumerate(members):
                if (opinion := round_.members.get(name)) is None:
                    continue
                place = question, member
                self.mass[place][: len(opinion.mass)] = opinion.mass[:width]
                self.asked[place], self.replies[place] = True, opinion.replies
                self.seconds[place], self.main_right[place] = opinion.seconds, opinion.main_right
                if opinion.probabilities is not None:
                    probabilities[place] = opinion.probabilities
        if probabilities:
            self.own = self.mass.copy()
        for place, shares in probabilities.items():
            self.own[place][: len(shares)], self.exact[place] = shares, True

    @cached_property
    def _pooled(self) -> Pooled:
        return pool_counts(self.mass)

    def _span(self, members: Sequence[int]) -> Indices | None:
        """Return the number of classes that signals are normalized by, unless that is J."""
        if not self._by_options:
            return None
        return np.where(self.options, self.options, self.mass[:, members].any(1).sum(1))

    def pool(self, members: Sequence[int]) -> Pooled:
        """Pool every question uniformly over these members alone."""
        return self._pooled.among([*members], self._span(members))

    def pool_without(self, member: int) -> Pooled:
        """Pool every question uniformly over all the other members."""
        return self.pool([other for other in range(len(self.members)) if other != member])

    def gain_without(self, member: int, drawn: Resamples) -> Estimate:
        """Measure how much more accurate the uniform pool is without a member."""
        if self.empty or len(self.members) < 2:
            return Estimate()
        whole = self.grades(self.pool(range(len(self.members))).winner)
        rest = self.grades(self.pool_without(member).winner)
        return estimate(drawn.mean(only(rest - whole, self.asked[:, member])))

    def mean_replies(self) -> Floats:
        """Count each member's mean replies on a question that it gave an opinion on."""
        given = np.count_nonzero(~np.isnan(self.replies), axis=0)
        return np.asarray(np.nansum(self.replies, 0) / np.maximum(given, 1))

    def grades(self, winners: Indices) -> Floats:
        """Grade each question's winning class, where -1 is no answer. Unlabelled ones get NaN."""
        right = self.right[np.arange(len(winners)), winners] & (winners >= 0)
        return only(right.astype(np.float64), self.labelled)

    def member(
        self, member: int, score: Literal["doubt", "uncertainty"] = "doubt"
    ) -> GradedAnswers:
        """Answer with one member alone, wherever it was asked, and score it by its own opinion."""
        alone = pool_counts(self.own[:, member, None], self._span([member]))
        answered = alone.winner >= 0
        scores = 1 - alone.pool.max(1) if score == "doubt" else alone.uncertainty
        return GradedAnswers(
            right=only(self.grades(alone.winner), self.asked[:, member]),
            answered=answered,
            unsettled=self.unsettled[np.arange(len(answered)), alone.winner] & answered,
            scores=only(scores, answered),
        )


def _quantiles(scores: Floats) -> Floats:
    """Place each score among them all, from 0 to 1. It takes no label."""
    known, places = ~np.isnan(scores), np.full(len(scores), np.nan)
    ties = tie_groups(scores[known])
    sizes = np.bincount(ties)
    places[known] = (sizes.cumsum() - sizes / 2)[ties] / max(len(ties), 1)
    return places


def _often_asked(gains: Floats) -> Flags:
    """Find the members that were asked half as often as any. Another could lead by luck."""
    asked = np.count_nonzero(~np.isnan(gains), axis=1)
    return np.asarray(2 * asked >= asked.max())


def _pick(gains: Floats) -> int:
    """Pick the member that gains most on the team, over the questions that it was asked."""
    means = ratio(np.nansum(gains, 1), np.count_nonzero(~np.isnan(gains), axis=1))
    eligible = _often_asked(gains) & ~np.isnan(means)
    return int(np.where(eligible, means, -np.inf).round(12).argmax())


@dataclass(frozen=True)
class BestMember:
    """For each question, the answer of the member that is most accurate on the other folds.

    Attributes:
        overall: The name of the most accurate member on all the questions.
        picked: The place among the members of the one that answers each question.
        picks: How many folds picked each member, the commonest first.
        answers: Scored by the doubt's place among that member's own, so that members compare.
        with_doubts: The same answers, scored by the doubts themselves.
        seldom_asked: How many members were asked too few questions to be picked.
    """

    overall: str
    picked: Indices
    picks: dict[str, int]
    answers: GradedAnswers
    with_doubts: GradedAnswers
    seldom_asked: int

    @classmethod
    def of(cls, opinions: Opinions, team_right: Floats, folds: Indices) -> "BestMember":
        """Pick a member for each fold, without looking at that fold's labels."""
        members = [opinions.member(index) for index in range(len(opinions.members))]
        gains = np.array([member.right - team_right for member in members])
        picked, picks = np.zeros(len(folds), np.intp), Counter[str]()
        for fold in np.unique(folds):
            picked[folds == fold] = choice = _pick(gains[:, folds != fold])
            picks[opinions.members[choice]] += 1
        place = picked, np.arange(len(folds))
        with_doubts = GradedAnswers(
            right=np.array([member.right for member in members])[place],
            answered=np.array([member.answered for member in members])[place],
            unsettled=np.array([member.unsettled for member in members])[place],
            scores=np.array([member.scores for member in members])[place],
        )
        quantiles = np.array([_quantiles(member.scores) for member in members])[place]
        return cls(
            overall=opinions.members[_pick(gains)],
            picked=picked,
            picks=dict(picks.most_common()),
            answers=replace(with_doubts, scores=quantiles),
            with_doubts=with_doubts,
            seldom_asked=int(np.count_nonzero(~_often_asked(gains))),
        )
