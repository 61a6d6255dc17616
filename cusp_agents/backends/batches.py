"""Putting a run's requests through providers' batch APIs, which charge half and may take a day.

The runner takes the questions in passes. In a pass, a member's request is answered from the
batches that have ended, or else it is queued and its question waits for the next pass. Only each
batch's id is stored, in `batches/`: the provider keeps the replies.
"""

import asyncio
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from cusp_agents.backends.base import Request
from cusp_agents.backends.wire import Refused, Wire, safe_message
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    ModelMissing,
    Queued,
    RunError,
    TransientError,
)
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.versioned import VersionedFile

Body = dict[str, Any]

FIRST_POLL, LONGEST_POLL = 1.0, 60.0  # seconds
_MOST_BYTES = 50_000_000  # in a batch. Providers take 200 MB, but a queue is held in memory
_MOST_REQUESTS = 20_000


class BatchReply(NamedTuple):
    """What one request of a batch was answered with."""

    status: int
    body: Any


class BatchApi(Protocol):
    """One provider's batches."""

    async def submit(self, bodies: Mapping[str, Body]) -> str:
        """Send requests, each under a name, and give the batch's id."""

    async def replies(self, batch: str) -> dict[str, BatchReply] | None:
        """Give the replies by name, or None until the batch has ended. Expired ones are absent."""


class OpenAIBatches:
    """OpenAI's batch API: a file of requests goes up, and files of replies come down."""

    _ROUTE = "/v1/chat/completions"

    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    async def submit(self, bodies: Mapping[str, Body]) -> str:
        lines = (
            json.dumps({"custom_id": name, "method": "POST", "url": self._ROUTE, "body": body})
            for name, body in bodies.items()
        )
        file = ("requests.jsonl", "\n".join(lines).encode())
        sent = await self._wire.send("/files", data={"purpose": "batch"}, files={"file": file})
        order = {"endpoint": self._ROUTE, "completion_window": "24h"}
        batch = await self._wire.call("/batches", {"input_file_id": sent.json()["id"], **order})
        return str(batch["id"])

    async def replies(self, batch: str) -> dict[str, BatchReply] | None:
        state = await self._wire.call(f"/batches/{batch}")
        if state["status"] not in ("completed", "failed", "expired", "cancelled"):
            return None
        with suppress(BackendError):  # it holds the pictures, and would be kept for a month
            await self._wire.send(f"/files/{state['input_file_id']}", method="DELETE")
        if state["status"] == "failed":
            raise Refused(f"the batch {batch} failed: {json.dumps(state.get('errors'))[:400]}")
        replies = {}
        for file in filter(None, [state.get("output_file_id"), state.get("error_file_id")]):
            content = (await self._wire.send(f"/files/{file}/content")).content
            for line in map(json.loads, content.splitlines()):
                if response := line.get("response"):
                    replies[line["custom_id"]] = BatchReply(
                        response["status_code"], response["body"]
                    )
        return replies


class StoredBatch(VersionedFile):
    """A file in `batches/`."""

    kind: ClassVar[str] = "batch"
    made_by: ClassVar[str] = "cusp run --batch"

    format_version: int = 1
    role_key: str
    id: str


_current: ContextVar["Batches | None"] = ContextVar("cusp_batches", default=None)


def batch_reply(request: Request, body: Body) -> BatchReply | None:
    """Find a request's reply in the run's batches, or raise `Queued`. None means: send it now."""
    batches = _current.get()
    return batches.reply_to(request, body) if batches else None


