"""The log-linear pool that a fit describes, for one question or for many at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cusp_agents.consensus.rounds import align_classes
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.plans import Plan
from cusp_agents.records import Opinion, Round
from cusp_agents.scenario.fit import Fit

Indices = NDArray[np.intp]

# What is added to each class before the logarithm. Both are part of the fit's format.
_PSEUDO_COUNT = 0.5
_PSEUDO_PROBABILITY = 1e-3


def _support(opinion: Opinion) -> Floats:
    """The log of the smoothed opinion, shifted so that a class with no mass has 0."""
    exact = opinion.distribution or opinion.probabilities
    mass = (
        np.divide(exact, _PSEUDO_PROBABILITY) if exact else np.divide(opinion.counts, _PSEUDO_COUNT)
    )
    return np.asarray(np.log1p(mass) * opinion.counted)


@dataclass(frozen=True)
class Support:
    """How much each member supports each class of each question.

    The last class is "none of these", which a free-form question's answer may be.

    Attributes:
        direct: [question, member, class], all zeros for a member that gave nothing.
        later: The same for later rounds, by their place in the plan.
        options: How many each question has; 0 if it is free-form.
    """

    members: Sequence[str]
    direct: Floats
    later: Mapping[int, Floats]
    options: Indices

    @classmethod
    def of(cls, rounds: Sequence[Round], members: Sequence[str]) -> tuple["Support", list[str]]:
        """Read one question, whose first round is the direct one, and list its classes."""
        classes, matrices = align_classes(rounds)
        tables = np.zeros((len(rounds), 1, len(members), len(classes) + 1))
        for table, round_, matrix in zip(tables, rounds, matrices, strict=True):
            for opinion in round_.opinions:
                if opinion.agent in members:
                    table[0, members.index(opinion.agent), :-1] = _support(opinion) @ matrix
        later = {r.step or 0: table for r, table in zip(rounds[1:], tables[1:], strict=True)}
        options = np.array([len(classes) * rounds[0].multiple_choice])
        return cls(members, tables[0], later, options), classes

    def __getitem__(self, rows: Flags) -> "Support":
        later = {step: table[rows] for step, table in self.later.items()}
        return Support(self.members, self.direct[rows], later, self.options[rows])

    def vector(self, weights: Mapping[str, float]) -> Floats:
        """Arrange weights in the order of `members`."""
        return np.array([weights.get(name, 0.0) for name in self.members])

    def candidates(self, logits: Floats) -> Flags:
        """Mark the possible answers: the options, or the classes named and "none of these"."""
        found: Flags = (np.arange(logits.shape[1]) < self.options[:, None]) | (logits > 0)
        found[:, -1] = self.options == 0
        return found

    def shares(self, logits: Floats) -> Floats:
        """Turn logits into probabilities, but for "none of these". No support gives all 0."""
        possible = np.where(self.candidates(logits), logits, -np.inf)
        odds = np.exp(possible - possible.max(1, keepdims=True))
        shares = odds / odds.sum(1, keepdims=True)
        return np.asarray(shares[:, :-1] * logits.any(1, keepdims=True))


def cascade(fit: Fit, support: Support) -> tuple[Floats, Indices]:
    """Find the stage at which each question stops, and give its logits there and that stage."""
    logits = np.stack([support.vector(stage.weights) @ support.direct for stage in fit.stages])
    sure = np.stack([support.shares(each).max(1, initial=0) for each in logits])
    stops = (sure > 0) & (1 - sure <= fit.stop_at)
    stops[-1] = True
    stage = stops.argmax(0)
    return logits[stage, np.arange(len(stage))], stage


def apply(fit: Fit, support: Support) -> tuple[Floats, Indices]:
    """Compute the probabilities after all rounds, and the stage where each question stopped."""
    logits, stage = cascade(fit, support)
    for step in fit.updates.keys() & support.later.keys():
        logits += fit.updates[step] * support.vector(fit.stages[-1].weights) @ support.later[step]
    return support.shares(logits), stage


def answering_rounds(rounds: Sequence[Round], plan: Plan) -> list[Round]:
    """Pick the latest direct round, and those after it that ask the question again."""
    asking = [round_ for round_ in rounds if plan.at(round_.step or 0).asks == "question"]
    last = len(plan.rounds) - 1
    direct = (n for n, round_ in enumerate(asking) if min(round_.step or 0, last) == plan.direct)
    return asking[max(direct, default=len(asking)) :]
