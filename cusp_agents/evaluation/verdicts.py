"""What a sample can and cannot tell."""

from collections.abc import Mapping

import numpy as np

from cusp_agents.errors import InputError
from cusp_agents.evaluation.report import DIFFERENCE, VERDICT, Table, TableRow, named_columns
from cusp_agents.metrics.bootstrap import Measure, Resamples, estimate
from cusp_agents.metrics.ranking import TIE, Floats
from cusp_agents.signals import SIGNALS

FEW_QUESTIONS = 30
FEW_OF_A_KIND = 10  # right answers, or wrong ones
FEW_FLIPS = 6  # fewer, even if all one way, can be chance at the 5% level


def check_risk(risk: float) -> None:
    """Refuse a risk that is no share."""
    if not 0 <= risk < 1:
        raise InputError(f"the risk is a share from 0 to below 1, such as 0.1, not {risk!r}")


def too_small(right: Floats, drawn: Resamples) -> bool:
    """Tell whether the independent grades are too few to trust the interval of an area."""
    rarer = min(drawn.count(right == 1), drawn.count(right == 0))
    return drawn.count(~np.isnan(right)) < FEW_QUESTIONS or rarer < FEW_OF_A_KIND


def too_few_flips(ours: Floats, theirs: Floats, drawn: Resamples) -> bool:
    """Tell whether two lists of grades are too short, or differ too seldom, to tell them apart."""
    gaps = np.abs(ours - theirs)
    return drawn.count(~np.isnan(gaps)) < FEW_QUESTIONS or 0 < drawn.count(gaps > TIE) < FEW_FLIPS


def sample_notes(right: Floats, drawn: Resamples) -> list[str]:
    """Say what a reader must know of these grades before trusting a figure."""
    rights, others = np.count_nonzero(right == 1), np.count_nonzero(right == 0)
    labelled, notes = rights + others, []
    if not labelled:
        return ["No question has a gold answer: there are scores, but no metrics."]
    if labelled < len(right):
        notes.append(
            f"Metrics cover the {labelled:,} of {len(right):,} questions with a gold answer."
        )
    if not rights or not others:
        notes.append(
            f"{'Every' if rights else 'No'} answer is right: AUROC is undefined, and the "
            "interval of the accuracy says nothing."
        )
    if too_small(right, drawn):
        notes.append(
            f"The sample is too small to tell signals apart: {rights:,} right and {others:,} "
            f"not. Intervals can be trusted from about {FEW_QUESTIONS} independent questions, "
            f"with {FEW_OF_A_KIND} of each kind."
        )
    return notes


def verdict(difference: Measure, *, small: bool) -> str:
    """Say what a paired difference shows."""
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


def highest(measures: Mapping[str, Measure]) -> str:
    """Name the highest measure, or the first of a tie."""
    return max(measures, key=lambda name: np.nan_to_num(measures[name][0], nan=-1).round(12))


def difference_row(name: str, label: str, against: str, gap: Measure, small: bool) -> TableRow:
    """Make a row of a `difference_table`."""
    said = verdict(gap, small=small)
    return TableRow.of(name, label, {"difference": gap}, against=against, verdict=said)


def against_best_baseline(
    metric: str, label: str, measures: Mapping[str, Measure], small: bool
) -> list[TableRow]:
    """Set each method among `measures`, which are by signal, against their best baseline."""
    rival = highest({name: m for name, m in measures.items() if SIGNALS[name].role == "baseline"})
    return [
        difference_row(
            f"{name}.{metric}",
            f"{label} of {SIGNALS[name].label}",
            SIGNALS[rival].label,
            measure - measures[rival],
            small,
        )
        for name, measure in measures.items()
        if SIGNALS[name].role == "method"
    ]


def difference_table(name: str, title: str, rows: list[TableRow], *notes: str) -> Table:
    """Make a table of paired differences."""
    columns = [*named_columns("against", form="text"), DIFFERENCE, VERDICT]
    return Table(name=name, title=title, columns=columns, rows=rows, notes=list(notes))
