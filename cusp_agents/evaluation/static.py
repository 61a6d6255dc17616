"""The paper's analyses of static ensembles. A system is a subset of the run's members."""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from math import comb
from statistics import fmean

import numpy as np

from cusp_agents.evaluation.report import (
    ACCURACY,
    AREAS,
    AREAS_WITH_FAILURES,
    Column,
    Line,
    Panel,
    Plot,
    Table,
    TableRow,
    named_columns,
)
from cusp_agents.evaluation.summary import members_table
from cusp_agents.evaluation.trajectories import signal_areas, signal_table
from cusp_agents.evaluation.verdicts import (
    against_best_baseline,
    difference_row,
    difference_table,
    highest,
    too_few_flips,
    too_small,
)
from cusp_agents.metrics.bootstrap import Measure, Resamples, average, estimate, only, rank
from cusp_agents.metrics.ranking import Flags, Floats, Ranking
from cusp_agents.signals import SIGNALS
from cusp_agents.store import RunTable
from cusp_agents.store.members import Opinions
from cusp_agents.store.table import Progress

MOST_SYSTEMS = 128  # of one size; with more, a seeded sample stands for them
_BY_SIZE = ("uncertainty", "conflict", "vote_entropy", "naive")
_POOLED = (*_BY_SIZE, "mean_se", "max_se")
_WEIGHTED = "weighted_uncertainty"
_LABELS = {name: SIGNALS[name].label for name in _POOLED} | {"vote_entropy": "Majority Voting"}


def _subsets(members: int, size: int) -> list[tuple[int, ...]]:
    if comb(members, size) <= MOST_SYSTEMS:
        return list(combinations(range(members), size))
    chooser, chosen = random.Random(size), set[tuple[int, ...]]()
    while len(chosen) < MOST_SYSTEMS:
        chosen.add(tuple(sorted(chooser.sample(range(members), size))))
    return sorted(chosen)


class _Systems:
    """The systems of one size. Each figure is the mean of the systems' own, and is computed once.

    Unless `in_full`, only what the table of sizes needs is worked out, and the arrays are let go.
    """

    def __init__(self, opinions: Opinions, size: int, drawn: Resamples, *, in_full: bool) -> None:
        self.subsets, self._drawn = _subsets(len(opinions.members), size), drawn
        self._areas: dict[tuple[str, str, bool], Measure] = {}
        signals = (*_POOLED, _WEIGHTED) if in_full else _BY_SIZE
        self._scores: dict[str, list[Floats]] = defaultdict(list)
        self.grades: dict[str, list[Floats]] = {SIGNALS[name].rule: [] for name in signals}
        self._answered: list[Flags] = []
        self._split: list[Flags] = []  # where the members' top classes differ
        self.has_failures = False
        for subset in self.subsets:
            pooled, asked = opinions.pool(subset), np.asarray(opinions.asked[:, subset].any(1))
            for name in signals:
                self._scores[name].append(getattr(pooled, name))
            for rule, grades in self.grades.items():
                grades.append(only(opinions.grades(getattr(pooled, rule)), asked))
            self._answered.append(pooled.models > 0)
            self.has_failures |= bool((asked & opinions.labelled & (pooled.models == 0)).any())
            if in_full:
                tops = pooled.model_winners
                self._split.append(((tops >= 0) & (tops != tops.max(1, keepdims=True))).any(1))
        self._right = {rule: average(grades) for rule, grades in self.grades.items()}
        if not in_full:
            for name in _BY_SIZE:
                self.area("auroc", name)
            self._scores, self.grades, self._answered = {}, {}, []

    def right(self, signal: str) -> Floats:
        """Return each question's mean grade, over the systems that were asked it."""
        return self._right[SIGNALS[signal].rule]

    def accuracy(self, signal: str) -> Measure:
        """Measure the accuracy of the answer that a signal judges."""
        return self._drawn.mean(self.right(signal))

    def grades_if_answered(self, signal: str) -> list[Floats]:
        """Return each system's grades without its failures."""
        return list(map(only, self.grades[SIGNALS[signal].rule], self._answered))

    def area(self, metric: str, signal: str, *, failures: bool = False) -> Measure:
        """Measure "auroc" or "auarc", on the questions that were answered unless `failures`."""
        key = metric, signal, failures
        if key not in self._areas:
            rule = SIGNALS[signal].rule
            grades = self.grades[rule] if failures else self.grades_if_answered(signal)
            rankings = map(rank, self._scores[signal], grades)
            self._areas[key] = average(map(getattr(self._drawn, metric), rankings))
        return self._areas[key]

    def measures(self, signal: str, failures: bool = False) -> dict[str, Measure]:
        """Measure accuracy and both areas, and with `failures` the AUROC that counts those in."""
        found = {"accuracy": self.accuracy(signal)}
        found |= {metric: self.area(metric, signal) for metric in ("auroc", "auarc")}
        if failures:
            found["auroc_with_failures"] = self.area("auroc", signal, failures=self.has_failures)
        return found

    def conflict_auroc(self, signal: str) -> Measure:
        """Measure how well a signal finds where a system's members disagree."""
        scores, split = np.concatenate(self._scores[signal]), np.concatenate(self._split)
        scored = np.flatnonzero(~np.isnan(scores))
        return self._drawn.auroc(Ranking(scores[scored], split[scored], scored % self._drawn.size))


