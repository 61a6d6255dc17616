"""A judge's memory: no pair is asked twice, and every verdict reaches the question's journal."""

import time
from collections.abc import Sequence
from copy import copy
from typing import Self

from cusp_agents.errors import CuspError
from cusp_agents.judges.base import Judge, Pair
from cusp_agents.judges.exact import ExactJudge
from cusp_agents.records import Judging, Slot, Verdict
from cusp_agents.store.journal import current_journal

_CAPACITY = 20_000  # verdicts kept across questions; a question's own are all in its journal
_BATCH = 64  # pairs between two writes to the journal


class Remembering:
    """Wraps a judge. One that raises, or answers other pairs, gives failed verdicts."""

    def __init__(self, judge: Judge) -> None:
        self.name = judge.name
        self._judge = judge
        self._memory: dict[tuple[str, Pair], Verdict] = {}
        self._round: int | None = None

    def in_round(self, index: int) -> Self:
        """The same judge and memory, recording its verdicts under this round."""
        view = copy(self)
        view._round = index
        return view

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        if not getattr(self._judge, "reads_context", True):
            context = ""
        journal = current_journal()
        known = {
            pair: verdict
            for pair in pairs
            if journal and (verdict := journal.verdict(self.name, context, pair))
        }
        unrecorded = [pair for pair in dict.fromkeys(pairs) if pair not in known]
        sharing = journal.sharing if journal else None
        for start in range(0, len(unrecorded), _BATCH):
            batch, started = unrecorded[start : start + _BATCH], time.perf_counter()
            if sharing and (reused := await sharing.verdicts(self.name, context, batch)):
                self._record(context, [*reused.values()], started, reused=True)
                known |= reused
            if batch := [pair for pair in batch if pair not in known]:
                verdicts = await self._recall_or_ask(batch, context)
                self._record(context, verdicts, started)
                known.update(zip(batch, verdicts, strict=True))
                if sharing:
                    await sharing.keep_verdicts(self.name, context, verdicts)
        return [known[pair] for pair in pairs]

    def _record(
        self, context: str, verdicts: list[Verdict], started: float, reused: bool = False
    ) -> None:
        if (journal := current_journal()) is not None:
            journal.add(
                Judging(
                    slot=Slot(item=journal.item, role="judge", round=self._round),
                    judge=self.name,
                    context=context,
                    verdicts=verdicts,
                    seconds=0.0 if reused else time.perf_counter() - started,
                    reused=reused,
                )
            )

    async def _recall_or_ask(self, pairs: list[Pair], context: str) -> list[Verdict]:
        verdicts = {pair: found for pair in pairs if (found := self._memory.get((context, pair)))}
        if new := [pair for pair in pairs if pair not in verdicts]:
            verdicts.update(zip(new, await self._ask(new, context), strict=True))
        self._memory.update(
            ((context, pair), verdicts[pair]) for pair in new if verdicts[pair].entails is not None
        )
        while len(self._memory) > _CAPACITY:
            del self._memory[next(iter(self._memory))]
        return [verdicts[pair] for pair in pairs]

    async def _ask(self, pairs: list[Pair], context: str) -> list[Verdict]:
        try:
            verdicts = await self._judge.entails(pairs, context)
            if [(verdict.premise, verdict.hypothesis) for verdict in verdicts] == pairs:
                return verdicts
            failure = "the judge's verdicts are not for the pairs that it was asked"
        except CuspError:
            raise
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
        return [Verdict(premise=a, hypothesis=b, entails=None, error=failure) for a, b in pairs]


def remembering(judge: Judge | None) -> Remembering | None:
    """`judge` with a memory; None for the exact judge, which is never asked."""
    return None if judge is None or isinstance(judge, ExactJudge) else Remembering(judge)
