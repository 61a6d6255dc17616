"""All the systems of one size, pooled and measured."""

from collections import defaultdict

import numpy as np

from cusp_agents.evaluation.resampling import Measure, Resamples, average, only, rank
from cusp_agents.evaluation.systems import Systems
from cusp_agents.metrics.ranking import Flags, Floats, Ranking
from cusp_agents.signals import SIGNALS

POOLED = ("uncertainty", "conflict", "vote_entropy", "naive", "mean_se", "max_se")
BY_SIZE = POOLED[:4]
WEIGHTED = "weighted_uncertainty"


class Size:
    """Each figure is the mean of the systems' own, and is computed once.

    Unless `in_full`, only what the table of sizes needs is worked out, and the arrays are let go.
    """

    def __init__(self, systems: Systems, size: int, drawn: Resamples, *, in_full: bool) -> None:
        self.members = systems.of_size(size)
        self._drawn = drawn
        self._known: dict[tuple[str, str, bool], Measure] = {}
        names = (*POOLED, WEIGHTED) if in_full else BY_SIZE
        self.scores: dict[str, list[Floats]] = defaultdict(list)
        self.grades: dict[str, list[Floats]] = {SIGNALS[name].rule: [] for name in names}
        self.answered: list[Flags] = []
        self._split: list[Flags] = []  # where the models' top classes differ
        self.has_failures = False
        for system in self.members:
            pooled, asked = systems.pool(system), systems.asked(system)
            for name in names:
                self.scores[name].append(getattr(pooled, name))
            for rule, grades in self.grades.items():
                grades.append(only(systems.grades(getattr(pooled, rule)), asked))
            self.answered.append(pooled.models > 0)
            self.has_failures |= bool((self.grades["winner"][-1][pooled.models == 0] == 0).any())
            if in_full:
                tops = pooled.model_winners
                self._split.append(((tops >= 0) & (tops != tops.max(1, keepdims=True))).any(1))
        self._right = {rule: average(grades) for rule, grades in self.grades.items()}
        if not in_full:
            for name in BY_SIZE:
                self.mean("auroc", name)
            self.scores, self.grades, self.answered = {}, {}, []

    def right(self, signal: str) -> Floats:
        """Each question's mean grade, over the systems that were asked it."""
        return self._right[SIGNALS[signal].rule]

    def accuracy(self, signal: str) -> Measure:
        return self._drawn.mean(self.right(signal))

    def grades_if_answered(self, signal: str) -> list[Floats]:
        return [*map(only, self.grades[SIGNALS[signal].rule], self.answered)]

    def each(self, metric: str, signal: str, *, failures: bool = False) -> list[Measure]:
        """Each system's AUROC or AUARC, on the questions that it answered unless `failures`."""
        grades = self.grades[SIGNALS[signal].rule] if failures else self.grades_if_answered(signal)
        return [*map(getattr(self._drawn, metric), map(rank, self.scores[signal], grades))]

    def mean(self, metric: str, signal: str, *, failures: bool = False) -> Measure:
        key = metric, signal, failures and self.has_failures
        if key not in self._known:
            self._known[key] = average(self.each(metric, signal, failures=key[2]))
        return self._known[key]

    def measures(self, signal: str, failures: bool = False) -> dict[str, Measure]:
        """Accuracy and both areas, and with `failures` also the AUROC that counts those in."""
        found = {metric: self.mean(metric, signal) for metric in ("auroc", "auarc")}
        if failures:
            found["auroc_with_failures"] = self.mean("auroc", signal, failures=True)
        return {"accuracy": self.accuracy(signal), **found}

    def conflict_auroc(self, signal: str) -> Measure:
        scores, split = np.concatenate(self.scores[signal]), np.concatenate(self._split)
        scored = np.flatnonzero(~np.isnan(scores))
        return self._drawn.auroc(Ranking(scores[scored], split[scored], scored % self._drawn.size))
