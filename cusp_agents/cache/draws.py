"""The cache as a team uses it. The wrappers of its models find it through a context variable."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import ValidationError

from cusp_agents.backends.base import Backend, Request, Wrapper
from cusp_agents.cache.keys import CacheKey, key_of, verdict_entries
from cusp_agents.cache.store import CacheEntry, CacheStore
from cusp_agents.records import Draw, Record, Verdict

Name = TypeVar("Name")
Kept = TypeVar("Kept", bound=Record)


@dataclass(frozen=True)
class DrawCache:
    """A store, and one team's keys to it. What has no fingerprint is neither read nor stored.

    Attributes:
        fingerprints: By `CachedBackend`, and for a judge by its name.
        bypass_cache: The roles whose models are asked whatever the store holds.
    """

    store: CacheStore
    fingerprints: Mapping[object, str] = field(default_factory=dict)
    bypass_cache: Collection[str] = ()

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

    async def draw(self, request: Request) -> list[Draw]:
        cache, slot = current_cache(), request.slot
        if cache is None or slot is None or self not in cache.fingerprints:
            return await self.inner.draw(request)
        key = CacheKey(cache.fingerprints[self], self._model, request.key(self._model), slot)
        reused: dict[int, Draw] = {}
        if slot.role_key not in cache.bypass_cache:
            reused = await cache.get(key.keys(request.draws), Draw)
        if reused:
            request.announce(reused, reused=True)
        new: dict[int, Draw] = {}
        rest = request.remaining(reused, lambda draws, _: new.update(draws))
        try:
            if rest.draws:
                await self.inner.draw(rest)
        finally:  # what came before an outage is stored too
            await cache.put(key.entries(rest.draws, new))
        draws = reused | new
        return [draws[sampling.number] for sampling in request.draws]
