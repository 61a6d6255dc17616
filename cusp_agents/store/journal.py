"""One question's calls and verdicts so far.

The runner opens a journal round each question. The wrappers at the model seam find it through a
context variable, so nodes know nothing of storing or resuming.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from cusp_agents.backends.base import Backend, Request, Wrapper
from cusp_agents.backends.findings import note_findings
from cusp_agents.backends.images import Image
from cusp_agents.records import Call, Draw, Event, Grouping, Prices, Slot, Usage, Verdict

_current: ContextVar["Journal | None"] = ContextVar("cusp_journal", default=None)


def current_journal() -> "Journal | None":
    """Give the journal of the question being worked on, if it is being recorded."""
    return _current.get()


class Journal:
    """Remembers the `past` events of a question, and passes each new one to `sink` at once.

    With `retry_failed`, failed draws and verdicts of the past are forgotten, and so asked again.
    """

    def __init__(
        self,
        item: str,
        past: Iterable[Event] = (),
        sink: Callable[[Event], None] | None = None,
        *,
        retry_failed: bool = False,
    ) -> None:
        self.item = item
        self.images: dict[str, Image] = {}  # the question's own, by hash
        self.retries_verdicts = False  # whether failed verdicts of the past were forgotten
        self.stops_at_outage = False  # rather than going on without the member
        self.waits_for_batch = False  # whether one of its requests is queued in a batch
        self._sink = sink
        self._draws: dict[tuple[str, int], tuple[Slot, Draw]] = {}
        self._verdicts: dict[tuple[str, str, str, str], Verdict] = {}
        self._groupings: dict[tuple[str, str], list[Grouping]] = defaultdict(list)
        self._judge_seconds = 0.0
        for event in past:
            self._take(event)
        if retry_failed:
            self._forget_failures()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Record into this journal all that the current task, and tasks it starts, ask."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def _take(self, event: Event) -> None:
        if isinstance(event, Call):
            for number, draw in event.draws.items():
                self._draws[event.key, number] = (event.slot, draw)
            return
        self._judge_seconds += event.seconds
        if event.grouping:
            self._groupings[event.judge, event.context].append(event.grouping)
        for verdict in event.verdicts:
            pair = (verdict.premise, verdict.hypothesis)
            self._verdicts[event.judge, event.context, *pair] = verdict

    def _forget_failures(self) -> None:
        unread = any(verdict.entails is None for verdict in self._verdicts.values())
        for groupings in self._groupings.values():
            unread |= any(each.status != "ok" for each in groupings)
            groupings[:] = [each for each in groupings if each.status == "ok"]
        self.retries_verdicts = unread
        self._verdicts = {k: v for k, v in self._verdicts.items() if v.entails is not None}
        # A judge's good replies live on as verdicts; the others must not be served again.
        judged = {key: entry for key, entry in self._draws.items() if entry[0].role == "judge"}
        self._draws = {
            key: entry
            for key, entry in self._draws.items()
            if entry[1].status != "failed" and key not in judged
        } | {(f"spent {key}", number): entry for (key, number), entry in judged.items()}

    def add(self, event: Event) -> None:
        """Store an event that has just arrived."""
        if self._sink is not None:
            self._sink(event)
        self._take(event)

    def draw(self, key: str, number: int) -> Draw | None:
        """Give the stored draw of this number for the call `key`."""
        entry = self._draws.get((key, number))
        return entry[1] if entry else None

    def verdict(self, judge: str, context: str, pair: tuple[str, str]) -> Verdict | None:
        """Give the stored verdict on a pair."""
        return self._verdicts.get((judge, context, *pair))

    def groupings(self, judge: str, context: str) -> list[Grouping]:
        """The stored groupings of answers to `context`."""
        return self._groupings.get((judge, context), [])

    def usage(self, prices: Prices) -> dict[str, Usage]:
        """Add up what each role has spent on the question."""
        by_slot: dict[Slot, list[Draw]] = defaultdict(list)
        for slot, draw in self._draws.values():
            by_slot[slot].append(draw)
        usage: dict[str, Usage] = defaultdict(Usage)
        for slot in sorted(by_slot, key=lambda slot: (slot.agent, slot.round or 0)):
            usage[slot.role] += Usage.of(by_slot[slot], prices.get(slot.role_key))
        if self._verdicts:
            judged = {"verdicts": len(self._verdicts), "seconds": self._judge_seconds}
            usage["judge"] = usage["judge"].model_copy(update=judged)
        return dict(sorted(usage.items()))


class JournalledBackend(Wrapper):
    """Asks `inner` only for the draws that the current journal lacks, and records them at once.

    `inner` must announce its draws, as `connect`, `guard` and `BatchedBackend` see to.
    """

    def __init__(self, inner: Backend, model: str) -> None:
        super().__init__(inner)
        self._model = model

    async def draw(self, request: Request) -> list[Draw]:
        slot, journal = request.slot or Slot(item="", role="subagent"), current_journal()
        if journal is None:
            draws = await self.inner.draw(request)
        else:
            draws = await self._draw(request, slot, journal)
        note_findings(slot.role_key, self._model, draws)
        return draws

    async def _draw(self, request: Request, slot: Slot, journal: Journal) -> list[Draw]:
        request = replace(request, slot=(slot := slot.model_copy(update={"item": journal.item})))
        key = request.key(self._model)
        draws = {s.number: draw for s in request.draws if (draw := journal.draw(key, s.number))}

        def record(arrived: dict[int, Draw], reused: bool) -> None:
            draws.update(arrived)
            if any(draw.fault == "queued" for draw in arrived.values()):
                journal.waits_for_batch = True
                return
            call = Call(
                key=key,
                slot=slot,
                model=self._model,
                system=request.system,
                prompt=request.prompt,
                reply_start=request.reply_start,
                images=[image.sha256 for image in request.images],
                draws=arrived,
                reused=reused,
            )
            journal.add(call)

        if (rest := request.remaining(draws, record)).draws:
            await self.inner.draw(rest)
        return [draws[sampling.number] for sampling in request.draws]
