"""What replies say of their models: which version answered, and what could not be done."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache

from cusp_agents.backends.base import Backend, Request, Wrapper
from cusp_agents.errors import BackendError
from cusp_agents.records import Draw, Served


@dataclass
class ReplyFindings:
    """The versions that answered within a `collect_findings` block, and their draws' notes."""

    served: set[Served] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)


_collecting: ContextVar[tuple[ReplyFindings, ...]] = ContextVar("cusp_findings", default=())


@contextmanager
def collect_findings(*, log_notes: bool = False) -> Iterator[ReplyFindings]:
    """Gather findings from all that the current task, and tasks it starts, draw. Blocks nest.

    With `log_notes`, the outermost block logs each note, once in the life of the process.
    """
    findings, outer = ReplyFindings(), _collecting.get()
    token = _collecting.set((*outer, findings))
    try:
        yield findings
    finally:
        _collecting.reset(token)
        if log_notes and not outer:
            for note in sorted(findings.notes):
                _log_once(note)


@cache
def _log_once(note: str) -> None:
    logging.getLogger("cusp_agents").warning(note)


def note_findings(role_key: str, model: str, draws: list[Draw]) -> None:
    """Add what a role's draws say to the findings that are being collected."""
    served = Served.of(role_key, model, draws)
    for findings in _collecting.get():
        findings.served.update(served)
        findings.notes.update(note for draw in draws for note in draw.notes)


class VersionedBackend(Wrapper):
    """Where draws do not say which version made them, gives them the revision of that moment."""

    def __init__(self, inner: Backend) -> None:
        super().__init__(inner)
        self._has_revision = True  # until the backend says otherwise

    async def draw(self, request: Request) -> list[Draw]:
        draws = await self.inner.draw(request)
        if self._has_revision and any(d.status == "ok" and not d.served for d in draws):
            with suppress(BackendError):  # the draws are paid for, whatever happens now
                revision = (await self.describe()).revision
                self._has_revision = revision is not None
                return [d.model_copy(update={"served": d.served or revision}) for d in draws]
        return draws
