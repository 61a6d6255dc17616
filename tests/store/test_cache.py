import sqlite3
import subprocess
import sys
import time

import pytest

from cusp_agents.cache.store import Cache, CacheEntry
from cusp_agents.errors import InputError, StorageError

WRITER = """
import sys
from cusp_agents.cache.store import Cache, CacheEntry
cache = Cache(sys.argv[1])
for number in range(200):
    key = f"{sys.argv[2]} {number}".encode()
    cache.put([CacheEntry(key, "draw", "m", "x"), CacheEntry(b"both", "draw", "m", "y")])
    assert cache.get([key]) == {key: "x"}
    if number == 100:
        cache.prune(model="another")
"""


def entries(model, count):
    return [CacheEntry(f"{model}{n}".encode(), "draw", model, "x" * 200) for n in range(count)]


def counts(cache):
    return {each.model: each.draws for each in cache.holdings()}


def test_several_processes_make_fill_and_prune_one_cache(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "c", n]) for n in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert counts(Cache(tmp_path / "c")) == {"m": 401}


def test_pruning_goes_by_model_by_last_use_and_by_size(tmp_path, monkeypatch):
    cache, now = Cache(tmp_path), time.time()
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now - 10**6)
        cache.put(entries("old", 500) + entries("older", 500))
    cache.put(entries("new", 500) + entries("other", 500))
    assert cache.get([b"old7", b"absent"]) == {b"old7": "x" * 200}
    cache.prune(model="other")
    cache.prune(model="old", seconds=10**5)
    assert counts(cache) == {"new": 500, "old": 1, "older": 500}
    cache.prune(size=180_000)
    assert (counts(cache)["new"], counts(cache)["older"] < 400) == (500, True)
    assert cache.path.stat().st_size == cache.size() <= 180_000
    cache.prune(size=0)
    assert counts(cache) == {}


def test_a_damaged_or_newer_cache_is_refused_in_a_line(tmp_path):
    (cache := Cache(tmp_path)).put(entries("m", 1))
    cache.close()
    (database := sqlite3.connect(cache.path)).execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(InputError, match="cache format 2"):
        cache.get([b"m0"])
    cache.path.write_text("not a database" * 100)
    with pytest.raises(StorageError, match="delete the cache"):
        cache.get([b"m0"])
