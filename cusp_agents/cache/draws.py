"""The cache as a team uses it. The wrappers of its models find it through a context variable."""

import asyncio
import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import ValidationError

from cusp_agents.backends.base import SMALLEST, Backend, PerLoop, Request, Wrapper
from cusp_agents.backends.messages import LABEL_TOKENS
from cusp_agents.cache.keys import CacheKey, key_of, verdict_entries
from cusp_agents.cache.store import CacheEntry, CacheStore
from cusp_agents.records import Draw, Record, Verdict

Name = TypeVar("Name")
Kept = TypeVar("Kept", bound=Record)

_TRUSTED = 60.0  # seconds for which a reply shows which version of a model answers
_LONGEST_LETTER = 2 * LABEL_TOKENS  # output tokens, with those of an attempt that was repeated


@dataclass(frozen=True)
class DrawCache:
    """A store, and one team's keys to it. What has no fingerprint is neither read nor stored.

    Attributes:
        fingerprints: By `CachedBackend`, and for a judge by its name.
        bypass_cache: The roles whose models are asked whatever the store holds.
        served: By `CachedBackend`, the version that last answered, and when.
    """

    store: CacheStore
    fingerprints: Mapping[object, str] = field(default_factory=dict)
    bypass_cache: Collection[str] = ()
    served: dict[object, tuple[str | None, float]] = field(default_factory=dict)

    async def get(self, keys: Mapping[Name, bytes], kind: type[Kept]) -> dict[Name, Kept]:
        """Read the records that the store has, under the names of their keys."""
        values, found = await asyncio.to_thread(self.store.get, list(keys.values())), {}
        for name, key in keys.items():
            try:
                found[name] = kind.model_validate_json(values[key])
            except (KeyError, ValidationError):  # a damaged one is asked again, and replaced
                continue
        return found

    async def put(self, entries: list[CacheEntry]) -> None:
        """Store what has just arrived."""
        if entries:
            await asyncio.to_thread(self.store.put, entries)

    async def verdicts(
        self, judge: str, context: str, pairs: Sequence[tuple[str, str]]
    ) -> dict[tuple[str, str], Verdict]:
        """Read those of a judge's verdicts that the store has."""
        if judge not in self.fingerprints or "judge" in self.bypass_cache:
            return {}
        keys = {pair: key_of(self.fingerprints[judge], context, *pair) for pair in pairs}
        return await self.get(keys, Verdict)

    async def keep_verdicts(self, judge: str, context: str, verdicts: Sequence[Verdict]) -> None:
        """Store a judge's new verdicts."""
        if judge in self.fingerprints:
            await self.put(verdict_entries(self.fingerprints[judge], judge, context, verdicts))


_current: ContextVar[DrawCache | None] = ContextVar("cusp_cache", default=None)


def current_cache() -> DrawCache | None:
    """Give the cache of the question being worked on, if it has one."""
    return _current.get()


@contextmanager
def using_cache(cache: DrawCache | None) -> Iterator[None]:
    """Serve from `cache` all that the current task, and tasks it starts, ask."""
    token = _current.set(cache)
    try:
        yield
    finally:
        _current.reset(token)


class CachedBackend(Wrapper):
    """Asks `inner` only for the draws that the current cache lacks, and stores those."""

    def __init__(self, inner: Backend, model: str) -> None:
        super().__init__(inner)
        self._model = model
        self._asking = PerLoop(asyncio.Lock)

    async def draw(self, request: Request) -> list[Draw]:
        cache, slot = current_cache(), request.slot
        if cache is None or slot is None or self not in cache.fingerprints:
            return await self.inner.draw(request)
        key = CacheKey(cache.fingerprints[self], self._model, request.key(self._model), slot)
        reused: dict[int, Draw] = {}
        if slot.role_key not in cache.bypass_cache:
            found = await cache.get(key.keys(request.draws), Draw)
            reused = {n: draw for n, draw in found.items() if await self._still_holds(draw, cache)}
        if reused:
            request.announce(reused, reused=True)
        new: dict[int, Draw] = {}
        rest = request.remaining(reused, lambda draws, _: new.update(draws))
        try:
            if rest.draws:
                await self.inner.draw(rest)
        finally:  # what came before an outage is stored too
            await cache.put(key.entries(rest.draws, new))
        for draw in new.values():
            if draw.served:
                cache.served[self] = draw.served, time.monotonic()
        draws = reused | new
        return [draws[sampling.number] for sampling in request.draws]

    async def _still_holds(self, draw: Draw, cache: DrawCache) -> bool:
        """Whether the model behind the name would give such a draw today."""
        if draw.probabilities and draw.output_tokens > _LONGEST_LETTER:
            return False  # they were read after reasoning, and speak only of that one chain
        if draw.served == self._model and self not in cache.served:
            return True  # a server that echoes the name has nothing more to say
        return draw.served is None or draw.served == await self._served(cache)

    async def _served(self, cache: DrawCache) -> str | None:
        """The version that answers, by a recent reply, by its digest or by one tiny request."""
        async with self._asking.get():
            version, seen = cache.served.get(self, (None, -math.inf))
            if time.monotonic() - seen > _TRUSTED:
                version = (await self.describe()).revision
                version = version or (await self.inner.draw(SMALLEST))[0].served
                cache.served[self] = version, time.monotonic()
            return version
