"""The log-linear pool that a fit describes, for one question or for many at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cusp_agents.consensus.rounds import align_classes
from cusp_agents.metrics.bootstrap import numbered
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.parts.objects import ABSENT, CUT_OFF, in_words
from cusp_agents.plans import Plan
from cusp_agents.records import Opinion, Round
from cusp_agents.scenario.fit import FieldTerms, Fit, Stage

Indices = NDArray[np.intp]

# What is added to each class before the logarithm. Both are part of the fit's format.
_PSEUDO_COUNT = 0.5
_PSEUDO_PROBABILITY = 1e-3
_EMPTY = (in_words(None), ABSENT)


def _support(opinions: Sequence[Opinion]) -> Floats:
    """The log of each smoothed opinion, shifted so that a class with no mass has 0."""
    exact = [opinion.distribution or opinion.probabilities for opinion in opinions]
    mass = np.array([own or o.counts for own, o in zip(exact, opinions, strict=True)], np.float64)
    smoothing = [[_PSEUDO_PROBABILITY if own else _PSEUDO_COUNT] for own in exact]
    return np.asarray(np.log1p(mass / smoothing) * [[opinion.counted] for opinion in opinions])


def _stack(tables: Sequence[NDArray[Any]], width: int) -> NDArray[Any]:
    """Join tables of one question each, and pad them to the same number of classes."""
    joined = np.zeros((len(tables), *tables[0].shape[1:-1], width), tables[0].dtype)
    for place, table in zip(joined, tables, strict=True):
        place[..., : table.shape[-1]] = table[0]
    return joined


@dataclass(frozen=True)
class Support:
    """How much each member supports each class of each question, or of each field.

    The last class is "none of these", which a free-form answer may be.

    Attributes:
        direct: [question, member, class], all zeros for a member that gave nothing.
        later: The same for later rounds, by their place in the plan.
        options: How many each question has; 0 if it is free-form.
        kinds: The kinds of field, or "" alone for plain answers. `kind` has each row's place here.
        empty: [question, class], whether a field's value is null or absent.
        unusable: [question, class], whether it cannot be the answer, as an absent value cannot.
        items: The number of each row's document. The fields of one share it.
    """

    members: Sequence[str]
    direct: Floats
    later: Mapping[int, Floats]
    options: Indices
    kinds: Sequence[str]
    kind: Indices
    empty: Flags
    unusable: Flags
    items: Indices

    @classmethod
    def of(
        cls, rounds: Sequence[Round], members: Sequence[str], kind: str = ""
    ) -> tuple["Support", list[str]]:
        """Read one question, whose first round is the direct one, and list its classes."""
        classes, matrices = align_classes(rounds)
        tables = np.zeros((len(rounds), 1, len(members), len(classes) + 1))
        for table, round_, matrix in zip(tables, rounds, matrices, strict=True):
            if heard := [opinion for opinion in round_.opinions if opinion.agent in members]:
                table[0, [members.index(o.agent) for o in heard], :-1] = _support(heard) @ matrix
        later = {r.step or 0: table for r, table in zip(rounds[1:], tables[1:], strict=True)}
        options = np.array([len(classes) * rounds[0].multiple_choice])
        texts = [*(classes if kind else [""] * len(classes)), ""]
        empty = np.array([[text in _EMPTY for text in texts]])
        unusable = np.array([[text in (ABSENT, CUT_OFF) for text in texts]])
        first = np.zeros(1, np.intp)
        found = cls(members, tables[0], later, options, [kind], first, empty, unusable, first)
        return found, classes

    @classmethod
    def join(cls, parts: Sequence["Support"], items: Indices) -> "Support":
        """Put single questions together."""
        width = max(2, *(each.direct.shape[-1] for each in parts))
        kinds = [each.kinds[0] for each in parts]
        steps = sorted({step for each in parts for step in each.later})
        return cls(
            members=parts[0].members,
            direct=_stack([each.direct for each in parts], width),
            later={n: _stack([p.later.get(n, 0 * p.direct) for p in parts], width) for n in steps},
            options=np.concatenate([each.options for each in parts]),
            kinds=list(dict.fromkeys(kinds)),
            kind=numbered(kinds),
            empty=_stack([each.empty for each in parts], width),
            unusable=_stack([each.unusable for each in parts], width),
            items=items,
        )

    def __getitem__(self, rows: Flags | Indices) -> "Support":
        return replace(
            self,
            direct=self.direct[rows],
            later={step: table[rows] for step, table in self.later.items()},
            options=self.options[rows],
            kind=self.kind[rows],
            empty=self.empty[rows],
            unusable=self.unusable[rows],
            items=np.unique(self.items[rows], return_inverse=True)[1],
        )

    @property
    def has_fields(self) -> bool:
        """Whether some rows are the fields of structured answers."""
        return any(self.kinds)

    def vector(self, weights: Mapping[str, float]) -> Floats:
        """Arrange weights in the order of `members`."""
        return np.array([weights.get(name, 0.0) for name in self.members])

    def candidates(self, evidence: Floats) -> Flags:
        """Mark the possible answers: the options, or the classes named and "none of these"."""
        found: Flags = (np.arange(evidence.shape[1]) < self.options[:, None]) | (evidence > 0)
        found[:, -1] = self.options == 0
        return found

    def shares(self, stage: Stage, evidence: Floats) -> Floats:
        """Turn weighted support into probabilities. With no support, all are 0.

        What is left to "none of these" and to the classes that are `unusable` is not among them.
        """
        logits = np.where(self.candidates(evidence), evidence, -np.inf)
        if stage.fields:
            terms = [stage.terms(kind) if kind else FieldTerms() for kind in self.kinds]
            empty, unseen = np.array([(each.empty, each.unseen) for each in terms])[self.kind].T
            weights = np.array([self.vector(each.weights) for each in terms])[self.kind]
            logits += (weights[:, None] @ self.direct)[:, 0] + self.empty * empty[:, None]
            logits[:, -1] += unseen
        odds = np.exp(logits - logits.max(1, keepdims=True))
        shares = odds / odds.sum(1, keepdims=True) * ~self.unusable
        return np.asarray(shares[:, :-1] * evidence.any(1, keepdims=True))

    def evidence(self, stage: Stage) -> Floats:
        """Add up the support of a stage's members in the direct round, by their weights."""
        return np.asarray(self.vector(stage.weights) @ self.direct)

    def doubts(self, shares: Floats) -> Floats:
        """Return each document's doubt: that of its worst field, and infinite with no answer."""
        sure, worst = shares.max(1, initial=0), np.zeros(self.items.max() + 1)
        np.maximum.at(worst, self.items, np.where(sure > 0, 1 - sure, np.inf))
        return worst


