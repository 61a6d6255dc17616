"""Watching a run as it goes."""

from cusp_agents.records import Trace


class Observer:
    """Told what a run does. Override what you need."""

    def note(self, message: str) -> None:
        """Something that the user should know: a warning, or how the data was read."""

    def started(self, total: int, done: int) -> None:
        """The run has `total` questions, of which `done` were finished before."""

    def advanced(self, trace: Trace) -> None:
        """A question's trace so far, after a step of its graph. Not called on Ray."""

    def finished(self, trace: Trace) -> None:
        """A question is in the record."""
