"""The paper's analyses of static ensembles, over the subsets of a run's models."""

from collections.abc import Iterator
from functools import cached_property
from math import comb
from statistics import fmean

import numpy as np

from cusp_agents.evaluation.reading import Progress, silent
from cusp_agents.evaluation.report import Column, Line, Panel, Plot, Table, TableRow
from cusp_agents.evaluation.resampling import Measure, Resamples, estimate, only
from cusp_agents.evaluation.sizes import BY_SIZE, POOLED, WEIGHTED, Size
from cusp_agents.evaluation.systems import MOST_SYSTEMS, Systems
from cusp_agents.evaluation.verdicts import Differences, best, too_few_flips, too_small
from cusp_agents.signals import SIGNALS

LABELS = {name: SIGNALS[name].label for name in POOLED} | {"vote_entropy": "Majority Voting"}
_ACCURACY = Column(name="accuracy", label="Accuracy", form="share")
_DETECTION = [Column(name="auroc", label="AUROC"), Column(name="auarc", label="AUARC")]
_WITH_FAILURES = [
    Column(name=f"{each.name}_with_failures", label=f"{each.label} with failures")
    for each in _DETECTION
]


def _row(name: str, label: str, measures: dict[str, Measure], **cells: float | None) -> TableRow:
    return TableRow(
        name=name, label=label, cells={k: estimate(m) for k, m in measures.items()} | cells
    )


def each_alone(systems: Systems, alone: Size, drawn: Resamples) -> Table:
    """Each model by itself. `alone` is the systems of one model, in full."""
    ballots = systems.ballots
    each = {metric: alone.each(metric, "uncertainty") for metric in ("auroc", "auarc")}
    each["accuracy"] = [drawn.mean(right) for right in alone.grades["winner"]]
    columns = [_ACCURACY, *_DETECTION]
    if any(ballot.main for ballot in ballots):
        columns.append(Column(name="main", label="Main answer", form="share"))
        mains = ([b.main.get(m, b.right[-1]) for b in ballots] for m in systems.models)
        each["main"] = [
            drawn.mean(only(np.array(grades, np.float64), systems.asked(system)))
            for system, grades in zip(alone.members, mains, strict=True)
        ]
    counts = [
        {"failed": int((asked & ~answered).sum()), "absent": int((~asked).sum())}
        for system, answered in zip(alone.members, alone.answered, strict=True)
        for asked in [systems.asked(system)]
    ]
    columns += [
        Column(name=name, label=label, form="count")
        for name, label in {"failed": "Failed", "absent": "Absent"}.items()
        if any(found[name] for found in counts)
    ]
    if alone.has_failures:
        columns += _WITH_FAILURES
        for metric in ("auroc", "auarc"):
            each[f"{metric}_with_failures"] = alone.each(metric, "uncertainty", failures=True)
    rows = [
        _row(model, model, {name: found[i] for name, found in each.items()}, **counts[i])
        for i, model in enumerate(systems.models)
    ]
    return Table(name="models", title="Each model alone", columns=columns, rows=rows)


