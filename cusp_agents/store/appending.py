"""A run that any number of processes add to, for as long as they serve."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cusp_agents.backends.images import Image
from cusp_agents.errors import RunError, StorageError
from cusp_agents.records import DataInfo, Event, Manifest, Trace
from cusp_agents.store.files import flush_to_disk
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.layout import Layout
from cusp_agents.store.reader import Run, holds_a_run
from cusp_agents.store.writer import RunWriter

LIVE = DataInfo(source="a deployed graph", format="live", fingerprint="live")
_PATIENCE = 60.0  # seconds; a write holds the lock for less than a millisecond


class RunAppender:
    """Adds to the run in `path`, which it starts if need be. Threads can share one.

    Each write takes a lock that the system frees if its holder dies. The next write then drops
    the unfinished line, and readers make up for a missing line of the index.
    """

    def __init__(self, path: str | Path, manifest: Manifest) -> None:
        self.path = Path(path)
        self._layout = Layout(self.path)
        self._manifest = manifest.model_copy(update={"data": LIVE, "made_by": "record"})
        self._writer = RunWriter(self.path)
        self._joined = False

    def add(self, trace: Trace, images: Iterable[Image] = ()) -> None:
        """Store a trace, in place of any of the same id. It is on disk when this returns."""
        with self._turn():
            for image in images:
                self._writer.add_image(image)
            self._writer.add_trace(trace)
        flush_to_disk(self._layout.traces)

    def add_events(self, events: Iterable[Event]) -> None:
        """Store calls and verdicts."""
        with self._turn():
            for event in events:
                self._writer.add_event(event)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self._layout.lock).acquire(_PATIENCE, poll_interval=0.002):
                if not (self._joined and self._layout.manifest.is_file()):
                    self._join()
                yield
        except Timeout:
            raise StorageError(f"another process holds {self.path}: record elsewhere") from None
        except OSError as error:
            raise StorageError(
                f"cannot record in {self.path}: {error.strerror}; mend that, or record elsewhere"
            ) from error

    def _join(self) -> None:
        if holds_a_run(self.path):
            self._refuse_another(Run(self.path).manifest)
        elif any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise RunError(f"{self.path} holds other files: record in an empty folder")
        else:
            self._writer.write_manifest(self._manifest)
        self._joined = True

    def _refuse_another(self, before: Manifest) -> None:
        """Scores compare only within one team, and a study's questions are a chosen set."""
        if before.data.format != LIVE.format:
            raise RunError(f"{self.path} is the run of a data set: record in a new folder")
        changed = RunIdentity.of_run(before).compare(RunIdentity.of_run(self._manifest)).setup
        if changed or before.gate != self._manifest.gate:
            raise RunError(
                f"{self.path} holds another team's traces ({changed or 'its gate differs'}): "
                "record in a new folder"
            )
