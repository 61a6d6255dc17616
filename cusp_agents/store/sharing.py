"""Sharing draws and verdicts between runs: what keys them, and which are kept.

A *maker* is a hash of the model behind a role, with all the settings that shape its replies.
"""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import ValidationError

from cusp_agents.backends.base import Sampling
from cusp_agents.records import Draw, Record, Slot, Verdict
from cusp_agents.store.cache import CacheEntry, Shelf
from cusp_agents.support.seeds import fingerprint

Name = TypeVar("Name")
Kept = TypeVar("Kept", bound=Record)

_LASTING = ("ok", "cut_off", "refused")  # the others are faults, which another try may mend


def key_of(*parts: object) -> bytes:
    """A cache's key for these JSON values."""
    return bytes.fromhex(fingerprint(*parts))


@dataclass(frozen=True)
class Asked:
    """A request to one model. `call` is its key in the journal, which covers all that it says."""

    maker: str
    model: str
    call: str
    slot: Slot

    def keys(self, samplings: Sequence[Sampling]) -> dict[int, bytes]:
        """Each draw's key, by number. They begin alike, and so lie together on disk.

        The question, role, member, round and number are all in it, so no draw is two samples.
        A judge's reply is no sample: its seed follows from its prompt, and any question may use it.
        """
        judge = self.slot.role == "judge"
        start = key_of(self.maker, self.call, None if judge else self.slot.item)
        ends = {s.number: (float(s.temperature), None if judge else s.seed) for s in samplings}
        return {number: start + key_of(number, *end)[:8] for number, end in ends.items()}

    def entries(self, samplings: Sequence[Sampling], draws: Mapping[int, Draw]) -> list[CacheEntry]:
        """What is worth keeping of `draws`."""
        return [
            CacheEntry(key, "draw", self.model, draws[n].model_dump_json(exclude_defaults=True))
            for n, key in self.keys(samplings).items()
            if draws[n].status in _LASTING
        ]


def verdict_entries(
    maker: str, judge: str, context: str, verdicts: Sequence[Verdict]
) -> Iterator[CacheEntry]:
    """What is worth keeping of `verdicts`."""
    for verdict in verdicts:
        if verdict.entails is not None:
            key = key_of(maker, context, verdict.premise, verdict.hypothesis)
            yield CacheEntry(key, "verdict", judge, verdict.model_dump_json(exclude_defaults=True))


@dataclass(frozen=True)
class Sharing:
    """A cache as one team uses it. What has no maker is neither looked up nor stored.

    Attributes:
        makers: By backend, and for a judge by its name.
        anew: The tables whose models are asked whatever the cache holds.
    """

    shelf: Shelf
    makers: Mapping[object, str] = field(default_factory=dict)
    anew: Collection[str] = ()

    async def _get(self, keys: Mapping[Name, bytes], kind: type[Kept]) -> dict[Name, Kept]:
        values, found = await asyncio.to_thread(self.shelf.get, list(keys.values())), {}
        for name, key in keys.items():
            try:
                found[name] = kind.model_validate_json(values[key])
            except (KeyError, ValidationError):  # a damaged one is asked again, and replaced
                continue
        return found

    async def draws(self, asked: Asked, samplings: Sequence[Sampling]) -> dict[int, Draw]:
        """Those of the draws that the cache has, by number."""
        if asked.slot.table in self.anew:
            return {}
        return await self._get(asked.keys(samplings), Draw)

    async def verdicts(
        self, judge: str, context: str, pairs: Sequence[tuple[str, str]]
    ) -> dict[tuple[str, str], Verdict]:
        """Those of the verdicts that the cache has."""
        if judge not in self.makers or "judge" in self.anew:
            return {}
        keys = {pair: key_of(self.makers[judge], context, *pair) for pair in pairs}
        return await self._get(keys, Verdict)

    async def keep_verdicts(self, judge: str, context: str, verdicts: Sequence[Verdict]) -> None:
        """Store a judge's new verdicts."""
        if judge in self.makers:
            await self.keep(list(verdict_entries(self.makers[judge], judge, context, verdicts)))

    async def keep(self, entries: list[CacheEntry]) -> None:
        """Store what has just arrived."""
        if entries:
            await asyncio.to_thread(self.shelf.put, entries)
