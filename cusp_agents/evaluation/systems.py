"""The members' answers to the question as one array, from which any subset of them is pooled."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from math import comb
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from cusp_agents.evaluation.detection import Answerer
from cusp_agents.evaluation.items import replies_of
from cusp_agents.evaluation.resampling import only
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.pooling import Pooled, pool_counts
from cusp_agents.records import Manifest, Round, Trace
from cusp_agents.replies.grading import grade

MOST_SYSTEMS = 128  # of one size; with more, a seeded sample stands for them
System = tuple[int, ...]


def _asks_outright(trace: Trace, round_: Round) -> bool:
    if trace.question.choices and not round_.multiple_choice:
        return False  # its classes are no options, so none can be graded
    if trace.plan is None or round_.step is None:
        return round_.instruction.strip() == trace.question.text.strip()
    return trace.plan.at(round_.step).asks == "question"


def is_asking(trace: Trace, round_: Round) -> bool:
    """Whether a round's classes are answers to the question, and not evidence."""
    return round_.multiple_choice or _asks_outright(trace, round_)


def asking_round(trace: Trace) -> Round | None:
    """The first round that put the question itself to the members, or else its options."""
    outright = (round_ for round_ in trace.rounds if _asks_outright(trace, round_))
    return next(chain(outright, (r for r in trace.rounds if r.multiple_choice)), None)


@dataclass(frozen=True, slots=True)
class Ballot:
    """One round of one question: each model's weight on each class, and which classes are right."""

    mass: dict[str, Floats]  # a model that is not here was not asked
    seconds: dict[str, float | None]
    main: dict[str, bool | None]
    right: list[bool | None]  # of each class, then of having no answer
    options: int  # 0 for a free-form question
    exact: dict[str, Floats]  # probabilities that were recorded beside samples
    replies: dict[str, int]
    lost: bool  # the whole question failed, and so every model with it

    @classmethod
    def of(cls, trace: Trace, round_: Round | None = None) -> "Ballot":
        """The ballot of `round_`, by default the first."""
        question, round_ = trace.question, round_ or next(iter(trace.rounds), Round())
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
            exact={o.agent: np.array(o.probabilities) for o in round_.opinions if o.probabilities},
            replies={o.agent: replies_of(o) for o in round_.opinions},
            lost=not any(each.opinions for each in trace.rounds),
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
        asked = [[model in b.mass or b.lost for model in self.models] for b in ballots]
        self._asked = np.array(asked, np.bool_).reshape(len(ballots), len(self.models)).T.copy()
        self._all = pool_counts(self._mass)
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
        if not self._by_options:
            return self._all.among([*system])
        held = self._mass[:, system].any(1).sum(1)
        return self._all.among([*system], np.where(self._options, self._options, held))

    def asked(self, system: System) -> Flags:
        """The questions that any of these models was asked. The others say nothing of them."""
        return np.asarray(self._asked[[*system]].any(0))

    def grades(self, winners: NDArray[np.intp]) -> Floats:
        """The grade of each question's winning class; -1 is no answer."""
        return self._right[np.arange(len(winners)), winners]

    def member(self, model: int) -> Answerer:
        """A model alone, with its own doubt: by its exact probabilities where it has them."""
        mass, name = self._mass[:, model].copy(), self.models[model]
        for row, ballot in zip(mass, self.ballots, strict=True):
            if (exact := ballot.exact.get(name)) is not None and len(exact) < len(ballot.right):
                row[: len(exact)] = exact
        alone = pool_counts(mass[:, None])
        right = only(self.grades(alone.winner), self.asked((model,)))
        return Answerer(right, alone.winner >= 0, only(1 - alone.pool.max(1), alone.winner >= 0))

    def replies(self, model: int) -> float:
        """The mean number of its replies on a question that it was asked."""
        name = self.models[model]
        return fmean([b.replies[name] for b in self.ballots if name in b.replies] or [0])

    def latency(self, system: System) -> float | None:
        """The median over questions of these models' summed sampling times."""
        times = [[ballot.seconds.get(self.models[m]) for m in system] for ballot in self.ballots]
        sums = np.array(times, np.float64).reshape(len(times), -1).sum(1)
        return None if np.isnan(sums).all() else float(np.nanmedian(sums))