class StaticAnalysis:
    """The tables and plots of a static run with at least one question and one member."""

    def __init__(self, table: RunTable, drawn: Resamples, progress: Progress) -> None:
        self._table, self._opinions, self._drawn = table, table.direct, drawn
        count = len(table.members)
        main_size = min(3, count)
        self._by_size: dict[int, _Systems] = {}
        for size in range(1, count + 1):
            in_full = size in (1, main_size)
            self._by_size[size] = _Systems(self._opinions, size, drawn, in_full=in_full)
            progress("Ensemble sizes", size, count)
        self._alone, self._main = self._by_size[1], self._by_size[main_size]
        self._ensembles = {size: each for size, each in self._by_size.items() if size > 1}
        self._scope = f"mean of {len(self._main.subsets)} {main_size}-model systems"
        if count == main_size:
            self._scope = f"the one {count}-model system"

    def notes(self) -> Iterator[str]:
        """Say what a reader must know of these figures."""
        mass, count = self._opinions.mass, len(self._table.members)
        if np.count_nonzero(mass, axis=2).max() <= 1 and mass.sum(2).max() <= 1:
            yield (
                "Each model gave one reply, so U equals vote entropy up to its normalization, and "
                "a single model's entropy is always 0."
            )
        if comb(count, count // 2) > MOST_SYSTEMS:
            yield f"Where a size has over {MOST_SYSTEMS} systems, a seeded sample stands for them."
        if any(not row.question.choices for row in self._table.rows):
            yield "Free-form samples keep the classes that they got among all the models."

    def tables(self) -> Iterator[Table]:
        """Give every table that the run has the labels and the members for."""
        if not self._table.labelled.any():
            if self._ensembles:
                yield self._conflict()
        elif self._ensembles:
            yield from (self._detection(), self._differences())
            yield members_table(self._opinions, self._drawn)
            yield from (self._sizes, self._conflict(), self._weighting(), self._signals())
        else:
            yield from (members_table(self._opinions, self._drawn), self._signals())
        yield self._cost()

    def plots(self) -> Iterator[Plot]:
        """Plot accuracy and AUROC by the size of the ensemble, if there are labels."""
        if not (self._ensembles and self._table.labelled.any()):
            return
        lines = {
            "Accuracy": [Line.along(self._sizes, "accuracy", "Pool")],
            "AUROC": [Line.along(self._sizes, name, _LABELS[name]) for name in _BY_SIZE],
        }
        panels = [
            Panel(x_label="Models in the ensemble", y_label=label, lines=each, discrete=True)
            for label, each in lines.items()
        ]
        yield Plot(name="ensemble_size", title="Ensemble size", panels=panels)

    def accuracy_by_replies(self) -> Line:
        """Draw the mean accuracy of each size's systems against the replies that they take."""
        each, replies, points = self._opinions.mean_replies(), [], []
        for systems in self._by_size.values():
            replies.append(each[systems.subsets,].sum(1).mean())
            points.append(estimate(systems.accuracy("uncertainty")))
        return Line.through("Mean of the systems of each size", replies, points)

    def _signals(self) -> Table:
        title = "Every signal against the whole team's pooled answer"
        labels = {column.name: column.label for column in AREAS}
        return signal_table("signals", title, labels, signal_areas(self._table, self._drawn))

    def _detection(self) -> Table:
        failures, rows = self._main.has_failures or self._alone.has_failures, []
        weights = [len(systems.subsets) for systems in self._ensembles.values()]
        for name in _POOLED:
            measures = self._main.measures(name, failures)
            answer = name if name in _BY_SIZE else "uncertainty"
            accuracies = [systems.accuracy(answer) for systems in self._ensembles.values()]
            measures["accuracy_all"] = np.average(accuracies, 0, weights)
            rows.append(TableRow.of(name, _LABELS[name], measures))
        alone = self._alone.measures("uncertainty", failures)
        rows.append(TableRow.of("individual", "Average individual", alone))
        columns = [ACCURACY, *AREAS]
        if len(self._ensembles) > 1:
            columns.append(Column(name="accuracy_all", label="Accuracy, all sizes", form="share"))
        if failures:
            columns.append(AREAS_WITH_FAILURES[0])
        title = f"Finding wrong answers ({self._scope})"
        return Table(name="systems", title=title, columns=columns, rows=rows)

    def _differences(self) -> Table:
        drawn, rows = self._drawn, []
        small = too_small(self._main.grades_if_answered("uncertainty")[0], drawn)
        for metric in ("auroc", "auarc"):
            measures = {name: self._main.area(metric, name) for name in _POOLED}
            rows += against_best_baseline(metric, metric.upper(), measures, small)
        ours = self._main.right("uncertainty")
        alone = dict(zip(self._table.members, self._alone.grades["winner"], strict=True))
        leader = highest({member: drawn.mean(right) for member, right in alone.items()})
        rivals = {
            "vote": ("Majority Voting", self._main.right("vote_entropy")),
            "naive": ("Naive Selection", self._main.right("naive")),
            "individual": ("Average individual", self._alone.right("uncertainty")),
            "best_model": (f"Best model in hindsight ({leader})", alone[leader]),
        }
        for name, (label, theirs) in rivals.items():
            gap, few = drawn.mean(ours - theirs), too_few_flips(ours, theirs, drawn)
            rows.append(difference_row(f"accuracy.{name}", "Accuracy of the pool", label, gap, few))
        return difference_table("differences", f"Paired differences ({self._scope})", rows)

    @cached_property
    def _sizes(self) -> Table:
        rows = []
        for size, systems in self._ensembles.items():
            measures = {"accuracy": systems.accuracy("uncertainty")}
            measures |= {name: systems.area("auroc", name) for name in _BY_SIZE}
            rows.append(TableRow.of(str(size), str(size), measures, systems=len(systems.subsets)))
        columns = [*named_columns("systems"), ACCURACY]
        columns += [Column(name=name, label=_LABELS[name]) for name in _BY_SIZE]
        title = "Accuracy of the pool, and AUROC, by ensemble size"
        return Table(name="sizes", title=title, heading="K", columns=columns, rows=rows)

    def _conflict(self) -> Table:
        return Table(
            name="conflict",
            title="Finding disagreement between the models' top classes",
            columns=[Column(name="auroc", label="Conflict-AUROC")],
            rows=[
                TableRow.of(name, _LABELS[name], {"auroc": self._main.conflict_auroc(name)})
                for name in ("uncertainty", "conflict", "naive", "mean_se", "max_se")
            ],
        )

    def _weighting(self) -> Table:
        uniform, weighted = self._main.measures("uncertainty"), self._main.measures(_WEIGHTED)
        gaps = {name: weighted[name] - uniform[name] for name in uniform}
        return Table(
            name="weighting",
            title=f"Uniform against uncertainty-weighted pooling ({self._scope})",
            columns=[ACCURACY, *AREAS],
            rows=[
                TableRow.of("uniform", "Uniform", uniform),
                TableRow.of("weighted", "Weighted", weighted),
                TableRow.of("difference", "Weighted minus uniform", gaps),
            ],
        )

    def _latencies(self, systems: _Systems) -> Iterator[float]:
        """Give each timed system's median, over the questions, of its summed sampling times."""
        for subset in systems.subsets:
            sums = self._opinions.seconds[:, subset].sum(1)
            if np.nansum(sums):
                yield float(np.nanmedian(sums))

    def _cost(self) -> Table:
        rows = []
        if np.nansum(self._opinions.seconds):
            for size, systems in self._by_size.items():
                if times := list(self._latencies(systems)):
                    label = f"L_sec, K = {size} (s)"
                    rows.append(TableRow.of(f"l_sec.{size}", label, {}, value=fmean(times)))
        notes = [] if rows else ["No sampling times were recorded, so there is no L_sec."]
        pooling = [1e6 * each.pooling_seconds for row in self._table.rows for each in row.rounds]
        label = "Aggregation, one question at a time (µs)"
        rows.append(
            TableRow.of("aggregation", label, {}, value=fmean(pooling) if pooling else None)
        )
        columns = [Column(name="value", label="Time", form="number")]
        return Table(name="cost", title="Cost", columns=columns, rows=rows, notes=notes)
