"""Saying plainly what a sample can and cannot tell."""

from collections.abc import Mapping

import numpy as np

from cusp_agents.evaluation.report import Column, Table, TableRow
from cusp_agents.evaluation.resampling import Measure, Resamples, estimate
from cusp_agents.metrics.ranking import TIE, Flags, Floats
from cusp_agents.signals import SIGNALS

FEW_QUESTIONS = 30
FEW_OF_A_KIND = 10  # right answers, or wrong ones
FEW_FLIPS = 6  # fewer, even if all one way, can be chance at the 5% level


def _count(chosen: Flags, drawn: Resamples | None) -> int:
    return drawn.count(chosen) if drawn else int(np.count_nonzero(chosen))


def too_small(right: Floats, drawn: Resamples | None = None) -> bool:
    """Whether the grades are too few for the interval of an AUROC or an AUARC to be trusted.

    With `drawn`, the questions of a group count once.
    """
    rarer = min(_count(right == 1, drawn), _count(right == 0, drawn))
    return _count(~np.isnan(right), drawn) < FEW_QUESTIONS or rarer < FEW_OF_A_KIND


def too_few_flips(ours: Floats, theirs: Floats, drawn: Resamples | None = None) -> bool:
    """Whether two lists of grades are too short, or too seldom differ, to tell them apart."""
    gaps = np.abs(ours - theirs)
    flips = _count(gaps > TIE, drawn)
    return _count(~np.isnan(gaps), drawn) < FEW_QUESTIONS or 0 < flips < FEW_FLIPS


def sample_notes(right: Floats, drawn: Resamples | None = None) -> list[str]:
    """What a reader must know of these grades before trusting a figure."""
    rights, wrongs = np.count_nonzero(right == 1), np.count_nonzero(right == 0)
    labelled, notes = rights + wrongs, []
    if not labelled:
        return ["No question has a gold answer: there are scores, but no metrics."][: len(right)]
    if labelled < len(right):
        notes.append(
            f"Metrics cover the {labelled:,} of {len(right):,} questions with a gold answer."
        )
    if not rights or not wrongs:
        notes.append(
            f"Every answer is {'right' if rights else 'wrong'}: AUROC is undefined, and the "
            "interval of the accuracy says nothing."
        )
    if too_small(right, drawn):
        notes.append(
            f"The sample is too small to tell signals apart: {rights:,} right and {wrongs:,} "
            f"wrong. Intervals can be trusted from about {FEW_QUESTIONS} independent questions, "
            f"with {FEW_OF_A_KIND} of each kind."
        )
    return notes


def verdict(difference: Measure, *, small: bool) -> str:
    """What a paired difference shows."""
    found = estimate(difference)
    if found.value is None:
        return "undefined"
    if small or found.low is None or found.high is None:
        return "too few to tell"
    if found.low > TIE:
        return "higher"
    if found.high < -TIE:
        return "lower"
    return "the same" if max(-found.low, found.high) <= TIE else "cannot tell"


def best(measures: Mapping[str, Measure]) -> str:
    """The name of the highest measure; the first of a tie."""
    return max(measures, key=lambda name: np.nan_to_num(measures[name][0], nan=-1).round(12))


class Differences:
    """A table of paired differences, built row by row."""

    def __init__(self, name: str, title: str) -> None:
        self._name, self._title = name, title
        self._rows: list[TableRow] = []

    def add(self, name: str, label: str, against: str, gap: Measure, *, small: bool) -> None:
        found = {"difference": estimate(gap), "verdict": verdict(gap, small=small)}
        self._rows.append(TableRow(name=name, label=label, cells={"against": against, **found}))

    def against_best(
        self, metric: str, label: str, measures: Mapping[str, Measure], *, small: bool
    ) -> None:
        """Add a row for each method among `measures`, by signal, against their best baseline."""
        rival = best({n: m for n, m in measures.items() if SIGNALS[n].role == "baseline"})
        for name, measure in measures.items():
            if SIGNALS[name].role == "method":
                self.add(
                    f"{name}.{metric}",
                    f"{label} of {SIGNALS[name].label}",
                    SIGNALS[rival].label,
                    measure - measures[rival],
                    small=small,
                )

    def table(self, *notes: str) -> Table:
        return Table(
            name=self._name,
            title=self._title,
            columns=[
                Column(name="against", label="Against", form="text"),
                Column(name="difference", label="Difference", form="difference"),
                Column(name="verdict", label="Verdict", form="text"),
            ],
            rows=self._rows,
            notes=list(notes),
        )
