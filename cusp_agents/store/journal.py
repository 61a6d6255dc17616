"""One question's calls and verdicts so far.

The runner opens a journal round each question. The wrappers at the model seam find it through a
context variable, so nodes know nothing of storing or resuming.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from cusp_agents.backends.images import Image
from cusp_agents.records import Call, Draw, Event, Grouping, Slot, Usage, Verdict
from cusp_agents.store.bills import Prices as Prices
from cusp_agents.store.bills import cost_of
from cusp_agents.store.sharing import Sharing

_current: ContextVar["Journal | None"] = ContextVar("cusp_journal", default=None)


def current_journal() -> "Journal | None":
    """The journal of the question being worked on, if it is being recorded."""
    return _current.get()


class Journal:
    """Remembers the `past` events of a question, and passes each new one to `sink` at once.

    With `retry_failed`, failed draws and verdicts of the past are forgotten, and so asked again.
    What the journal lacks is looked for in `sharing`, if the run has a cache.
    """

    def __init__(
        self,
        item: str,
        past: Iterable[Event] = (),
        sink: Callable[[Event], None] | None = None,
        *,
        retry_failed: bool = False,
        sharing: Sharing | None = None,
    ) -> None:
        self.item = item
        self.images: dict[str, Image] = {}  # the question's own, by hash
        self.sharing = sharing
        self.stops_at_outage = False  # rather than going on without the member
        self._sink = sink
        self._draws: dict[tuple[str, int], tuple[Slot, str, Draw]] = {}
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
                self._draws[event.key, number] = (event.slot, event.model, draw)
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
        if self.sharing and unread:
            # The cache may hold the very reply that could not be read.
            self.sharing = replace(self.sharing, anew={*self.sharing.anew, "judge"})
        self._verdicts = {k: v for k, v in self._verdicts.items() if v.entails is not None}
        # A judge's good replies live on as verdicts; the others must not be served again.
        judged = {key: entry for key, entry in self._draws.items() if entry[0].role == "judge"}
        self._draws = {
            key: entry
            for key, entry in self._draws.items()
            if entry[2].status != "failed" and key not in judged
        } | {(f"spent {key}", number): entry for (key, number), entry in judged.items()}

    def add(self, event: Event) -> None:
        """Store an event that has just arrived."""
        if self._sink is not None:
            self._sink(event)
        self._take(event)

    def draw(self, key: str, number: int) -> Draw | None:
        """The stored draw of this number for the call `key`."""
        entry = self._draws.get((key, number))
        return entry[2] if entry else None

    def verdict(self, judge: str, context: str, pair: tuple[str, str]) -> Verdict | None:
        """The stored verdict on a pair."""
        return self._verdicts.get((judge, context, *pair))

    def groupings(self, judge: str, context: str) -> list[Grouping]:
        """The stored groupings of answers to `context`."""
        return self._groupings.get((judge, context), [])

    def usage(self, prices: Prices) -> dict[str, Usage]:
        """What each role has spent on the question."""
        tokens: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        seconds: dict[str, float] = defaultdict(float)
        for slot, model, draw in self._draws.values():
            tokens[slot.role][model].update(
                draws=1,
                input=draw.input_tokens,
                cached=draw.cached_tokens,
                output=draw.output_tokens,
            )
            seconds[slot.role] += draw.seconds
        if self._verdicts:
            seconds["judge"] = self._judge_seconds
        usage = {}
        for role in sorted(seconds):
            total = sum(tokens[role].values(), Counter[str]())
            costs = [
                cost_of(prices[model], spent["input"], spent["output"])
                for model, spent in sorted(tokens[role].items())
                if model in prices
            ]
            usage[role] = Usage(
                draws=total["draws"],
                verdicts=len(self._verdicts) if role == "judge" else 0,
                input_tokens=total["input"],
                cached_tokens=total["cached"],
                output_tokens=total["output"],
                seconds=seconds[role],
                cost=sum(costs) if costs else None,
            )
        return usage
