"""The cache on disk: values by key in one SQLite file, which several processes may use at once."""

import math
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from filelock import FileLock

from cusp_agents.errors import InputError, StorageError
from cusp_agents.records import Record
from cusp_agents.support.text import one_line

CACHE_VERSION = 1

_FILE = "draws.sqlite"
_WAIT = 600  # seconds for another process's turn; pruning a large cache takes many
_STALE = 3600  # seconds after which a read renews an entry's time of use
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS entries (
    key BLOB PRIMARY KEY, kind TEXT NOT NULL, model TEXT NOT NULL,
    used INTEGER NOT NULL, value TEXT NOT NULL
) WITHOUT ROWID;
PRAGMA user_version = {CACHE_VERSION};
"""


class CacheEntry(NamedTuple):
    """A stored value. Only `key` finds it; `kind` and `model` are for counting and pruning."""

    key: bytes
    kind: Literal["draw", "verdict", "trial"]
    model: str
    value: str


class Holding(Record):
    """What a cache holds of one model."""

    model: str
    draws: int
    verdicts: int
    last_used: int  # seconds since 1970


class CacheStore(Protocol):
    """What a run needs of a cache, be it in this process or another."""

    def get(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        """Give the values that are there."""

    def put(self, entries: Iterable[CacheEntry]) -> int:
        """Store these, and say how many were stored."""

    def close(self) -> None:
        """Release the file. It is opened again on the next use."""


class Cache:
    """The cache in `folder`, which is made on first use. Any thread may call it."""

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder).expanduser().absolute() / _FILE
        self._connection: sqlite3.Connection | None = None
        self._turn = threading.Lock()

    def _connect(self) -> sqlite3.Connection:
        if self.path.parent.is_file():
            raise InputError(f"{self.path.parent} is a file, and a cache is a folder: name another")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, _WAIT, check_same_thread=False)
        try:
            with FileLock(self.path.with_name(".lock")):  # a change of journal mode does not wait
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) == 0:
                    database.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")
            if version > CACHE_VERSION:
                raise InputError(
                    f"{self.path} has cache format {version}, and this release reads up to "
                    f"{CACHE_VERSION}: upgrade cusp-agents, or name another cache"
                )
            database.executescript(f"PRAGMA synchronous = NORMAL; PRAGMA mmap_size = {2**31};")
        except BaseException:
            database.close()
            raise
        return database

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn:
                self._connection = self._connection or self._connect()
                with self._connection:
                    yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"cannot use the cache {self.path} ({getattr(error, 'strerror', None) or error}): "
                "mend that, or delete the cache, which no run depends on"
            ) from error

    def get(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        """Give the values that are there."""
        now, marks = int(time.time()), ",".join("?" * len(keys))
        query = f"SELECT key, value, used FROM entries WHERE key IN ({marks})"
        with self._database() as database:
            rows = database.execute(query, keys).fetchall()
            if stale := [(now, key) for key, _, used in rows if used < now - _STALE]:
                database.executemany("UPDATE entries SET used = ? WHERE key = ?", stale)
        return {key: value for key, value, _ in rows}

    def put(self, entries: Iterable[CacheEntry], *, replace: bool = True) -> int:
        """Store these, and say how many were stored. Without `replace`, what is there stays."""
        now, conflict = int(time.time()), "REPLACE" if replace else "IGNORE"
        rows = [(*entry, now) for entry in entries]
        insert = (
            f"INSERT OR {conflict} INTO entries (key, kind, model, value, used) VALUES (?,?,?,?,?)"
        )
        with self._database() as database:
            return database.executemany(insert, rows).rowcount

    def holdings(self) -> list[Holding]:
        """Count the draws and verdicts of each model."""
        query = (
            "SELECT model, SUM(kind = 'draw'), SUM(kind = 'verdict'), MAX(used) FROM entries "
            "WHERE kind != 'trial' GROUP BY model ORDER BY model"
        )
        with self._database() as database:
            rows = database.execute(query).fetchall()
        return [Holding(model=m, draws=d, verdicts=v, last_used=used) for m, d, v, used in rows]

    def size(self) -> int:
        """Give the bytes that it takes."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with self._database() as database:
            return int(database.execute(query).fetchone()[0])

    def prune(
        self, *, model: str | None = None, seconds: float | None = None, size: int | None = None
    ) -> None:
        """Remove entries, and give their space back.

        Args:
            model: Remove this model's; with `seconds`, only those of them that are so old.
            seconds: Remove those that were last used longer ago than this.
            size: Then remove the least recently used, until the cache has at most so many bytes.
        """
        if model is not None or seconds is not None:
            before = math.inf if seconds is None else time.time() - seconds
            self._delete("used < ? AND model = COALESCE(?, model)", before, model)
        elif size is not None:
            self._delete("FALSE")  # packing the file may be enough
        oldest = (
            "key IN (SELECT key FROM entries ORDER BY used, key "
            "LIMIT (SELECT 1 + CAST(COUNT(*) * ? AS INTEGER) FROM entries))"
        )
        while size is not None and (excess := 1 - size / self.size()) > 0:
            if not self._delete(oldest, min(1.0, excess + 0.01)):
                break

    def _delete(self, condition: str, *values: object) -> int:
        with self._database() as database:
            count = database.execute(f"DELETE FROM entries WHERE {condition}", values).rowcount
            database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        return count

    def close(self) -> None:
        """Release the file. It is opened again on the next use."""
        with self._turn:
            if self._connection is not None:
                self._connection.close()
            self._connection = None


class RayCache:
    """A cache for Ray workers, which an actor on the driver's machine holds: no disk is shared."""

    def __init__(self, ray: Any, folder: str) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        settings = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": 3}
        keeper = ray.remote(Cache).options(scheduling_strategy=here, **settings)
        self._actor = keeper.remote(Cache(folder).path.parent)

    def _call(self, method: str, argument: object) -> Any:
        import ray

        try:
            return ray.get(getattr(self._actor, method).remote(argument))
        except ray.exceptions.RayTaskError as error:
            raise StorageError(one_line(str(error.cause))) from None
        except ray.exceptions.RayError:
            raise StorageError("the cache's Ray actor has died: run the command again") from None

    def get(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        """Give the values that are there."""
        return dict(self._call("get", keys))

    def put(self, entries: Iterable[CacheEntry]) -> int:
        """Store these, and say how many were stored."""
        return int(self._call("put", list(entries)))

    def close(self) -> None:
        """End the actor. All that it has confirmed is on disk."""
        import ray

        ray.kill(self._actor)
