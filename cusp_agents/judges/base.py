"""What a judge is."""

from collections.abc import Sequence
from typing import Protocol

from cusp_agents.records import Verdict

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
        """A verdict for each (premise, hypothesis), in order. `context` is what both answer."""


async def close_judge(judge: Judge | None) -> None:
    """Release a judge's connections, if it has any. It can be used again afterwards."""
    if close := getattr(judge, "aclose", None):
        await close()
