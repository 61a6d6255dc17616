"""Dividing one budget of labels between choosing a policy and testing it."""

from dataclasses import dataclass

import numpy as np

from cusp_agents.calibration.questions import Stream, randomly_labelled
from cusp_agents.consensus.fitted import Indices
from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import Flags
from cusp_agents.store.table import RunTable
from cusp_agents.store.tries import Tries

FEWEST_LABELS = 20  # that choose a policy, or estimate one

_FEWEST_QUESTIONS = 80
_LABELS_A_MEMBER = 1.5
_MOST_LABELS = 400
_SHARE = 0.15  # of the random labels
_COMPLETE = 0.95  # the share of the chosen questions that must have a label
_UNLABELLED = 500  # at most so many questions without labels help to choose
_TESTED = 1500  # beside the labelled ones, so many questions measure a policy's coverage


def design_size(labels: int, members: int) -> int:
    """Count how many of so many random labels choose the policy. The others test it."""
    return round(min(max(FEWEST_LABELS, _LABELS_A_MEMBER * members, _SHARE * labels), _MOST_LABELS))


@dataclass(frozen=True)
class Split:
    """The rows of a table, by what they are used for. A group is never in both parts.

    Attributes:
        design: Those that choose the policy, with labels or without.
        test: Those that test it.
        unlabelled: One row of each group without a label, in a random order.
        lacking: How many of those, from the first, need a label before a policy can be chosen.
    """

    design: Flags
    test: Flags
    unlabelled: Indices
    lacking: int

    @classmethod
    def of(cls, table: RunTable, earlier: list[str]) -> "Split":
        """Keep the `earlier` design's questions, or else take the head of the random order."""
        stream = Stream.of(table, Tries(table.run.path).batches)
        order = np.concatenate([stream.order, stream.reference])
        if len(order) < _FEWEST_QUESTIONS:
            raise InputError(
                f"{table.run.path} has {len(order)} independent questions, and tuning needs "
                f"{_FEWEST_QUESTIONS} or more: run more"
            )

        def groups_of(rows: Flags | Indices) -> Flags:
            return np.isin(table.groups, table.groups[rows])

        has_label, lacking = groups_of(table.labelled), 0
        design = groups_of(np.isin([row.item for row in table.rows], earlier))
        if not design.any():
            labels = len(set(table.groups[randomly_labelled(table)]))
            head = order[: min(design_size(labels, len(table.members)), len(order) // 2)]
            if has_label[head].mean() < _COMPLETE:
                lacking = int(np.count_nonzero(~has_label[head]))
            tail = stream.order[len(order) * 2 // 3 :]
            design = groups_of(np.concatenate([head, tail[~has_label[tail]][::-1][:_UNLABELLED]]))
        others = np.concatenate([order[~design[order]][:_TESTED], stream.reference])
        test = (has_label | groups_of(others)) & ~design
        return cls(design, test, order[(~has_label & (lacking > 0 or ~design))[order]], lacking)
