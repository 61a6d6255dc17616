"""The paper's analyses of static ensembles, over the subsets of a run's models."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from math import comb
from statistics import fmean

import numpy as np

from cusp_agents.evaluation.report import Column, Line, Panel, Plot, Table, TableRow
from cusp_agents.evaluation.resampling import Measure, Resamples, average, estimate, rank
from cusp_agents.evaluation.systems import MOST_SYSTEMS, Systems
from cusp_agents.evaluation.verdicts import Differences, best, too_few_flips, too_small
from cusp_agents.metrics.ranking import Floats, Ranking
from cusp_agents.signals import SIGNALS

POOLED = ("uncertainty", "conflict", "vote_entropy", "naive", "mean_se", "max_se")
BY_SIZE = POOLED[:4]
LABELS = {name: SIGNALS[name].label for name in POOLED} | {"vote_entropy": "Majority Voting"}
WEIGHTED = "weighted_uncertainty"
_ACCURACY = Column(name="accuracy", label="Accuracy", form="share")
_DETECTION = [Column(name="auroc", label="AUROC"), Column(name="auarc", label="AUARC")]


class _Size:
    """All systems of one size. Each figure is the mean of theirs, and is computed once."""

    def __init__(self, systems: Systems, size: int, drawn: Resamples) -> None:
        self.members = systems.of_size(size)
        self._systems, self._drawn = systems, drawn
        self._known: dict[tuple[str, str], Measure] = {}
        names = (*POOLED, WEIGHTED) if size <= 3 else BY_SIZE
        self.scores: dict[str, list[Floats]] = {name: [] for name in names}
        self.grades: dict[str, list[Floats]] = {SIGNALS[name].rule: [] for name in names}
        self.split: list[Floats] = []  # 1 where the models' top classes differ
        for pooled in map(systems.pool, self.members):
            for name, scores in self.scores.items():
                scores.append(getattr(pooled, name))
            for rule, grades in self.grades.items():
                grades.append(systems.grades(getattr(pooled, rule)))
            tops = pooled.model_winners
            self.split.append(((tops >= 0) & (tops != tops.max(1, keepdims=True))).any(1))

    def right(self, signal: str) -> Floats:
        return np.asarray(np.mean(self.grades[SIGNALS[signal].rule], axis=0))

    def accuracy(self, signal: str) -> Measure:
        return self._drawn.mean(self.right(signal))

    def each(self, metric: str, signal: str) -> list[Measure]:
        pairs = zip(self.scores[signal], self.grades[SIGNALS[signal].rule], strict=True)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:  # numpy frees the GIL
            return list(threads.map(getattr(self._drawn, metric), [rank(*pair) for pair in pairs]))

    def mean(self, metric: str, signal: str) -> Measure:
        if (metric, signal) not in self._known:
            self._known[metric, signal] = average(self.each(metric, signal))
        return self._known[metric, signal]

    def measures(self, signal: str) -> dict[str, Measure]:
        found = {metric: self.mean(metric, signal) for metric in ("auroc", "auarc")}
        return {"accuracy": self.accuracy(signal), **found}

    def conflict_auroc(self, signal: str) -> Measure:
        scores, split = np.concatenate(self.scores[signal]), np.concatenate(self.split) > 0
        scored = np.flatnonzero(~np.isnan(scores))
        return self._drawn.auroc(Ranking(scores[scored], split[scored], scored % self._drawn.size))


def _row(name: str, label: str, measures: dict[str, Measure], **cells: float | None) -> TableRow:
    return TableRow(
        name=name, label=label, cells={k: estimate(m) for k, m in measures.items()} | cells
    )


class StaticAnalysis:
    """The tables and plots of a static run with at least one question and one model."""

    def __init__(self, systems: Systems, drawn: Resamples) -> None:
        self._systems, self._drawn = systems, drawn
        count = len(systems.models)
        self._sizes = {size: _Size(systems, size, drawn) for size in range(1, count + 1)}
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
            right = np.average([size.right(name) for size in ensembles], 0, weights)
            return {"accuracy_all": self._drawn.mean(right)}

        rows = [_row(n, LABELS[n], self._main.measures(n) | overall(n)) for n in POOLED]
        rows.append(_row("individual", "Average individual", self._alone.measures("uncertainty")))
        everything = Column(name="accuracy_all", label="Accuracy, all sizes", form="share")
        return Table(
            name="systems",
            title=f"Finding wrong answers ({self._scope})",
            columns=[_ACCURACY, *_DETECTION, *[everything] * (len(ensembles) > 1)],
            rows=rows,
        )

    def differences(self) -> Table:
        table = Differences("differences", f"Paired differences ({self._scope})")
        small = too_small(self._main.grades["winner"][0])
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
            "best_model": (f"Best model ({leader})", alone[leader]),
        }
        for name, (label, theirs) in rivals.items():
            gap, few = self._drawn.mean(ours - theirs), too_few_flips(ours, theirs)
            table.add(f"accuracy.{name}", "Accuracy of the pool", label, gap, small=few)
        return table.table()

    def models(self) -> Table:
        each = {metric: self._alone.each(metric, "uncertainty") for metric in ("auroc", "auarc")}
        each["accuracy"] = [self._drawn.mean(right) for right in self._alone.grades["winner"]]
        columns, ballots = [_ACCURACY, *_DETECTION], self._systems.ballots
        if any(ballot.main for ballot in ballots):
            columns.append(Column(name="main", label="Main answer", form="share"))
            each["main"] = [
                self._drawn.mean(
                    np.array([b.main.get(m, b.right[-1]) for b in ballots], np.float64)
                )
                for m in self._systems.models
            ]
        rows = [
            _row(model, model, {name: measures[index] for name, measures in each.items()})
            for index, model in enumerate(self._systems.models)
        ]
        return Table(name="models", title="Each model alone", columns=columns, rows=rows)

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
                _row("difference", "Weighted less uniform", gaps),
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
