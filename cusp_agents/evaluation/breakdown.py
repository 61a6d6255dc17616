"""A run's questions in parts: by the value of a field, such as the subject, or by cause."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from pydantic import JsonValue

from cusp_agents.causes import CAUSES, Cause, cause_of
from cusp_agents.errors import InputError
from cusp_agents.evaluation.formats import written
from cusp_agents.evaluation.report import (
    Column,
    Table,
    TableRow,
    measure_columns,
    named_columns,
    nonzero_columns,
)
from cusp_agents.evaluation.verdicts import FEW_QUESTIONS, too_small
from cusp_agents.metrics.answers import GradedAnswers
from cusp_agents.metrics.bootstrap import Measure, Resamples, only
from cusp_agents.metrics.ranking import Flags
from cusp_agents.signals import SIGNALS
from cusp_agents.store import RunTable
from cusp_agents.store.members import BestMember
from cusp_agents.support.validation import suggest

WITH_CAUSE = {"cause": cause_of}  # the `extras` of a table that is split by cause
MOST_VALUES = 60  # the rarer ones share a row
_MOST_NUMBERS = 20  # more distinct numbers are cut into bands
_BANDS = 5
_MOST_NAMED = 3


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def values_of(tables: Sequence[RunTable], field: str) -> list[JsonValue]:
    """Take each question's value from the first table that has one. Case and spacing are free."""
    fields = [[row.question.metadata for row in table.rows] for table in tables]
    known = sorted({name for each in fields for metadata in each for name in metadata})
    close = [field] if field in known else [n for n in known if _plain(n) == _plain(field)]
    if not close and _plain(field) == "cause":
        return [cause.kind if cause else None for cause in tables[0].extra("cause")]
    if not close:
        remedy = suggest(field, known) if known else "they have none: add some with `cusp label`"
        raise InputError(f"no question has a field '{field}'; {remedy}")
    return [
        next((metadata[close[0]] for metadata in same if close[0] in metadata), None)
        for same in zip(*fields, strict=True)
    ]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def parts_by(values: Sequence[JsonValue]) -> list[tuple[str, Flags]]:
    """Split the questions by their values, and label each part."""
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


def measure_part(
    answers: GradedAnswers, chosen: Flags, drawn: Resamples, risk: float
) -> tuple[dict[str, Measure], dict[str, int]]:
    """Measure the answers to the chosen questions, and count them."""
    part = answers.on(chosen)
    measures = part.measures(drawn, risk) | {"score": drawn.mean(only(answers.scores, chosen))}
    counts = {"questions": int(chosen.sum()), "failed": int((chosen & ~answers.answered).sum())}
    return measures, counts | part.counts()


def breakdown_table(
    table: RunTable,
    field: str,
    values: Sequence[JsonValue],
    best: BestMember | None,
    drawn: Resamples,
    risk: float,
) -> Table:
    """Give the main figures for each of the questions' `values` of `field`."""
    team, rows, small = table.team(table.recommended), [], 0
    for label, chosen in parts_by(values):
        measures, counts = measure_part(team, chosen, drawn, risk)
        if best:
            measures["gain"] = drawn.mean(only(team.right - best.answers.right, chosen))
        counts["independent"] = drawn.count(chosen)
        if counts["independent"] == 1:
            # One group's figure is the same in every resample that has it, which is no certainty.
            measures = {name: measure[:1] for name, measure in measures.items()}
        rows.append(TableRow.of(label, label, measures, **counts))
        small += too_small(team.on(chosen).right_if_answered, drawn)
    signal, columns, notes = SIGNALS[table.recommended].label, named_columns("questions"), []
    if drawn.independent < drawn.size:
        columns += named_columns("independent")
    columns += nonzero_columns(rows, "unsettled", "failed")
    if table.labelled.any():
        figures = measure_columns(risk)
        if best:
            figures.insert(1, Column(name="gain", label="Gain over best member", form="points"))
        if small:
            notes.append(
                f"{small:,} of {len(rows):,} rows have too few right or wrong answers for their "
                "intervals."
            )
    else:
        figures = [Column(name="score", label=f"Mean {signal}")]
    return Table(
        name=f"by_{field}",
        title=f"By {field}, going by {signal}",
        heading=field,
        columns=[*columns, *figures],
        rows=rows,
        notes=notes,
    )


def _most_named(causes: list[Cause]) -> str:
    counts = Counter(name for cause in causes for name in cause.members)
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_MOST_NAMED))


def _advice(kind: str, table: RunTable, drawn: Resamples) -> str:
    """Say what to try. A member is named only if the pool measurably gains without it."""
    advice, opinions = CAUSES[kind].advice, table.direct
    if kind != "outvoted" or drawn.count(table.labelled) < FEW_QUESTIONS:
        return advice
    gains = {name: opinions.gain_without(n, drawn) for n, name in enumerate(opinions.members)}
    clear = {name: gain for name, gain in gains.items() if (gain.low or 0) > 0}
    if not clear:
        return advice
    name = max(clear, key=lambda name: clear[name].value or 0)
    return f"{advice} Or drop {name}: the pool gains {written(clear[name], 'points')} without it."


def cause_tables(table: RunTable, drawn: Resamples) -> Iterator[Table]:
    """Count the answers that are not right by their cause, the commonest first, if any is."""
    causes: list[Cause] = [cause for cause in table.extra("cause") if cause]
    if not causes:
        return
    kinds = np.array([cause.kind if cause else "" for cause in table.extra("cause")])
    team, rows = table.team(table.recommended), []
    for kind, count in Counter(cause.kind for cause in causes).most_common():
        own = kinds == kind
        unsettled = int((own & table.unsettled).sum())
        measures = {
            "share": drawn.mean(only(own.astype(np.float64), kinds != "")),
            "auroc": drawn.auroc(team.on(own | (team.right == 1)).ranking()),
        }
        row = TableRow.of(
            kind,
            f"{CAUSES[kind].label} ({kind})",
            measures,
            wrong=count - unsettled,
            unsettled=unsettled,
            members=_most_named([cause for cause in causes if cause.kind == kind]),
            advice=_advice(kind, table, drawn),
        )
        rows.append(row)
    columns = [
        *named_columns("wrong"),
        *nonzero_columns(rows, "unsettled"),
        Column(name="share", label="Share", form="share"),
        Column(name="auroc", label=f"AUROC of {SIGNALS[table.recommended].label}"),
        Column(name="members", label="Named most", form="text"),
        Column(name="advice", label="What to try", form="text"),
    ]
    notes = [
        "Each AUROC sets that cause's answers against the right ones. "
        "`cusp show RUN --cause KIND` lists them."
    ]
    if unasked := sum(bool(cause.unasked) for cause in causes):
        notes.append(f"`cusp counterfactuals RUN` asks the models about {unasked:,} of these.")
    title = "Why answers are wrong"
    yield Table(
        name="causes", title=title, heading="Cause", columns=columns, rows=rows, notes=notes
    )