def cascade(fit: Fit, support: Support) -> tuple[Floats, Indices]:
    """Find the stage at which each question stops. Give its evidence there, and that stage."""
    evidence = np.stack([support.evidence(stage) for stage in fit.stages])
    stops = np.ones((len(fit.stages), len(support.items)), np.bool_)
    for place, stage in enumerate(fit.stages[:-1]):
        doubts = support.doubts(support.shares(stage, evidence[place]))
        stops[place] = doubts[support.items] <= fit.stop_at
    last = stops.argmax(0)
    return evidence[last, np.arange(len(last))], last


def apply(fit: Fit, support: Support) -> tuple[Floats, Indices]:
    """Compute the probabilities after all rounds, and the stage where each question stopped."""
    evidence, last = cascade(fit, support)
    weights = support.vector(fit.stages[-1].weights)
    for step in fit.updates.keys() & support.later.keys():
        evidence += fit.updates[step] * weights @ support.later[step]
    shares = np.zeros_like(evidence[:, :-1])
    for place in set(last.tolist()):
        shares[last == place] = support.shares(fit.stages[place], evidence)[last == place]
    return shares, last


def answering_rounds(rounds: Sequence[Round], plan: Plan) -> list[Round]:
    """Pick the latest direct round, and those after it that ask the question again."""
    asking = [round_ for round_ in rounds if plan.at(round_.step or 0).asks == "question"]
    last = len(plan.rounds) - 1
    direct = (n for n, round_ in enumerate(asking) if min(round_.step or 0, last) == plan.direct)
    return asking[max(direct, default=len(asking)) :]
