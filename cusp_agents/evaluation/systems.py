"""A static run's opinions as one array, from which any subset of its models is pooled."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from cusp_agents.metrics.ranking import Floats
from cusp_agents.pooling import Pooled, pool_counts
from cusp_agents.records import Manifest, Round, Trace
from cusp_agents.replies.grading import grade

MOST_SYSTEMS = 128  # of one size; with more, a seeded sample stands for them
System = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Ballot:
    """One question: each model's weight on each class, and which classes are right."""

    mass: dict[str, Floats]
    seconds: dict[str, float | None]
    main: dict[str, bool | None]
    right: list[bool | None]  # of each class, then of having no answer
    options: int  # 0 for a free-form question

    @classmethod
    def of(cls, trace: Trace) -> "Ballot":
        question, round_ = trace.question, next(iter(trace.rounds), Round())
        choices = range(len(question.choices)) or [None] * len(round_.classes)
        pairs = [*zip(choices, round_.classes, strict=False), (None, None)]
        return cls(
            mass={o.agent: np.array(o.mass) for o in round_.opinions},
            seconds={o.agent: o.seconds for o in round_.opinions},
            main={
                o.agent: grade(question, choice=o.main.class_index, value=o.main.claim)
                for o in round_.opinions
                if o.main
            },
            right=[grade(question, choice=choice, value=value) for choice, value in pairs],
            options=len(question.choices),
        )


class Systems:
    """The ballots of a run. A grade is 1 for right, 0 for wrong and NaN for unlabelled."""

    def __init__(self, ballots: Sequence[Ballot], manifest: Manifest) -> None:
        self.ballots = ballots
        self.models = list(dict.fromkeys([*manifest.agents, *(m for b in ballots for m in b.mass)]))
        classes = max((len(ballot.right) - 1 for ballot in ballots), default=0)
        self._mass = np.zeros((len(ballots), len(self.models), classes))
        self._right = np.zeros((len(ballots), classes + 1))
        for row, ballot in enumerate(ballots):
            self._right[row] = np.array(ballot.right[-1], np.float64)
            self._right[row, : len(ballot.right) - 1] = np.array(ballot.right[:-1], np.float64)
            for column, model in enumerate(self.models):
                mass = ballot.mass.get(model, ())
                self._mass[row, column, : len(mass)] = mass
        self._options = np.array([ballot.options for ballot in ballots], np.intp)
        self._by_options = manifest.setting("normalize") == "options"
        self.single_draws = bool(len(ballots)) and bool(
            (np.count_nonzero(self._mass, axis=2) <= 1).all()
            and self._mass.sum(2).max(initial=0) <= 1
        )

    def of_size(self, size: int) -> list[System]:
        """The subsets of this many models."""
        models = range(len(self.models))
        if comb(len(models), size) <= MOST_SYSTEMS:
            return list(combinations(models, size))
        chooser, chosen = random.Random(size), set[System]()
        while len(chosen) < MOST_SYSTEMS:
            chosen.add(tuple(sorted(chooser.sample(models, size))))
        return sorted(chosen)

    def pool(self, system: System) -> Pooled:
        """Every question, pooled over these models alone."""
        mass = self._mass[:, system]
        if not self._by_options:
            return pool_counts(mass)
        return pool_counts(mass, np.where(self._options, self._options, mass.any(1).sum(1)))

    def grades(self, winners: NDArray[np.intp]) -> Floats:
        """The grade of each question's winning class; -1 is no answer."""
        return self._right[np.arange(len(winners)), winners]

    def latency(self, system: System) -> float | None:
        """The median over questions of these models' summed sampling times."""
        times = [[ballot.seconds.get(self.models[m]) for m in system] for ballot in self.ballots]
        sums = np.array(times, np.float64).reshape(len(times), -1).sum(1)
        return None if np.isnan(sums).all() else float(np.nanmedian(sums))
