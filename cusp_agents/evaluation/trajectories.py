"""The paper's analyses of trajectories."""

from collections.abc import Iterator

import numpy as np

from cusp_agents.evaluation.detection import detect
from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Cell, Column, Line, Panel, Plot, Table, TableRow
from cusp_agents.evaluation.resampling import Measure, Resamples, average, estimate, rank
from cusp_agents.evaluation.verdicts import Differences, too_few_flips, too_small, verdict
from cusp_agents.metrics.ranking import Floats
from cusp_agents.signals import SIGNALS, Over

_OVERS: tuple[Over, ...] = ("mean", "max")
Measures = dict[str, dict[str, Measure]]  # by column, then by signal


def signal_table(name: str, title: str, labels: dict[str, str], measures: Measures) -> Table:
    """A row for each signal, and a column for each of `labels`."""
    rows = [
        TableRow(
            name=signal.name,
            label=signal.label,
            cells={k: estimate(m[signal.name]) for k, m in measures.items() if signal.name in m},
        )
        for signal in SIGNALS.values()
        if any(signal.name in found for found in measures.values())
    ]
    columns = [Column(name=column, label=label) for column, label in labels.items()]
    return Table(name=name, title=title, columns=columns, rows=rows)


def _round_aurocs(items: Items, drawn: Resamples, *, failures: bool = False) -> Measures:
    names = [name for name, signal in SIGNALS.items() if not signal.of_trace]
    grades = {i: items.probes(i, failures=failures) for i in items.probed_rounds}
    found = {
        f"r{i}": {n: drawn.auroc(rank(items.round_scores(n, i), right)) for n in names}
        for i, right in grades.items()
    }
    means = {n: average(each[n] for each in found.values()) for n in names if found}
    return found | {"mean": means}


def failure_tables(items: Items, drawn: Resamples) -> list[Table]:
    """The areas with failures counted in; none if nothing failed."""
    lost = sum(
        np.count_nonzero(np.isnan(items.probes(i, failures=False)) & ~np.isnan(items.probes(i)))
        for i in items.probed_rounds
    )
    if not (items.failures or lost):
        return []
    found = detect(items, drawn, failures=True)
    measures = {"auroc": found.auroc, "auarc": found.auarc}
    labels = {"auroc": "AUROC with failures", "auarc": "AUARC with failures"}
    if items.probed_rounds:
        measures["round_auroc"] = _round_aurocs(items, drawn, failures=True)["mean"]
        labels["round_auroc"] = "Round-AUROC with failures"
    counts = f"{items.failures:,} answers" + f" and {lost:,} probes" * bool(lost)
    table = signal_table("with_failures", f"With the {counts} that failed", labels, measures)
    note = (
        "Here a failure is a wrong answer, and with no score it is rejected first. Any signal "
        "finds those, so this AUROC flatters."
    )
    return [table.model_copy(update={"notes": [note]})]


def detection_tables(items: Items, drawn: Resamples) -> Iterator[Table]:
    """Traj-AUROC, Traj-AUARC and Round-AUROC, with their paired differences."""
    found = {over: detect(items, drawn, over) for over in _OVERS}
    measures: Measures = {}
    labels = {}
    for metric in ("auroc", "auarc"):
        for over in _OVERS:
            every = getattr(found[over], metric).items()
            measures[f"{metric}_{over}"] = {
                name: measure
                for name, measure in every
                if over == "mean" or not SIGNALS[name].of_trace
            }
            labels[f"{metric}_{over}"] = f"Traj-{metric.upper()}, {over}"
    yield signal_table("trajectories", "Finding wrong final answers", labels, measures)
    if items.probed_rounds:
        rounds = _round_aurocs(items, drawn)
        title = "Round-AUROC: each round's signal against its probe"
        yield signal_table("round_auroc", title, {n: n.capitalize() for n in rounds}, rounds)
        measures["round_auroc"], labels["round_auroc"] = rounds["mean"], "Round-AUROC"
    small = too_small(items.right_if_answered, drawn)
    differences = Differences("differences", "Paired differences against the best baseline")
    weighting = Differences("weighting", "Uncertainty-weighted against uniform pooling")
    for column, label in labels.items():
        each = measures[column]
        shown = {n: m for n, m in each.items() if column == "auroc_mean" or SIGNALS[n].paper}
        differences.against_best(column, label, shown, small=small)
        gap = each["weighted_uncertainty"] - each["uncertainty"]
        weighting.add(column, f"{label} of weighted U", "U", gap, small=small)
    yield differences.table()
    yield weighting.table(
        "The evidence handed back was the uniform pool's; only the score differs."
    )


