"""The judge that needs no model."""

from collections.abc import Sequence

from cusp_agents.judges.base import Pair
from cusp_agents.records import Verdict
from cusp_agents.scenario import JudgeSpec


class ExactJudge:
    """Statements mean the same only if their strings are equal."""

    name = "exact"

    def __init__(self, spec: JudgeSpec | None = None) -> None:
        del spec  # it has no settings

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        return [Verdict(premise=a, hypothesis=b, entails=a == b) for a, b in pairs]
