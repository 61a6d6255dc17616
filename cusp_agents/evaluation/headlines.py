"""How well each signal finds the team's wrong answers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cusp_agents.evaluation.items import Item, Items
from cusp_agents.evaluation.report import Headline
from cusp_agents.evaluation.resampling import RESAMPLES, Measure, Resamples, estimate, rank
from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.records import Trace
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


def headline(
    traces: Iterable[Trace], over: Over = "mean", *, resamples: int = RESAMPLES, seed: int = 0
) -> Headline:
    """The accuracy of a run, or of any traces, and each signal's AUROC and AUARC on its answers.

    A failed question is wrong, and one with no score is rejected first.
    """
    items = Items(sorted(map(Item.of, traces), key=lambda item: item.id))
    drawn = Resamples(len(items), resamples, seed)
    found = detect(items, drawn, over)
    return Headline(
        questions=len(items),
        labelled=items.labelled,
        accuracy=estimate(drawn.mean(items.right)),
        auroc={name: estimate(measure) for name, measure in found.auroc.items()},
        auarc={name: estimate(measure) for name, measure in found.auarc.items()},
        notes=sample_notes(items.right),
    )
