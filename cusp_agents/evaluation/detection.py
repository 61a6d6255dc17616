"""How well each signal finds the team's wrong answers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cusp_agents.errors import InputError
from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Column
from cusp_agents.evaluation.resampling import Measure, Resamples, only, rank
from cusp_agents.metrics.ranking import Flags, Floats, Ranking
from cusp_agents.signals import SIGNALS, Over


@dataclass(frozen=True)
class Detection:
    """AUROC and AUARC, each by the name of a signal."""

    auroc: dict[str, Measure]
    auarc: dict[str, Measure]


def detect(
    items: Items, resamples: Resamples, over: Over = "mean", *, failures: bool = False
) -> Detection:
    """Every signal against the team's answers, but for one that no question has.

    With `failures`, a question that got no answer is in too, as a wrong one.
    """
    right = items.right if failures else items.right_if_answered
    rankings = {
        name: rank(scores, right)
        for name, signal in SIGNALS.items()
        if not (np.isnan(scores := items.scores(name, over)).all() and signal.of_trace)
    }
    return Detection(
        auroc={name: resamples.auroc(ranking) for name, ranking in rankings.items()},
        auarc={name: resamples.auarc(ranking) for name, ranking in rankings.items()},
    )


@dataclass(frozen=True)
class Answerer:
    """A team or a member: each question's grade, whether it was answered, and its score."""

    right: Floats
    answered: Flags
    scores: Floats

    @classmethod
    def of(cls, items: Items, signal: str) -> Self:
        return cls(items.right, items.answered, items.scores(signal))

    def on(self, chosen: Flags) -> "Answerer":
        """The same on these questions alone."""
        return replace(self, right=only(self.right, chosen))

    @property
    def right_if_answered(self) -> Floats:
        return only(self.right, self.answered)

    def ranking(self, *, failures: bool = False) -> Ranking:
        """The answers by score; with `failures`, those too, as wrong and the least trusted."""
        right = self.right if failures else self.right_if_answered
        return rank(only(self.scores, self.answered), right)

    def coverage(self, drawn: Resamples, risk: float) -> Measure:
        """The share of all labelled questions answered at `risk`. No score is never accepted."""
        scored = self.on(~np.isnan(self.scores)).ranking()
        return drawn.coverage(scored, ~np.isnan(self.right), risk)

    def measures(self, drawn: Resamples, risk: float) -> dict[str, Measure]:
        """Accuracy and coverage, which failures lower, and the areas, which leave them out."""
        ranking = self.ranking()
        return {
            "accuracy": drawn.mean(self.right),
            "auroc": drawn.auroc(ranking),
            "auarc": drawn.auarc(ranking),
            "coverage": self.coverage(drawn, risk),
        }


def measure_columns(risk: float) -> list[Column]:
    """The columns of `Answerer.measures`."""
    return [
        Column(name="accuracy", label="Accuracy", form="share"),
        Column(name="auroc", label="AUROC"),
        Column(name="auarc", label="AUARC"),
        Column(name="coverage", label=f"Answered at {100 * risk:g}% risk", form="share"),
    ]


def check_risk(risk: float) -> None:
    """Refuse a risk that is no share."""
    if not 0 <= risk < 1:
        raise InputError(f"the risk is a share from 0 to below 1, such as 0.1, not {risk!r}")
