"""When a request may be sent: rate limits, and limits on requests in flight and models loaded."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import TypeVar

from cusp_agents.backends.base import Backend, PerLoop, Request, Wrapper
from cusp_agents.errors import BackendUnavailable, RateLimited
from cusp_agents.records import Draw, ModelInfo

T = TypeVar("T")

FIRST_PAUSE = 0.25  # seconds, where the server names no wait
LONGEST_PAUSE = 60.0
LEAST_PATIENCE = 180.0  # seconds of nothing but refusals, which is three windows of a limit

_MARGIN = 0.96  # the share of a refused rate that is aimed for
_STEEPEST_FALL = 0.25
_CYCLE_REQUESTS = 60  # a cycle is so long that its one refusal costs little
_CYCLE_PAUSES = 30  # and so that its one pause does
_FORGOTTEN_AFTER = 5  # cycles without a refusal
_IDLE = 5.0  # seconds of silence, beyond which time says nothing of the limit
_LATENESS = 0.01  # seconds of a busy event loop's delay that are made up for
_LONG_BLOCK = 5.0  # seconds of refusals that show a limit to be kept by windows
_ENOUGH = 20  # accepted requests, from which a rate can be believed
_BURST = 4  # times the mean rate, at which a window's allowance is spent
_LONGEST_POLL = 2.5


class _Futility:
    """Notices refusals that come at any rate, as from an overloaded provider.

    Under a real limit, going slower costs nothing: as many requests get through. If far fewer do,
    and refusals go on, pacing is dropped for a while, and for twice as long the next time.

    Attributes:
        unpaced: How many more requests are to go without pacing.
    """

    def __init__(self) -> None:
        self.unpaced = 0
        self._stretch = 100
        self._accepted, self._elapsed, self._best = 0, 0.0, 0.0

    def add(self, accepted: int, elapsed: float) -> None:
        """Count what got through between two blocks."""
        self._accepted += accepted
        self._elapsed += elapsed
        if self._accepted < _ENOUGH:
            return
        rate, self._accepted, self._elapsed = self._accepted / self._elapsed, 0, 0.0
        self._best = max(self._best, rate)
        if rate < self._best / 2:
            self.unpaced, self._stretch, self._best = self._stretch, min(2 * self._stretch, 1600), 0


class Pace:
    """The rate that one server allows, learnt from its refusals. All times are in seconds.

    A refusal pauses every request. They go on at the rate at which the server has accepted them
    since the pause before. Over one *cycle* the rate climbs to just under the one that was refused,
    and then past it, to find out whether the limit has risen. TCP's CUBIC does much the same.

    A server that accepts many requests and then none for long counts by windows. There it is
    quickest to spend each window's allowance early, and wait for the next.

    A limit on tokens is met in the same ways, as the rate of requests that it comes to.

    Attributes:
        opens: When the next request may be sent.
    """

    def __init__(self) -> None:
        self.opens = -math.inf
        self._base = self._ceiling = self._cycle = math.inf
        self._futility = _Futility()
        self._proven = 0.0  # a mean rate that the server has kept up between two pauses
        self._burst_rate, self._bursts_until, self._last_block = 0.0, -math.inf, 0.0
        self._resumed = self._blocked_since = self._refused_at = -math.inf
        self._refusal_takes = 0.0
        self._sent = 0  # since the last pause
        self._counted_from: float | None = None
        self._accepted, self._elapsed = 0, 0.0  # between the last two blocks
        self._in_window, self._window_began = 0, math.inf  # since the last long block

    def rate(self, now: float) -> float:
        """Give the requests a second that may be sent."""
        if now < self._bursts_until:
            return self._burst_rate
        if self._base == math.inf or self._futility.unpaced:
            return math.inf
        cycles = max(0.0, now - self._resumed) / self._cycle
        if cycles > _FORGOTTEN_AFTER:
            return math.inf
        if self._ceiling == math.inf:  # no rate has been refused yet, so look for one quickly
            return self._base * (1 + 25 * cycles**2)
        if cycles < 1:
            return self._ceiling - (self._ceiling - self._base) * (1 - cycles) ** 12
        return self._ceiling * (1 + 0.1 * (cycles - 1) ** 3)

    def note_sent(self, now: float) -> None:
        """Count a request, and set when the next may follow."""
        if self._counted_from is None:
            self._counted_from = self._window_began = now
        else:
            self._counted_from += max(0.0, now - self.opens - _IDLE)
        self.opens = max(self.opens, now - _LATENESS) + 1 / self.rate(now)
        if not self._sent:  # the first after a pause goes alone, in case the limit still holds
            self.opens = max(self.opens, now + 2 * self._refusal_takes)
        self._sent += 1
        self._in_window += 1
        self._futility.unpaced = max(0, self._futility.unpaced - 1)

    def note_refused(self, sent: float, now: float, asked_wait: float | None) -> None:
        """Pause and slow down, for a request that was sent at `sent`."""
        self._in_window -= 1
        if sent <= self._refused_at:  # it was on its way when an earlier refusal came
            self._accepted -= 1
            return
        if self._sent > 1 or now > self._resumed + LONGEST_PAUSE:
            self._begin_block(now)
        pause = asked_wait if asked_wait and asked_wait > 0 else self._guess_pause(now)
        self.opens = self._resumed = now + min(pause, LONGEST_PAUSE)
        self._accepted += self._sent - 1
        self._elapsed += self._resumed - (self._counted_from or now)
        self._sent, self._counted_from = 0, self._resumed
        self._refused_at, self._refusal_takes = now, min(now - sent, 1.0)
        self._set_rates()

    def _begin_block(self, now: float) -> None:
        """Start a stretch of refusals with no acceptance between them."""
        if (block := self._resumed - self._blocked_since) >= _LONG_BLOCK:
            self._last_block = block
            self._in_window, self._window_began = self._sent - 1, self._resumed
        if self._ceiling < math.inf and now >= self._bursts_until:
            self._futility.add(self._accepted, self._elapsed)
        kept_up = self._accepted >= _ENOUGH and self._ceiling < math.inf
        self._proven = max(0.9 * self._proven, self._accepted / self._elapsed if kept_up else 0)
        # A late request can be refused at any rate, and should not undo what is known.
        self._ceiling = max(_MARGIN * self.rate(now), self._proven)
        self._blocked_since, self._accepted, self._elapsed = now, 0, 0.0

    def _set_rates(self) -> None:
        self._base = max(self._accepted, 1) / self._elapsed
        if self._ceiling < math.inf:
            self._base = min(max(self._base, _STEEPEST_FALL * self._ceiling), self._ceiling)
        blocked = self._resumed - self._blocked_since
        lost = min(blocked, 1.0)  # a longer wait refills the allowance
        self._cycle = max(_CYCLE_PAUSES * lost, _CYCLE_REQUESTS / self._base)
        if blocked >= _LONG_BLOCK and self._in_window >= _ENOUGH:
            window = min(self._resumed - self._window_began, 2 * LONGEST_PAUSE)
            self._burst_rate = _BURST * self._in_window / window
            self._bursts_until = self._resumed + 1.5 * window

    def _guess_pause(self, now: float) -> float:
        """The time of a few requests, then longer; or most of what the last long block took."""
        blocked = now - self._blocked_since
        if now < self._bursts_until:
            is_early = 0 < blocked < self._last_block / 2  # and one short pause has not helped
            return 0.8 * self._last_block - blocked if is_early else _LONGEST_POLL
        few = FIRST_PAUSE if self._ceiling == math.inf else min(4 / self._ceiling, 2 * FIRST_PAUSE)
        return max(few, min(blocked / 2, _LONGEST_POLL), blocked / 20)


class Throttle:
    """The queue in which the requests to one server wait for its `Pace`, in order."""

    def __init__(self) -> None:
        self.pace = Pace()
        self._front = asyncio.Lock()

    async def wait(self) -> float:
        """Wait until a request may be sent, and give that time."""
        async with self._front:
            while (delay := self.pace.opens - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(delay)  # during which a refusal may put it off again
            self.pace.note_sent(now := time.monotonic())
            return now


@cache
def throttle_at(*server: str | None) -> PerLoop[Throttle]:
    """Give the throttle that every model of one server and key shares."""
    return PerLoop(Throttle)


class PacedBackend(Wrapper):
    """Holds each request back until the endpoint has room for it. The wait is on no timer.

    A request that meets a rate limit is sent again, until the model has had nothing but such
    refusals for `patience` seconds.
    """

    def __init__(
        self,
        inner: Backend,
        concurrency: int | None = None,
        throttle: PerLoop[Throttle] | None = None,
        patience: float = 0.0,
    ) -> None:
        super().__init__(inner)
        self._concurrency = concurrency or inner.concurrency
        self._slots = PerLoop(lambda: asyncio.Semaphore(self._concurrency))
        self._throttle = throttle or PerLoop(Throttle)
        self._patience = max(patience, LEAST_PATIENCE)
        self._answered_at = -math.inf

    @property
    def concurrency(self) -> int:
        return self._concurrency

    async def describe(self) -> ModelInfo:
        return await self._within_limit(self.inner.describe)

    async def draw(self, request: Request, confirm: Callable[[], None] | None = None) -> list[Draw]:
        """Wait, then send. `confirm` is called between the two, and may raise to withdraw."""
        async with self.turn(), self._slots.get():
            if confirm is not None:
                confirm()
            return await self._within_limit(lambda: self.inner.draw(request))

    async def _within_limit(self, send: Callable[[], Awaitable[T]]) -> T:
        throttle, refused_since = self._throttle.get(), math.inf
        while True:
            sent = await throttle.wait()
            try:
                result = await send()
            except RateLimited as error:
                now = time.monotonic()
                throttle.pace.note_refused(sent, now, error.retry_after)
                refused_since = min(refused_since, now)
                if now - max(refused_since, self._answered_at) > self._patience:
                    raise BackendUnavailable(
                        f"a rate limit has let nothing through for {self._patience:g} s ({error}): "
                        "raise the limit or the model's timeout, or run the command again later"
                    ) from None
            else:
                self._answered_at = time.monotonic()
                return result


class Turns:
    """Groups requests by model, for a server that can keep only a few models loaded."""

    def __init__(self) -> None:
        self._active: Counter[str] = Counter()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def of(self, model: str, room: int) -> AsyncIterator[None]:
        """Wait until `model` is active, or fewer than `room` models are."""
        while model not in self._active and len(self._active) >= room:
            await self._freed.wait()
        self._active[model] += 1
        try:
            yield
        finally:
            self._active[model] -= 1
            if not self._active[model]:
                del self._active[model]
                self._freed.set()
                self._freed = asyncio.Event()


@cache
def turns_at(url: str) -> PerLoop[Turns]:
    """Give the turns that every backend of this server shares."""
    return PerLoop(Turns)
