"""A run's figures with their 95% intervals, by bootstrap over questions."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.metrics import auarc, auroc, interval
from cusp_agents.metrics.bootstrap import percentiles, resample
from cusp_agents.metrics.ranking import Flags, Floats, ratio
from cusp_agents.records import Record
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Summary
from cusp_agents.viewer.facts import SHOWN, Conduct, Facts, Swing

_RESAMPLES = 1000
_SHOWN_SWINGS = 200


class Estimate(Record):
    """A figure and its interval. NaN, which is null in JSON, where it is undefined."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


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


class Comparison(Record):
    """The second run's accuracy less the first's, on the labelled questions that they share."""

    accuracy_difference: Estimate


def _rates(table: Sequence[Sequence[tuple[float, float]]], columns: int) -> list[Estimate]:
    """For each column, the sum of its totals over the sum of its counts. A row is a question."""
    if not table:
        return [Estimate()] * columns
    totals, counts = np.array(table, np.float64).transpose(2, 1, 0)
    blocks = resample(len(table), _RESAMPLES, 0)
    drawn = np.concatenate([ratio(totals @ block, counts @ block) for block in blocks], axis=1)
    values = ratio(totals.sum(1), counts.sum(1))
    return [
        Estimate(value=value, low=low, high=high)
        for value, (low, high) in zip(values, map(percentiles, drawn), strict=True)
    ]


def _mean(values: Sequence[float]) -> Estimate:
    return _rates([[(value, 1)] for value in values], 1)[0]


def _detection(
    metric: Callable[[Floats, Flags], float], pairs: Sequence[tuple[float, bool | None]]
) -> Estimate:
    scores = np.array([score for score, correct in pairs if correct is not None])
    wrong = np.array([not correct for _, correct in pairs if correct is not None], np.bool_)
    low, high = interval(metric, scores, wrong, _RESAMPLES)
    return Estimate(value=metric(scores, wrong), low=low, high=high)


def _signal(name: str, pairs: Sequence[tuple[float, bool | None]]) -> SignalFigures:
    return SignalFigures(name=name, auroc=_detection(auroc, pairs), auarc=_detection(auarc, pairs))


def _round(pairs: Sequence[tuple[float, bool | None]]) -> RoundFigures:
    return RoundFigures(
        uncertainty=_mean([score for score, _ in pairs if math.isfinite(score)]),
        probe_accuracy=_mean([correct for _, correct in pairs if correct is not None]),
        auroc=_detection(auroc, pairs),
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


def _agent(name: str, facts: Sequence[Facts]) -> AgentFigures:
    conducts = [each.agents[name] for each in facts if name in each.agents]
    fields = list(_fractions(Conduct()))
    rates = _rates([list(_fractions(conduct).values()) for conduct in conducts], len(fields))
    swings = [swing for conduct in conducts for swing in conduct.swings]
    return AgentFigures(
        name=name,
        rounds=sum(conduct.counted for conduct in conducts),
        swing_count=len(swings),
        swings=swings[:_SHOWN_SWINGS],
        **dict(zip(fields, rates, strict=True)),
    )


def figures_of(facts: Sequence[Facts], agents: Sequence[str]) -> Figures:
    """The figures of these questions. A question with no score is rejected first."""
    grades = [each.correct for each in facts if each.correct is not None]
    rounds = max((len(each.rounds) for each in facts), default=0)
    names = dict.fromkeys([*agents, *(name for each in facts for name in each.agents)])
    return Figures(
        questions=len(facts),
        labelled=len(grades),
        accuracy=_mean(grades),
        signals=[
            _signal(SIGNALS[name].label, [(each.signals[column], each.correct) for each in facts])
            for column, name in enumerate(SHOWN)
            if SIGNALS[name].paper or any(math.isfinite(each.signals[column]) for each in facts)
        ],
        rounds=[
            _round([each.rounds[index] for each in facts if index < len(each.rounds)])
            for index in range(rounds)
        ],
        agents=[_agent(name, facts) for name in names],
        notes=sample_notes(np.array([each.correct for each in facts], np.float64)),
    )


def comparison_of(first: Sequence[Summary], second: Sequence[Summary]) -> Comparison:
    """The paired difference in accuracy."""
    before = {summary.id: summary.correct for summary in first}
    gains = [
        summary.correct - was
        for summary in second
        if summary.correct is not None and (was := before.get(summary.id)) is not None
    ]
    return Comparison(accuracy_difference=_mean(gains))
