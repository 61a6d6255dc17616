"""What a judge is, and the one that needs no model."""

from collections.abc import Sequence
from typing import Protocol, TypeGuard

from cusp_agents.records import Grouping, Verdict
from cusp_agents.scenario import JudgeSpec

Pair = tuple[str, str]


class Judge(Protocol):
    """Says whether one statement entails another. Clustering asks in both directions.

    A judge may also have `async describe() -> ModelInfo`, `async aclose()`, and
    `reads_context = False`, which lets its verdicts be reused under other instructions.
    """

    @property
    def name(self) -> str:
        """Names the judge and every setting that changes its verdicts."""

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        """Give a verdict for each (premise, hypothesis), in order. `context` is the question."""


class GroupingJudge(Judge, Protocol):
    """A judge that can also sort any number of answers at once. It sets `can_group = True`."""

    async def group(self, answers: Sequence[str], context: str = "") -> Grouping:
        """Sort distinct `answers` into groups of one meaning. `context` is the question."""


def can_group(judge: Judge) -> TypeGuard[GroupingJudge]:
    """Say whether `judge` groups answers in one call."""
    return bool(getattr(judge, "can_group", False))


class ExactJudge:
    """Leaves everything to the rules: it finds only equal strings the same."""

    name = "exact"

    def __init__(self, spec: JudgeSpec | None = None) -> None:
        del spec  # it has no settings

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        return [Verdict(premise=a, hypothesis=b, entails=a == b) for a, b in pairs]


async def close_judge(judge: Judge | None) -> None:
    """Release a judge's connections, if it has any. It can be used again afterwards."""
    if close := getattr(judge, "aclose", None):
        await close()
