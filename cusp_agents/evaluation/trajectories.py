"""How well each signal finds wrong answers, and the paper's analyses of trajectories."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cusp_agents.evaluation.report import Column, Line, Panel, Plot, Table, TableRow, named_columns
from cusp_agents.evaluation.verdicts import (
    against_best_baseline,
    difference_row,
    difference_table,
    too_small,
)
from cusp_agents.metrics.bootstrap import Measure, Resamples, average, estimate, only, rank
from cusp_agents.signals import SIGNALS, Over, Signal
from cusp_agents.store import RunTable

Measures = dict[str, dict[str, Measure]]  # by column, then by signal

_OVERS: tuple[Over, ...] = ("mean", "max")
_CLASS_BANDS = {1: "1", 2: "2–3", 4: "4–6", 7: "7–10", 11: "11–15", 16: "16–22", 23: "23 or more"}


def _is_shown(signal: Signal, table: RunTable) -> bool:
    """Tell whether every run has this signal, or else some question of this one does."""
    is_optional = signal.of_trace or signal.name == "evidence_doubt"
    return not (is_optional and np.isnan(table.scores(signal.name)).all())


def signal_areas(
    table: RunTable, drawn: Resamples, over: Over = "mean", *, failures: bool = False
) -> Measures:
    """Measure the "auroc" and the "auarc" of every signal against the team's answers.

    A signal of the whole question is left out if no question has it, or if `over` is "max". With
    `failures`, a question that got no answer counts as a wrong one.
    """
    right = table.right if failures else only(table.right, table.answered)
    rankings = {}
    for name, signal in SIGNALS.items():
        scores = table.scores(name, over)
        if _is_shown(signal, table) and (over == "mean" or not signal.of_trace):
            rankings[name] = rank(scores, right)
    return {
        "auroc": {name: drawn.auroc(ranking) for name, ranking in rankings.items()},
        "auarc": {name: drawn.auarc(ranking) for name, ranking in rankings.items()},
    }


def signal_table(
    name: str, title: str, labels: dict[str, str], measures: Measures, *notes: str
) -> Table:
    """Make a table with a row for each signal, and a column for each of `labels`."""
    rows = []
    for key, signal in SIGNALS.items():
        if own := {column: each[key] for column, each in measures.items() if key in each}:
            rows.append(TableRow.of(key, signal.label, own))
    columns = [Column(name=column, label=label) for column, label in labels.items()]
    return Table(name=name, title=title, columns=columns, rows=rows, notes=list(notes))


def _round_aurocs(table: RunTable, drawn: Resamples, *, failures: bool = False) -> Measures:
    names = [
        name for name, signal in SIGNALS.items() if not signal.of_trace and _is_shown(signal, table)
    ]
    found = {}
    for index in table.probed_rounds:
        right = table.probes(index, failures=failures)
        found[f"r{index}"] = {
            name: drawn.auroc(rank(table.round_scores(name, index), right)) for name in names
        }
    means = {name: average(each[name] for each in found.values()) for name in names}
    return found | {"mean": means}


def failure_tables(table: RunTable, drawn: Resamples) -> Iterator[Table]:
    """Give the areas with the failures counted in, if anything failed."""
    answers, probes = np.count_nonzero(table.labelled & ~table.answered), 0
    for index in table.probed_rounds:
        unanswered = np.isnan(table.probes(index, failures=False))
        probes += int(np.count_nonzero(unanswered & ~np.isnan(table.probes(index))))
    if not (answers or probes):
        return
    measures = signal_areas(table, drawn, failures=True)
    labels = {"auroc": "AUROC with failures", "auarc": "AUARC with failures"}
    if table.probed_rounds:
        measures["round_auroc"] = _round_aurocs(table, drawn, failures=True)["mean"]
        labels["round_auroc"] = "Round-AUROC with failures"
    failed = f"{answers:,} answers and {probes:,} probes" if probes else f"{answers:,} answers"
    note = (
        "Here a failure is a wrong answer, and with no score it is rejected first. Any signal "
        "finds those, so this AUROC flatters."
    )
    yield signal_table("with_failures", f"With the {failed} that failed", labels, measures, note)


def detection_tables(table: RunTable, drawn: Resamples) -> Iterator[Table]:
    """Give Traj-AUROC, Traj-AUARC and Round-AUROC, with their paired differences."""
    areas = {over: signal_areas(table, drawn, over) for over in _OVERS}
    measures, labels = Measures(), {}
    for metric in ("auroc", "auarc"):
        for over in _OVERS:
            measures[f"{metric}_{over}"] = areas[over][metric]
            labels[f"{metric}_{over}"] = f"Traj-{metric.upper()}, {over}"
    yield signal_table("trajectories", "Finding wrong final answers", labels, measures)
    if table.probed_rounds:
        rounds = _round_aurocs(table, drawn)
        title = "Round-AUROC: each round's signal against its probe"
        yield signal_table("round_auroc", title, {n: n.capitalize() for n in rounds}, rounds)
        measures["round_auroc"], labels["round_auroc"] = rounds["mean"], "Round-AUROC"
    small = too_small(only(table.right, table.answered), drawn)
    differences, weighting = [], []
    for column, label in labels.items():
        each = measures[column]
        shown = {n: m for n, m in each.items() if column == "auroc_mean" or SIGNALS[n].paper}
        differences += against_best_baseline(column, label, shown, small)
        gap = each["weighted_uncertainty"] - each["uncertainty"]
        weighting.append(difference_row(column, f"{label} of weighted U", "U", gap, small))
    title = "Paired differences against the best baseline"
    yield difference_table("differences", title, differences)
    title = "Uncertainty-weighted against uniform pooling"
    note = "The evidence handed back was the uniform pool's; only the score differs."
    yield difference_table("weighting", title, weighting, note)


def rounds_table(table: RunTable, drawn: Resamples) -> Table:
    """Give the probe's accuracy and the mean signals, round by round."""
    signals = {"uncertainty": "Mean U", "conflict": "Mean D", "entropy_bits": "Mean H (bits)"}
    if _is_shown(SIGNALS["evidence_doubt"], table):
        signals["evidence_doubt"] = "Mean evidence doubt"
    rows = []
    for index in range(table.round_count):
        measures = {name: drawn.mean(table.round_scores(name, index)) for name in signals}
        if index in table.probed_rounds:
            measures["probe"] = drawn.mean(table.probes(index))
        rows.append(TableRow.of(str(index), f"R{index}", measures))
    columns = [Column(name="probe", label="Probe accuracy", form="share")]
    columns += [Column(name=name, label=label) for name, label in signals.items()]
    return Table(name="rounds", title="Round by round", columns=columns, rows=rows)