class StaticAnalysis:
    """The tables and plots of a static run with at least one question and one model."""

    def __init__(self, systems: Systems, drawn: Resamples, progress: Progress = silent) -> None:
        self._systems, self._drawn = systems, drawn
        count = len(systems.models)
        self._sizes: dict[int, Size] = {}
        for size in range(1, count + 1):
            progress("Ensemble sizes", size - 1, count)
            self._sizes[size] = Size(systems, size, drawn, in_full=size in (1, min(3, count)))
        progress("Ensemble sizes", count, count)
        self._alone, self._main = self._sizes[1], self._sizes[min(3, count)]
        self._scope = f"mean of {len(self._main.members)} {min(3, count)}-model systems"
        if len(self._main.members) == 1:
            self._scope = f"the one {count}-model system"

    def notes(self) -> Iterator[str]:
        """What a reader must know of these figures."""
        count = len(self._systems.models)
        if self._systems.single_draws:
            yield (
                "Each model gave one reply, so U equals vote entropy up to its normalization, and "
                "a single model's entropy is always 0."
            )
        if comb(count, count // 2) > MOST_SYSTEMS:
            yield f"Where a size has over {MOST_SYSTEMS} systems, a seeded sample stands for them."
        if any(not ballot.options for ballot in self._systems.ballots):
            yield "Free-form samples keep the classes that they got among all the models."

    def detection(self) -> Table:
        ensembles = [size for count, size in self._sizes.items() if count > 1] or [self._alone]
        weights = [len(size.members) for size in ensembles]

        def overall(signal: str) -> dict[str, Measure]:
            name = signal if signal in BY_SIZE else "uncertainty"
            each = [size.accuracy(name) for size in ensembles]
            return {"accuracy_all": np.average(each, 0, weights)}

        failures = self._main.has_failures or self._alone.has_failures
        rows = [_row(n, LABELS[n], self._main.measures(n, failures) | overall(n)) for n in POOLED]
        alone = self._alone.measures("uncertainty", failures)
        rows.append(_row("individual", "Average individual", alone))
        everything = Column(name="accuracy_all", label="Accuracy, all sizes", form="share")
        return Table(
            name="systems",
            title=f"Finding wrong answers ({self._scope})",
            columns=[
                _ACCURACY,
                *_DETECTION,
                *[everything] * (len(ensembles) > 1),
                *_WITH_FAILURES[:failures],
            ],
            rows=rows,
        )

    def differences(self) -> Table:
        table = Differences("differences", f"Paired differences ({self._scope})")
        small = too_small(self._main.grades_if_answered("uncertainty")[0], self._drawn)
        for metric in ("auroc", "auarc"):
            measures = {name: self._main.mean(metric, name) for name in POOLED}
            table.against_best(metric, metric.upper(), measures, small=small)
        ours, models = self._main.right("uncertainty"), self._systems.models
        alone = dict(zip(models, self._alone.grades["winner"], strict=True))
        leader = best({model: self._drawn.mean(right) for model, right in alone.items()})
        rivals = {
            "vote": ("Majority Voting", self._main.right("vote_entropy")),
            "naive": ("Naive Selection", self._main.right("naive")),
            "individual": ("Average individual", self._alone.right("uncertainty")),
            "best_model": (f"Best model in hindsight ({leader})", alone[leader]),
        }
        for name, (label, theirs) in rivals.items():
            gap, few = self._drawn.mean(ours - theirs), too_few_flips(ours, theirs, self._drawn)
            table.add(f"accuracy.{name}", "Accuracy of the pool", label, gap, small=few)
        return table.table()

    def models(self) -> Table:
        return each_alone(self._systems, self._alone, self._drawn)

    def pool_by_replies(self) -> Line:
        """The mean accuracy of each size's systems, against the replies that they take."""
        each = [self._systems.replies(model) for model in range(len(self._systems.models))]
        sizes = self._sizes.values()
        replies = (fmean(sum(each[m] for m in system) for system in s.members) for s in sizes)
        points = [estimate(size.accuracy("uncertainty")) for size in sizes]
        return Line.through("Mean of the systems of each size", replies, points)

    @cached_property
    def sizes(self) -> Table:
        rows = [
            _row(
                str(count),
                str(count),
                {"accuracy": size.accuracy("uncertainty")}
                | {name: size.mean("auroc", name) for name in BY_SIZE},
                systems=len(size.members),
            )
            for count, size in self._sizes.items()
            if count > 1
        ]
        columns = [Column(name="systems", label="Systems", form="count"), _ACCURACY]
        columns += [Column(name=name, label=LABELS[name]) for name in BY_SIZE]
        title = "Accuracy of the pool, and AUROC, by ensemble size"
        return Table(name="sizes", title=title, heading="K", columns=columns, rows=rows)

    def conflict(self) -> Table:
        names = ("uncertainty", "conflict", "naive", "mean_se", "max_se")
        return Table(
            name="conflict",
            title="Finding disagreement between the models' top classes",
            columns=[Column(name="auroc", label="Conflict-AUROC")],
            rows=[_row(n, LABELS[n], {"auroc": self._main.conflict_auroc(n)}) for n in names],
        )

    def weighting(self) -> Table:
        uniform, weighted = self._main.measures("uncertainty"), self._main.measures(WEIGHTED)
        gaps = {name: weighted[name] - uniform[name] for name in uniform}
        return Table(
            name="weighting",
            title=f"Uniform against uncertainty-weighted pooling ({self._scope})",
            columns=[_ACCURACY, *_DETECTION],
            rows=[
                _row("uniform", "Uniform", uniform),
                _row("weighted", "Weighted", weighted),
                _row("difference", "Weighted minus uniform", gaps),
            ],
        )

    def cost(self, pooling_seconds: float | None) -> Table:
        rows = []
        for count, size in self._sizes.items():
            timed = self._systems.ballots[0].seconds and self._systems.latency(size.members[0])
            times = [t for s in size.members if timed and (t := self._systems.latency(s))]
            if times:
                label = f"L_sec, K = {count} (s)"
                rows.append(
                    TableRow(name=f"l_sec.{count}", label=label, cells={"value": fmean(times)})
                )
        micro = pooling_seconds and 1e6 * pooling_seconds
        label = "Aggregation, one question at a time (µs)"
        rows.append(TableRow(name="aggregation", label=label, cells={"value": micro}))
        notes = ["No sampling times were recorded, so there is no L_sec."] * (len(rows) == 1)
        columns = [Column(name="value", label="Time", form="number")]
        return Table(name="cost", title="Cost", columns=columns, rows=rows, notes=notes)

    def size_plot(self) -> Plot:
        def panel(label: str, names: dict[str, str]) -> Panel:
            lines = [Line.along(self.sizes, column, name) for column, name in names.items()]
            return Panel(
                x_label="Models in the ensemble", y_label=label, lines=lines, discrete=True
            )

        panels = [panel("Accuracy", {"accuracy": "Pool"})]
        panels.append(panel("AUROC", {name: LABELS[name] for name in BY_SIZE}))
        return Plot(name="ensemble_size", title="Ensemble size", panels=panels)
