"""Lookups in a cache of a million draws, against those in one of 10,000.

python -m benchmarks.cache
"""

import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import spread, timed
from cusp_agents.backends.base import Sampling
from cusp_agents.cache.keys import CacheKey, key_of
from cusp_agents.cache.store import Cache, CacheEntry
from cusp_agents.records import Draw, Slot

SAMPLINGS = [Sampling(number, 0.9, number) for number in range(10)]
DRAW = Draw(
    text="The bar for April is the tallest of the twelve.",
    input_tokens=120,
    output_tokens=12,
    seconds=0.25,
    sent={"temperature": 0.9, "seed": 123456789, "top_p": 1.0, "max_tokens": 96},
).model_dump_json(exclude_defaults=True)
ENDS = [
    key[-8:]
    for key in CacheKey("", "", "", Slot(item="", role="subagent")).keys(SAMPLINGS).values()
]
LOOKUPS, REPEATS = 1000, 9


def keys_of(request: int) -> list[bytes]:
    """The keys of one request's draws, laid out as a run's are."""
    start = key_of(request)
    return [start + end for end in ENDS]


def entries(requests: range) -> Iterator[CacheEntry]:
    """The draws of these requests."""
    return (CacheEntry(key, "draw", "model", DRAW) for n in requests for key in keys_of(n))


def filled(folder: Path, requests: int) -> Cache:
    """A cache that was written in the scattered order of real use, and then closed."""
    cache = Cache(folder)
    for start in range(0, requests, 1000):
        cache.put(entries(range(start, start + 1000)))
    cache.close()
    return cache


def look_up(cache: Cache, wanted: list[list[bytes]]) -> None:
    """Fetch each request's draws. Hashing and parsing are left out, as they hide the growth."""
    for keys in wanted:
        if len(cache.get(keys)) != len(keys):
            raise LookupError("the cache has lost a draw")


def main() -> None:
    """Time the two in turns, on requests picked at random."""
    chance = random.Random(0)
    with TemporaryDirectory() as folder:
        caches = {n: filled(Path(folder, str(n)), n) for n in (1000, 100_000)}
        times: dict[int, list[float]] = {requests: [] for requests in caches}
        for _ in range(REPEATS):
            for requests, cache in caches.items():
                wanted = [keys_of(chance.randrange(requests)) for _ in range(LOOKUPS)]
                times[requests].append(timed(partial(look_up, cache, wanted)) / LOOKUPS * 1e6)
        for requests, cache in caches.items():
            size, each = cache.size() / 1e6, spread(times[requests], ".0f")
            print(f"{requests * 10:,} draws in {size:.0f} MB: {each} microseconds for 10 draws")
            cache.close()
    print("ratio:", spread([large / small for small, large in zip(*times.values(), strict=True)]))


if __name__ == "__main__":
    main()
