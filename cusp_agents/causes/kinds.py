"""The causes that a wrong answer can have, and what to try against each."""

from dataclasses import dataclass
from typing import NamedTuple

from cusp_agents.records import Change


class CauseKind(NamedTuple):
    """A kind of cause in words, and what to try where it is common."""

    label: str
    advice: str


CAUSES = {
    "unseen": CauseKind(
        "No member saw it", "Add a stronger or a different member, and check the labels."
    ),
    "outvoted": CauseKind("The right evidence was outvoted", "Weigh the members with `cusp fit`."),
    "missing": CauseKind(
        "A list lacks items",
        "Check that every page is shown and legible, and that the schema says what an item is.",
    ),
    "swayed": CauseKind(
        "A later round undid a right answer",
        "Give that round less weight, or run it only at a higher doubt (only_if).",
    ),
    "instruction": CauseKind(
        "The instruction may have lost the question",
        'Let the members see the question (asks = "question"), or change the orchestrator.',
    ),
    "caption": CauseKind(
        "The answer was right without the caption", "Change the captioner, or do without one."
    ),
    "overruled": CauseKind(
        "The orchestrator went against good evidence",
        'Let the pool answer (answer_by = "pool"), or change the orchestrator.',
    ),
    "unreadable": CauseKind(
        "The reply was unreadable",
        "Read the replies: raise max_tokens if they are cut off, or change the profile.",
    ),
    "down": CauseKind("A member was down", "Check it with `cusp doctor`, then retry what failed."),
    "unfinished": CauseKind(
        "The question was not finished", "Mend the error, then retry what failed."
    ),
    "unknown": CauseKind("Cannot tell", "Read these questions with `cusp show`."),
}


@dataclass(frozen=True)
class Cause:
    """Why one answer is wrong.

    Attributes:
        kind: A key of `CAUSES`.
        role: "subagent", "orchestrator", "captioner" or "judge"; None where nobody can be named.
        members: The subagents at fault, where that is not all of them.
        unasked: The counterfactuals that could change this finding, the most telling first.
    """

    kind: str
    role: str | None
    sentence: str
    members: tuple[str, ...] = ()
    unasked: tuple[Change, ...] = ()
