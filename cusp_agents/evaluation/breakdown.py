"""The main figures for each value of a question's field, such as its subject."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from pydantic import JsonValue

from cusp_agents.errors import InputError
from cusp_agents.evaluation.detection import Answerer, measure_columns
from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Cell, Column, Table, TableRow
from cusp_agents.evaluation.resampling import Resamples, estimate, only
from cusp_agents.evaluation.verdicts import too_small
from cusp_agents.metrics.ranking import Flags
from cusp_agents.signals import SIGNALS
from cusp_agents.support.validation import suggest

MOST_VALUES = 60  # the rarer ones share a row
_MOST_NUMBERS = 20  # more distinct numbers are cut into bands
_BANDS = 5


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def values_of(runs: Sequence[Items], field: str) -> list[JsonValue]:
    """Each question's value, from the first run that has one. Case and spacing are forgiven."""
    known = sorted({name for items in runs for item in items for name in item.fields})
    close = [field] if field in known else [n for n in known if _plain(n) == _plain(field)]
    if not close and _plain(field) == "cause":  # the first run's
        return [item.cause.kind if item.cause else None for item in runs[0]]
    if not close:
        remedy = suggest(field, known) if known else "they have none: add some with `cusp label`"
        raise InputError(f"no question has a field '{field}'; {remedy}")
    return [
        next((item.fields[close[0]] for item in same if close[0] in item.fields), None)
        for same in zip(*runs, strict=True)
    ]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def parts_by(values: Sequence[JsonValue]) -> list[tuple[str, Flags]]:
    """The questions of each value, under its label."""
    texts = [v if isinstance(v, str) or v is None else json.dumps(v) for v in values]
    counts, held = Counter(filter(None, texts)), np.array(texts, object)
    numbers = {text: _number(text) for text in counts}
    numeric = bool(np.isfinite([*numbers.values()]).all())
    given = np.array([bool(text) for text in texts], np.bool_)
    if numeric and len(counts) > _MOST_NUMBERS:
        each = np.array([numbers.get(text or "", np.nan) for text in texts])
        edges = np.unique(np.nanquantile(each, np.arange(_BANDS) / _BANDS, method="higher"))
        bands = [(each >= low) & (each < high) for low, high in pairwise([*edges, np.inf])]
        parts = [(f"{each[band].min():g} to {each[band].max():g}", band) for band in bands]
    else:
        common = [text for text, _ in counts.most_common(MOST_VALUES)]
        common.sort(key=numbers.__getitem__ if numeric else str.casefold)
        parts = [(text, held == text) for text in common]
        rest = given & ~np.any([chosen for _, chosen in parts], axis=0)
        parts.append((f"({len(counts) - len(common):,} other values)", rest))
    return [(label, chosen) for label, chosen in [*parts, ("(none)", ~given)] if chosen.any()]


def breakdown(
    items: Items,
    field: str,
    values: Sequence[JsonValue],
    signal: str,
    member: Answerer | None,
    drawn: Resamples,
    risk: float,
) -> Table:
    """A row for each of the questions' `values` of `field`."""
    team, rows, small = Answerer.of(items, signal), [], 0
    for label, chosen in parts_by(values):
        part = team.on(chosen)
        measures = part.measures(drawn, risk) | {"score": drawn.mean(only(team.scores, chosen))}
        if member:
            measures["gain"] = drawn.mean(part.right - member.right)
        cells: dict[str, Cell] = {
            "questions": int(chosen.sum()),
            "independent": drawn.count(chosen),
            "failed": int((chosen & ~team.answered).sum()),
        }
        # One group's figure is the same in every resample that has it, which is no certainty.
        alone = {"low": None, "high": None} if drawn.count(chosen) == 1 else {}
        cells |= {name: replace(estimate(m), **alone) for name, m in measures.items()}
        rows.append(TableRow(name=label, label=label, cells=cells))
        small += too_small(part.right_if_answered, drawn)
    counts = ["questions", *["independent"] * (drawn.independent < drawn.size)]
    counts += ["failed"] * (not items.answered.all())
    columns = [Column(name=name, label=name.capitalize(), form="count") for name in counts]
    name = SIGNALS[signal].label
    if items.labelled:
        accuracy, *detection = measure_columns(risk)
        gain = Column(name="gain", label="Gain over best member", form="points")
        columns += [accuracy, *[gain] * bool(member), *detection]
    else:
        columns.append(Column(name="score", label=f"Mean {name}"))
    note = (
        f"{small:,} of {len(rows):,} rows have too few right or wrong answers for their intervals."
    )
    return Table(
        name=f"by_{field}",
        title=f"By {field}, going by {name}",
        heading=field,
        columns=columns,
        rows=rows,
        notes=[note] * bool(small and items.labelled),
    )