def classes_table(table: RunTable) -> Table:
    """Give the distribution of J, the number of classes, over all rounds."""
    bands, patterns = Counter[int](), Counter[str]()
    for row in table.rows:
        for round_ in row.rounds:
            patterns[round_.explanation.pattern if round_.explanation else "no_score"] += 1
            if round_.scores:
                bands[max(low for low in _CLASS_BANDS if low <= round_.scores.classes)] += 1
    rows = [
        TableRow.of(str(low), label, {}, rounds=bands[low], share=bands[low] / (bands.total() or 1))
        for low, label in _CLASS_BANDS.items()
    ]
    counts = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in patterns.most_common())
    return Table(
        name="classes",
        title="Classes in a round",
        heading="J",
        columns=[*named_columns("rounds"), *named_columns("share", form="share")],
        rows=rows,
        notes=[f"Rounds by pattern: {counts}."] if counts else [],
    )


def round_plot(table: RunTable, drawn: Resamples) -> Plot:
    """Plot U by round, for the questions that ended right and those that did not."""
    parts = {"All": ~table.labelled}
    if table.labelled.any():
        wrong = (table.right == 0) & table.answered & ~table.unsettled
        parts = {"Right in the end": table.right == 1, "Wrong in the end": wrong}
    if table.unsettled.any():
        parts["Unsettled"] = table.unsettled
    scores = [table.round_scores("uncertainty", index) for index in range(table.round_count)]
    lines = []
    for label, chosen in parts.items():
        means = [estimate(drawn.mean(only(each, chosen))) for each in scores]
        lines.append(Line.through(label, range(table.round_count), means))
    panel = Panel(x_label="Round", y_label="Mean U", lines=lines, discrete=True)
    return Plot(name="u_by_round", title="U by round", panels=[panel])