def rounds_table(items: Items, drawn: Resamples) -> Table:
    """The probe's accuracy and the mean signals, round by round."""
    signals = {"uncertainty": "Mean U", "conflict": "Mean D", "entropy_bits": "Mean H (bits)"}
    rows = []
    for index in range(items.rounds):
        values = {name: items.round_scores(name, index) for name in signals}
        values |= {"probe": items.probes(index)} if index in items.probed_rounds else {}
        cells: dict[str, Cell] = {name: estimate(drawn.mean(v)) for name, v in values.items()}
        rows.append(TableRow(name=str(index), label=f"R{index}", cells=cells))
    columns = [Column(name="probe", label="Probe accuracy", form="share")]
    columns += [Column(name=name, label=label) for name, label in signals.items()]
    return Table(name="rounds", title="Round by round", columns=columns, rows=rows)


def round_plot(items: Items, drawn: Resamples) -> Plot:
    """U by round, for the questions that ended right and those that ended wrong."""
    groups = {
        "Right in the end": items.right == 1,
        "Wrong in the end": items.right_if_answered == 0,
    }
    lines = []
    for label, chosen in (groups if items.labelled else {"All": np.isnan(items.right)}).items():
        scores = (items.round_scores("uncertainty", index) for index in range(items.rounds))
        means = [estimate(drawn.mean(np.where(chosen, each, np.nan))) for each in scores]
        lines.append(Line.through(label, range(items.rounds), means))
    panel = Panel(x_label="Round", y_label="Mean U", lines=lines, discrete=True)
    return Plot(name="u_by_round", title="U by round", panels=[panel])


def paired_accuracy(name: str, label: str, a: Floats, b: Floats, drawn: Resamples) -> TableRow:
    """Two lists of grades on the questions that both have, and the second less the first."""
    both = np.where(np.isnan(a - b), np.nan, 1.0)
    return paired_row(
        name, label, drawn.mean(a * both), drawn.mean(b * both), too_few_flips(a, b, drawn)
    )


def paired_row(name: str, label: str, a: Measure, b: Measure, small: bool) -> TableRow:
    """A row for `paired_columns`."""
    figures = {"a": estimate(a), "b": estimate(b), "difference": estimate(b - a)}
    return TableRow(
        name=name, label=label, cells={**figures, "verdict": verdict(b - a, small=small)}
    )


def paired_columns(a: str, b: str) -> list[Column]:
    """The columns of a comparison of `b` with `a`."""
    return [
        Column(name="a", label=a),
        Column(name="b", label=b),
        Column(name="difference", label="Difference", form="difference"),
        Column(name="verdict", label="Verdict", form="text"),
    ]


def accuracy_rows(a: Items, b: Items, drawn: Resamples) -> list[TableRow]:
    """The accuracy of the final answer and of each probe, in two runs of the same questions."""
    probes = [
        paired_accuracy(f"probe.{i}", f"Probe accuracy, R{i}", a.probes(i), b.probes(i), drawn)
        for i in a.probed_rounds
        if i in b.probed_rounds
    ]
    return [paired_accuracy("accuracy", "Accuracy", a.right, b.right, drawn), *probes]
