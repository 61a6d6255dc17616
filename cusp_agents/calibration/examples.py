"""A labelled run as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cusp_agents.consensus.fitted import Indices, Support, answering_rounds
from cusp_agents.consensus.rounds import align_classes
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.records import Round, Trace
from cusp_agents.replies.grading import grade
from cusp_agents.store import Run
from cusp_agents.store.independence import independent_groups


def _stacked(rows: Sequence[Floats], width: int) -> Floats:
    """Rows with different numbers of classes, as one array."""
    table = np.zeros((len(rows), *rows[0].shape[:-1], width))
    for place, row in zip(table, rows, strict=True):
        place[..., : row.shape[-1]] = row
    return table


def _opinions(rounds: Sequence[Round], members: Sequence[str]) -> Floats:
    """Each member's own distribution in the direct round, over the classes of all rounds."""
    matrix = align_classes(rounds)[1][0]
    given = {o.agent: o.probabilities or o.mass for o in rounds[0].opinions if o.counted}
    mass = np.array([given.get(name, [0.0] * len(matrix)) for name in members]) @ matrix
    return np.asarray(mass / np.maximum(mass.sum(1, keepdims=True), 1e-300))


@dataclass(frozen=True)
class Examples:
    """Questions with gold answers. The classes are those of `support`, less "none of these".

    Attributes:
        opinions: [question, member, class], each member's own distribution, unsmoothed.
        right: [question, class], whether the class is a right answer.
        groups: The number of each question's independent group.
    """

    support: Support
    opinions: Floats
    right: Flags
    groups: Indices

    @classmethod
    def of(cls, traces: Sequence[Trace], members: list[str], labels: list[str]) -> "Examples":
        """From traces and the label of each one's group. One without a round has no support."""
        supports, opinions, right = [], [], []
        for trace in traces:
            question = trace.question
            nothing = Round(classes=question.choices, multiple_choice=bool(question.choices))
            rounds = (trace.plan and answering_rounds(trace.rounds, trace.plan)) or [nothing]
            support, classes = Support.of(rounds, members)
            supports.append(support)
            opinions.append(_opinions(rounds, members))
            choices = range(len(classes)) if rounds[0].multiple_choice else [None] * len(classes)
            graded = zip(choices, classes, strict=True)
            right.append(np.array([grade(question, choice=c, value=v) for c, v in graded], float))
        width = max(1, *map(len, right))
        later = {
            step: _stacked([s.later.get(step, 0 * s.direct)[0] for s in supports], width + 1)
            for step in sorted({step for each in supports for step in each.later})
        }
        direct = _stacked([each.direct[0] for each in supports], width + 1)
        return cls(
            Support(members, direct, later, np.concatenate([each.options for each in supports])),
            _stacked(opinions, width),
            _stacked(right, width) > 0,
            np.unique(labels, return_inverse=True)[1],
        )

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Flags) -> "Examples":
        parts = self.opinions[rows], self.right[rows], self.groups[rows]
        return Examples(self.support[rows], *parts)

    @property
    def weights(self) -> Floats:
        """How much each question counts: a group counts once."""
        return np.asarray(1 / np.bincount(self.groups)[self.groups])

    def is_right(self, shares: Floats) -> Flags:
        """Whether each question's likeliest class is right. With none, it is wrong."""
        top = shares.round(12).argmax(1)
        return np.asarray(self.right[np.arange(len(self)), top] & shares.any(1))

    def best_member(self) -> int:
        """The member that is right most often. Of equals, the one with most mass on the golds."""
        merits = [
            (self.is_right(own).sum(), own[self.right].sum())
            for own in self.opinions.swapaxes(0, 1)
        ]
        return merits.index(max(merits))


def labelled_traces(run: Run) -> tuple[list[Trace], dict[str, str]]:
    """The questions whose golds are a random sample, and the group of each question of the run."""
    traces = list(run)
    kept = [t for t in traces if t.question.answer is not None and not t.question.selected]
    return kept, independent_groups(run, traces)