class Batches:
    """The batches of the run in `folder`, for the members that have one of `apis`.

    Without `queues`, earlier batches are still read, and new requests are sent at once.
    """

    def __init__(self, folder: Path, apis: Mapping[str, BatchApi], *, queues: bool = True) -> None:
        self._folder = self.folder_in(folder)
        self._apis = apis
        self._queues = queues
        self._queued: dict[str, dict[str, Body]] = {}  # by role
        self._bytes: dict[str, int] = {}
        self._replies: dict[str, BatchReply] = {}
        self._read: set[Path] = set()
        self._has_submitted = False
        self._is_stuck = False  # the batches of the last pass have ended, and none was of use

    @staticmethod
    def folder_in(run: Path) -> Path:
        """Give the place of a run's batches. It exists while any may still be needed."""
        return run / "batches"

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Use these batches for all that the current task, and tasks it starts, ask of members."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def reply_to(self, request: Request, body: Body) -> BatchReply | None:
        """Do what `batch_reply` says."""
        if (slot := request.slot) is None or (role := slot.role_key) not in self._apis:
            return None
        text = json.dumps(body, sort_keys=True)
        # Without a seed, the bodies of a member's samples are the same.
        name = fingerprint(slot.item, role, slot.round, request.draws[0].number, text)[:32]
        if reply := self._replies.pop(name, None):
            self._is_stuck = False
            return reply if reply.status in (200, 400) else None  # which is then retried as usual
        if not self._queues:
            return None
        self._queued.setdefault(role, {})[name] = body
        self._bytes[role] = self._bytes.get(role, 0) + len(text)
        raise Queued

    async def submit(self, *, only_full: bool = False) -> None:
        """Send what is queued, and store each batch's id."""
        for role in list(self._queued):
            if role in self._queued and (not only_full or self._is_full(role)):
                del self._bytes[role]
                sending = asyncio.ensure_future(self._submit(role, self._queued.pop(role)))
                try:
                    await asyncio.shield(sending)
                finally:  # an interrupt must not leave a batch that is paid for and unknown
                    await sending

    def _is_full(self, role: str) -> bool:
        is_large = self._bytes[role] > _MOST_BYTES or len(self._queued[role]) > _MOST_REQUESTS
        return is_large and not self._is_stuck  # the pass may yet come to the replies

    async def _submit(self, role: str, bodies: Mapping[str, Body]) -> None:
        if self._is_stuck:  # going on would pay for them again and again
            raise BackendUnavailable(
                "the requests change from pass to pass, so no batch answers them: leave out --batch"
            )
        try:
            batch = StoredBatch(role_key=role, id=await self._apis[role].submit(bodies))
        except (BackendError, TimeoutError) as error:
            raise BackendUnavailable(
                f"a batch of {role} was not taken ({safe_message(str(error)) or 'it timed out'}): "
                "run the command again, or without --batch"
            ) from None
        self._folder.mkdir(exist_ok=True)
        batch.save(self._folder / f"{fingerprint(role, batch.id)[:16]}.json")
        self._has_submitted = True

    async def collect(self, waiting: Callable[[int], None]) -> None:
        """Wait for every stored batch, and take in its replies.

        `waiting` is told how many are left before each pause, and may raise to stop.
        """
        left = sorted(set(self._folder.glob("*.json")) - self._read)
        before, pause, failures = len(self._replies), FIRST_POLL, list[str]()
        while left := [path for path in left if not await self._take_in(path, failures)]:
            waiting(len(left))
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, LONGEST_POLL)
        self._is_stuck = self._has_submitted
        if self._has_submitted and len(self._replies) == before:
            cause = failures[0] if failures else "they expired or were cancelled"
            raise BackendUnavailable(
                f"the batches brought no reply ({cause}): run the command again, or without --batch"
            )

    async def _take_in(self, path: Path, failures: list[str]) -> bool:
        """Read one batch, and say whether it has ended. What it lacks is queued again."""
        batch = StoredBatch.load(path)
        if batch.role_key not in self._apis:
            raise RunError(
                f"{batch.role_key} has a batch under way, which its server does not offer: "
                f"restore its url, or delete {path} to give the batch up"
            )
        try:
            replies = await self._apis[batch.role_key].replies(batch.id)
        except (TransientError, TimeoutError):
            return False
        except (Refused, ModelMissing) as error:  # the second is a 404, for one that is too old
            failures.append(safe_message(str(error)))
            replies = {}
        if replies is None:
            return False
        self._read.add(path)
        self._replies |= replies
        return True

    def discard(self) -> None:
        """Forget the stored batches, once the run holds all that they brought."""
        shutil.rmtree(self._folder, ignore_errors=True)
