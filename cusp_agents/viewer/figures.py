"""A run's figures with their 95% intervals, by bootstrap over questions."""

import math
from collections.abc import Sequence

import numpy as np

from cusp_agents._moved import renamed
from cusp_agents.evaluation.report import Estimate
from cusp_agents.evaluation.resampling import RESAMPLES, Resamples, estimate, rank
from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.metrics.ranking import Ranking
from cusp_agents.records import Record
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Summary
from cusp_agents.viewer.facts import Conduct, Facts, Swing, shown

_shown_SWINGS = 200


class SignalFigures(Record):
    """How well one signal finds the wrong answers."""

    name: str
    auroc: Estimate
    auarc: Estimate


class RoundFigures(Record):
    """One round over the whole run."""

    uncertainty: Estimate
    probe_accuracy: Estimate
    auroc: Estimate


class AgentFigures(Record):
    """One subagent over the whole run. A shift is what leaving it out changes."""

    name: str
    rounds: int
    dissent: Estimate
    lost_draws: Estimate
    winner_changes: Estimate
    uncertainty_shift: Estimate
    conflict_shift: Estimate
    accuracy: Estimate
    accuracy_shift: Estimate
    swing_count: int
    swings: list[Swing]


class Figures(Record):
    """All that needs every trace of a run."""

    questions: int
    labelled: int
    accuracy: Estimate
    signals: list[SignalFigures]
    rounds: list[RoundFigures]
    agents: list[AgentFigures]
    notes: list[str]


class Difference(Record):
    """The second run's accuracy less the first's, on the labelled questions that they share."""

    accuracy_difference: Estimate


def _mean(drawn: Resamples, values: Sequence[float | None]) -> Estimate:
    return estimate(drawn.mean(np.array(values, np.float64)))


def _ranking(pairs: Sequence[tuple[float, bool | None]]) -> Ranking:
    scores, right = np.array(pairs, np.float64).reshape(-1, 2).T
    return rank(scores, right)


def _signal(drawn: Resamples, facts: Sequence[Facts], column: int) -> SignalFigures:
    ranking = _ranking(
        [(each.signals[column], each.correct if each.answered else None) for each in facts]
    )
    return SignalFigures(
        name=SIGNALS[shown()[column]].label,
        auroc=estimate(drawn.auroc(ranking)),
        auarc=estimate(drawn.auarc(ranking)),
    )


def _round(drawn: Resamples, facts: Sequence[Facts], index: int) -> RoundFigures:
    pairs = [each.rounds[index] if index < len(each.rounds) else (math.inf, None) for each in facts]
    answered = [
        (score, None if index in each.failed_probes else correct)
        for each, (score, correct) in zip(facts, pairs, strict=True)
    ]
    return RoundFigures(
        uncertainty=_mean(drawn, [score if math.isfinite(score) else None for score, _ in pairs]),
        probe_accuracy=_mean(drawn, [correct for _, correct in pairs]),
        auroc=estimate(drawn.auroc(_ranking(answered))),
    )


def _fractions(conduct: Conduct) -> dict[str, tuple[float, float]]:
    return {
        "dissent": (conduct.dissents, conduct.counted),
        "lost_draws": (conduct.lost_draws, conduct.draws),
        "winner_changes": (len(conduct.swings), conduct.compared),
        "uncertainty_shift": (conduct.uncertainty_shift, conduct.compared),
        "conflict_shift": (conduct.conflict_shift, conduct.compared),
        "accuracy": (conduct.right_alone, conduct.graded),
        "accuracy_shift": (conduct.gain_without, conduct.graded),
    }


def _agent(drawn: Resamples, facts: Sequence[Facts], name: str) -> AgentFigures:
    conducts = [each.agents.get(name) or Conduct() for each in facts]
    fractions = [_fractions(conduct) for conduct in conducts]
    rates = {
        field: estimate(drawn.rate(*np.reshape([each[field] for each in fractions], (-1, 2)).T))
        for field in _fractions(Conduct())
    }
    swings = [swing for conduct in conducts for swing in conduct.swings]
    return AgentFigures(
        name=name,
        rounds=sum(conduct.counted for conduct in conducts),
        swing_count=len(swings),
        swings=swings[:_shown_SWINGS],
        **rates,
    )


def figures_of(facts: Sequence[Facts], agents: Sequence[str]) -> Figures:
    """The figures of these questions. The areas leave out those that got no answer."""
    groups = [place if each.group is None else each.group for place, each in enumerate(facts)]
    drawn, grades = Resamples(len(facts), RESAMPLES, 0, groups), [each.correct for each in facts]
    rounds = max((len(each.rounds) for each in facts), default=0)
    names = dict.fromkeys([*agents, *(name for each in facts for name in each.agents)])
    return Figures(
        questions=len(facts),
        labelled=len(grades) - grades.count(None),
        accuracy=_mean(drawn, grades),
        signals=[
            _signal(drawn, facts, column)
            for column, name in enumerate(shown())
            if SIGNALS[name].paper or any(math.isfinite(each.signals[column]) for each in facts)
        ],
        rounds=[_round(drawn, facts, index) for index in range(rounds)],
        agents=[_agent(drawn, facts, name) for name in names],
        notes=sample_notes(np.array(grades, np.float64), drawn),
    )


def comparison_of(first: Sequence[Summary], second: Sequence[Summary]) -> Difference:
    """The paired difference in accuracy."""
    before = {summary.id: summary.correct for summary in first}
    gains = [
        summary.correct - was
        for summary in second
        if summary.correct is not None and (was := before.get(summary.id)) is not None
    ]
    return Difference(accuracy_difference=_mean(Resamples(len(gains), RESAMPLES, 0), gains))


__getattr__ = renamed(__name__, Comparison="Difference")
