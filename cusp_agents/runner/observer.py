"""Watching a run as it goes: for the user, and for a role that gives nothing usable."""

from collections import defaultdict
from collections.abc import Iterator

from cusp_agents.errors import NothingUsable
from cusp_agents.records import Trace


class Observer:
    """Told what a run does. Override what you need."""

    def note(self, message: str) -> None:
        """Take something that the user should know: a warning, or how the data was read."""

    def started(self, total: int, done: int) -> None:
        """Learn that the run has `total` questions, of which `done` were finished before."""

    def advanced(self, trace: Trace) -> None:
        """Take a question's trace so far, after a step of its graph. Not called on Ray."""

    def finished(self, trace: Trace) -> None:
        """Take the trace of a question that is in the record."""


def _outcomes(trace: Trace) -> Iterator[tuple[str, str | None]]:
    """Yield each role that was needed, with why it gave nothing, or None if it gave something."""
    for round_ in trace.rounds:
        for opinion in round_.opinions:
            # What a judge failed to place was still usable.
            usable = opinion.counted or any(s.status == "unjudged" for s in opinion.samples)
            yield f"subagents.{opinion.agent}", None if usable else opinion.error or "no samples"
        if len(round_.classes) > 1 or round_.failed_verdicts:
            placed = len(round_.classes) > 1 or any(
                s.joined_by not in (None, s.claim) for o in round_.opinions for s in o.samples
            )
            yield "judge", None if placed else "every verdict failed"
    if trace.usage and "captioner" in trace.usage:
        yield "captioner", None if trace.caption else trace.error or "it declined, or saw no image"
    if {"orchestrator", "answer"} & set(trace.usage):
        answer = trace.team_answer
        failure = (answer.error or answer.status) if answer else trace.error
        yield "orchestrator", None if answer and answer.status == "ok" else failure


class FailFast:
    """Stops a run in which a role fails its first `patience` questions. 0 never stops it.

    Attributes:
        unusable: For each role that has given nothing yet, the questions that it failed.
    """

    def __init__(self, patience: int) -> None:
        self.unusable: dict[str, list[str]] = defaultdict(list)
        self._patience = patience
        self._proven: set[str] = set()

    def add(self, trace: Trace) -> None:
        """Take in a finished question. Raises `NothingUsable` once the patience is spent."""
        outcomes = list(_outcomes(trace)) if self._patience else []
        self._proven |= {table for table, cause in outcomes if cause is None}
        causes = {table: cause for table, cause in outcomes if table not in self._proven}
        for table in self._proven:
            self.unusable.pop(table, None)
        for table in causes:
            self.unusable[table].append(trace.question.id)
        for table, cause in causes.items():
            if len(self.unusable[table]) >= self._patience:
                raise NothingUsable(
                    f"{table} gave nothing usable on its first {self._patience} questions "
                    f"({cause}): mend that and run the command again, which asks it anew, "
                    "or go on without it by --set patience=0"
                )
