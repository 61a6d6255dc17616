"""Writing a run. One writer at a time holds a lock that the system frees if it dies."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from cusp_agents.backends.images import Image
from cusp_agents.errors import RunError
from cusp_agents.records import Event, Manifest, Trace
from cusp_agents.store.files import append_line, replace_file
from cusp_agents.store.layout import FORMAT_VERSION, Layout
from cusp_agents.store.reader import Run, holds_a_run
from cusp_agents.store.summary import summarize


class RunWriter:
    """A context manager that adds to the run in `path`, making the folder if need be.

    Attributes:
        existing: The run as it was found, or None if the folder held none.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.existing: Run | None = None
        self._layout = Layout(self.path)
        self._lock = FileLock(self._layout.lock, timeout=0, thread_local=False)

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not holds_a_run(self.path) and any(
                not entry.name.startswith(".") for entry in self.path.iterdir()
            ):
                raise RunError(f"{self.path} holds other files: choose an empty folder with --out")
            self._lock.acquire()
        except Timeout:
            raise RunError(
                f"another process is writing {self.path}: wait for it, or choose another --out"
            ) from None
        except OSError as error:
            raise RunError(
                f"cannot write a run in {self.path}: {error.strerror}; choose another --out"
            ) from error
        try:
            self.existing = Run(self.path) if holds_a_run(self.path) else None
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def write_manifest(self, manifest: Manifest) -> None:
        """Store what made the run, stamped with the versions and, if it has none, the time."""
        stamp = {
            "format_version": FORMAT_VERSION,
            "package_version": version("cusp-agents"),
            "created": manifest.created or datetime.now(UTC).isoformat(timespec="seconds"),
        }
        text = manifest.model_copy(update=stamp).model_dump_json(indent=2)
        replace_file(self._layout.manifest, f"{text}\n".encode())

    def add_image(self, image: Image) -> None:
        """Store an image, unless it is there already."""
        path = self._layout.image(image.sha256)
        if not path.is_file() or path.stat().st_size != len(image.data):
            replace_file(path, image.data)

    def add_event(self, event: Event) -> None:
        """Store a call or a batch of verdicts."""
        append_line(self._layout.events(event.slot.item), event.model_dump_json().encode())

    def add_trace(self, trace: Trace) -> None:
        """Store a finished question. It replaces an earlier trace of the same id."""
        line = trace.model_dump_json(exclude={"counterfactuals"}).encode()
        summary = summarize(trace, append_line(self._layout.traces, line), len(line) + 1)
        append_line(self._layout.index, summary.model_dump_json().encode())
