"""What a judge is wrapped in, one concern each: failures, the cache and the journal."""

import time
from collections.abc import Sequence
from copy import copy
from typing import Self, cast

from cusp_agents.cache.draws import current_cache
from cusp_agents.errors import AccessDenied, CuspError, ServerDown
from cusp_agents.judges.base import ExactJudge, GroupingJudge, Judge, Pair, can_group
from cusp_agents.records import Grouping, Judging, Slot, Verdict
from cusp_agents.replies.comparison import Match, compare
from cusp_agents.store.journal import current_journal

_REMEMBERED = 20_000  # verdicts kept in memory across questions
_BATCH = 64  # pairs between two writes to the journal


def wrap_judge(judge: Judge | None, *, survive_outage: bool = False) -> "JournalledJudge | None":
    """Give `judge` a guard, the cache and the journal. The exact judge is never asked: None.

    With `survive_outage`, a server that is down gives failed verdicts in place of an error,
    except in a run, which stops so that it can be resumed.
    """
    if judge is None or isinstance(judge, ExactJudge):
        return None
    return JournalledJudge(CachedJudge(GuardedJudge(judge, survive_outage=survive_outage)))


class _Wrapper:
    """Passes everything on to the judge inside."""

    def __init__(self, inner: Judge) -> None:
        self.name = inner.name
        self.reads_context: bool = getattr(inner, "reads_context", True)
        self.can_group = can_group(inner)
        self._inner = inner

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        return await self._inner.entails(pairs, context)

    async def group(self, answers: Sequence[str], context: str = "") -> Grouping:
        return await cast(GroupingJudge, self._inner).group(answers, context)


class GuardedJudge(_Wrapper):
    """Turns a judge that raises, or answers other pairs, into failed verdicts."""

    def __init__(self, inner: Judge, *, survive_outage: bool = False) -> None:
        super().__init__(inner)
        self._survive_outage = survive_outage

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        try:
            verdicts = await super().entails(pairs, context)
            if [(verdict.premise, verdict.hypothesis) for verdict in verdicts] == list(pairs):
                return verdicts
            cause = "the judge's verdicts are not for the pairs that it was asked"
        except Exception as error:
            if self._stops_the_work(error):
                raise
            cause = f"{type(error).__name__}: {error}"
        return [Verdict(premise=a, hypothesis=b, entails=None, error=cause) for a, b in pairs]

    async def group(self, answers: Sequence[str], context: str = "") -> Grouping:
        try:
            return await super().group(answers, context)
        except Exception as error:
            if self._stops_the_work(error):
                raise
            return Grouping.apart(answers, "failed", f"{type(error).__name__}: {error}")

    def _stops_the_work(self, error: Exception) -> bool:
        if self._survive_outage and isinstance(error, ServerDown | AccessDenied):
            journal = current_journal()
            return journal is not None and journal.stops_at_outage
        return isinstance(error, CuspError)


class CachedJudge(_Wrapper):
    """Asks about no pair twice: it looks in the run's cache, and then in its own memory.

    A grouping needs no place here, since the model's reply is cached like any draw.
    """

    def __init__(self, inner: Judge) -> None:
        super().__init__(inner)
        self._memory: dict[tuple[str, Pair], Verdict] = {}

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        cache = current_cache()
        stored = await cache.verdicts(self.name, context, pairs) if cache else {}
        known = {pair: each.model_copy(update={"reused": True}) for pair, each in stored.items()}
        fresh = await self._recall_or_ask([pair for pair in pairs if pair not in known], context)
        if cache:
            await cache.keep_verdicts(self.name, context, list(fresh.values()))
        known |= fresh
        return [known[pair] for pair in pairs]

    async def _recall_or_ask(self, pairs: list[Pair], context: str) -> dict[Pair, Verdict]:
        verdicts = {pair: found for pair in pairs if (found := self._memory.get((context, pair)))}
        if new := [pair for pair in pairs if pair not in verdicts]:
            verdicts.update(zip(new, await self._inner.entails(new, context), strict=True))
        for pair in new:
            if verdicts[pair].entails is not None:
                self._memory[context, pair] = verdicts[pair]
        while len(self._memory) > _REMEMBERED:
            del self._memory[next(iter(self._memory))]
        return verdicts


class JournalledJudge(_Wrapper):
    """Answers from the question's journal where it can, and adds every new ruling to it."""

    _round: int | None = None

    def in_round(self, index: int) -> Self:
        """Return the same judge, recording its rulings under this round."""
        view = copy(self)
        view._round = index
        return view

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        context = context if self.reads_context else ""
        journal = current_journal()
        known = {
            pair: verdict
            for pair in pairs
            if journal and (verdict := journal.verdict(self.name, context, pair))
        }
        missing = [pair for pair in dict.fromkeys(pairs) if pair not in known]
        for start in range(0, len(missing), _BATCH):
            batch, started = missing[start : start + _BATCH], time.perf_counter()
            verdicts = await self._inner.entails(batch, context)
            known.update(zip(batch, verdicts, strict=True))
            if reused := [verdict for verdict in verdicts if verdict.reused]:
                self._record(context, verdicts=reused, reused=True)
            if fresh := [verdict for verdict in verdicts if not verdict.reused]:
                self._record(context, verdicts=fresh, seconds=time.perf_counter() - started)
        return [known[pair] for pair in pairs]

    async def group(self, answers: Sequence[str], context: str = "") -> Grouping:
        """Group `answers`. A stored grouping of more answers serves a replay of fewer."""
        journal = current_journal()
        stored = journal.groupings(self.name, context) if journal else []
        # The smallest that covers them is the one that was made for these very answers, if any was.
        for earlier in sorted(stored, key=lambda each: sum(map(len, each.groups))):
            if found := _narrowed(earlier, answers, context):
                return found
        started = time.perf_counter()
        grouping = await super().group(answers, context)
        self._record(context, grouping=grouping, seconds=time.perf_counter() - started)
        return grouping

    def _record(self, context: str, **ruling: object) -> None:
        if (journal := current_journal()) is not None:
            slot = Slot(item=journal.item, role="judge", round=self._round)
            event = {"slot": slot, "judge": self.name, "context": context, **ruling}
            journal.add(Judging.model_validate(event))


def _narrowed(grouping: Grouping, answers: Sequence[str], context: str) -> Grouping | None:
    """What `grouping` says of `answers`; None if it lacks one of them, in any spelling."""
    places = {text: place for place, group in enumerate(grouping.groups) for text in group}
    groups: dict[int, list[str]] = {}
    for answer in answers:
        spellings = (text for text in places if compare(answer, text, context) is Match.SAME)
        known = answer if answer in places else next(spellings, None)
        if known is None:
            return None
        groups.setdefault(places[known], []).append(answer)
    return grouping.model_copy(update={"groups": list(groups.values())})
