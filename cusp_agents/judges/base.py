"""What a judge is."""

from collections.abc import Sequence
from typing import Protocol

from cusp_agents.records import Verdict

Pair = tuple[str, str]


class Judge(Protocol):
    """Says whether one statement entails another. Clustering asks in both directions."""

    @property
    def name(self) -> str:
        """Names the judge and every setting that changes its verdicts."""

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        """A verdict for each (premise, hypothesis), in order. `context` is what both answer."""
