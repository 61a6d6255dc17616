"""How well each signal finds the team's wrong answers."""

from dataclasses import dataclass

import numpy as np

from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.resampling import Measure, Resamples, rank
from cusp_agents.signals import SIGNALS, Over


@dataclass(frozen=True)
class Detection:
    """AUROC and AUARC, each by the name of a signal."""

    auroc: dict[str, Measure]
    auarc: dict[str, Measure]


def detect(items: Items, resamples: Resamples, over: Over = "mean") -> Detection:
    """Every signal against the team's answer, but for one that no question has."""
    rankings = {
        name: rank(scores, items.right)
        for name, signal in SIGNALS.items()
        if not (np.isnan(scores := items.scores(name, over)).all() and signal.of_trace)
    }
    return Detection(
        auroc={name: resamples.auroc(ranking) for name, ranking in rankings.items()},
        auarc={name: resamples.auarc(ranking) for name, ranking in rankings.items()},
    )
