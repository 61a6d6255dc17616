"""Writing a run. `run`, `score`, `replay` and `record=` all give their traces to a `Recorder`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from cusp_agents.backends.images import Image
from cusp_agents.errors import InputError, RunError, StorageError
from cusp_agents.records import Call, Event, Manifest, ModelInfo, Question, Served, Trace
from cusp_agents.replies.comparison import RULES_VERSION
from cusp_agents.store.files import FORMAT_VERSION, Layout, append_line, flush_to_disk, replace_file
from cusp_agents.store.identity import OVERRIDE, RunIdentity
from cusp_agents.store.labels import Label, append_labels
from cusp_agents.store.reader import Run, as_run, holds_a_run
from cusp_agents.store.summary import summarize
from cusp_agents.store.tries import Tries

_LOCK_SECONDS = 60.0  # a shared recorder holds the lock for less than a millisecond
_MAKERS = {
    "run": "the run of a data set",
    "score": "a run of `cusp score`",
    "replay": "a replay",
    "record": "the traces of a deployed graph",
}


class RunWriter:
    """Adds to the files of the run in `path`, and checks nothing. Most code wants a `Recorder`.

    As a context manager it makes the folder and holds its lock, which the system frees if the
    process dies. It waits up to `wait` seconds for another writer.
    """

    def __init__(self, path: str | Path, wait: float = 0.0) -> None:
        self.path = Path(path)
        self._layout = Layout(self.path)
        self._lock = FileLock(self._layout.lock, timeout=wait, thread_local=False)

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(poll_interval=0.002)
            if not holds_a_run(self.path) and any(self.path.glob("[!.]*")):
                self._lock.release()
                self._layout.lock.unlink(missing_ok=True)
                raise RunError(f"{self.path} holds other files: choose an empty folder")
        except Timeout:
            raise RunError(
                f"another process is writing {self.path}: wait for it, or choose another folder"
            ) from None
        except OSError as error:
            raise RunError(
                f"cannot write a run in {self.path}: {error.strerror}; choose another folder"
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def write_manifest(self, manifest: Manifest) -> None:
        """Store what made the run, stamped with the versions and, if it has none, the time."""
        stamp = {
            "format_version": FORMAT_VERSION,
            "package_version": version("cusp-agents"),
            "created": manifest.created or _now(),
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


class Recorder:
    """Starts the run that `manifest` describes in `path`, or continues it if it is there.

    Entering it takes the folder's lock, and refuses a run with another identity. Nothing is
    written before the first trace, image or call, so a refusal or bad input changes nothing.

    Args:
        allow_changes: Go on though code, weights or images have changed, and note that in the run.
        note: Told of each change that was allowed.

    Attributes:
        earlier: The run as it was found, or None if the folder held none.
    """

    _stops_at_new_version = True

    def __init__(
        self,
        path: str | Path,
        manifest: Manifest,
        *,
        allow_changes: bool = False,
        note: Callable[[str], None] | None = None,
    ) -> None:
        self.path = Path(path)
        self.earlier: Run | None = None
        self.manifest = manifest.model_copy(
            update={"created": _now(), "comparison_rules": RULES_VERSION}
        )
        self._allow_changes = allow_changes
        self._note = note
        self._writer = RunWriter(path)
        self._stored: Manifest | None = None  # what run.json holds

    def __enter__(self) -> Self:
        self._writer.__enter__()
        try:
            self._join()
        except BaseException:
            self._writer.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.__exit__()

    def _join(self) -> None:
        self.earlier = self._stored = None
        if holds_a_run(self.path):
            self.earlier = Run(self.path)
            drift = self._compare(self.earlier)
            self._stored = self.earlier.manifest
            self.manifest = _continued(self.earlier, self.manifest)
            self.permit(drift)

    def _compare(self, run: Run) -> list[str]:
        """Refuse a run with another identity, and return what `allow_changes` may let pass."""
        before, now = run.manifest, self.manifest
        if run.problems:
            raise RunError(f"cannot resume {run.path}: {run.problems[0]}; choose a new folder")
        if before.made_by != now.made_by:
            held = _MAKERS.get(before.made_by or "", "another run")
            raise RunError(f"{run.path} holds {held}: choose a new folder")
        if any(
            before.replay.get(key) != now.replay.get(key) for key in ("of", "models", "samples")
        ):
            raise RunError(
                f"{run.path} holds another run's replay, or one of other members or "
                "samples: choose a new folder"
            )
        silent = tuple(f"{role}." for role in _silent_roles(run))
        then, is_now = (
            RunIdentity.of_run(manifest).only(lambda key: not f"{key}.".startswith(silent))
            for manifest in (before, now)
        )
        changes = then.compare(is_now)
        if changes.setup:
            raise self._refusal(f"was made with other settings ({changes.setup})")
        if changes.gate:
            raise self._refusal("was made with another gate file")
        if changes.data:
            raise self._refusal(f"was made from other data ({changes.data})")
        return changes.drift

    def _refusal(self, difference: str) -> RunError:
        return RunError(f"{self.path} {difference}: undo the change, or choose a new folder")

    def permit(self, changes: Sequence[str]) -> None:
        """Note changes in what makes the draws, or raise `RunError` unless they are allowed."""
        if not changes:
            return
        if not self._allow_changes:
            raise RunError(
                f"since {self.path} was made, {'; '.join(changes)}: undo the change, "
                f"choose a new folder, or {OVERRIDE}"
            )
        finished = len(self.earlier) if self.earlier else 0
        for change in changes:
            self.note_change(f"The run went on after {finished:,} questions, though {change}")

    def note_change(self, note: str) -> None:
        """Keep the note of a change that the user has allowed, for as long as the run lasts."""
        if self._note is not None:
            self._note(note)
        self.update(
            notes=_joined(self.manifest.notes, [note]),
            allowed_changes=_joined(self.manifest.allowed_changes, [note]),
        )

    def set_models(self, models: list[ModelInfo]) -> None:
        """Record the models as their backends describe them. Other weights need permission."""
        before = self._stored.models if self._stored else []
        self.permit(RunIdentity(models=before).compare(RunIdentity(models=models)).drift)
        reached = {(model.backend, model.model) for model in models}
        down = [m for m in before if m.revision and (m.backend, m.model) not in reached]
        self.update(models=models + down)

    def update(self, **fields: object) -> None:
        """Change the manifest. It is stored with the next write, or by `save`."""
        self.manifest = self.manifest.model_copy(update=fields)

    def save(self) -> None:
        """Store the manifest, if it has changed."""
        if self.manifest is not self._stored and self.manifest != self._stored:
            self._writer.write_manifest(self.manifest)
        self._stored = self.manifest

    def finish(self) -> None:
        """Record that every question has its trace, so that earlier damage no longer matters."""
        if self.earlier is not None:
            self.update(mended=sorted(self.earlier.damaged_offsets))
        self.save()

    def past_events(self, item: str) -> list[Event]:
        """Return the calls and verdicts that an earlier attempt stored for a question."""
        return [] if self.earlier is None else self.earlier.events(item)

    def add_images(self, images: Iterable[Image]) -> None:
        """Store a question's images."""
        self.save()
        for image in images:
            self._writer.add_image(image)

    def add_event(self, event: Event) -> None:
        """Store a call or a batch of verdicts. One from another version needs permission."""
        if isinstance(event, Call):
            self._note_versions(event)
            self._note_learnt([note for draw in event.draws.values() for note in draw.notes])
        self.save()
        self._writer.add_event(event)

    def _note_versions(self, call: Call) -> None:
        known = self.manifest.served
        if new := Served.of(call.slot.role_key, call.model, call.draws.values()).difference(known):
            changes = RunIdentity(served=known).compare(RunIdentity(served=new)).drift
            if self._stops_at_new_version and not any(
                draw.sent.get("fallbacks") for draw in call.draws.values()
            ):
                self.permit(changes)
            else:
                for change in changes:
                    self.note_change(f"The run went on, though {change}")
            self.update(served=sorted([*known, *new]))

    def _note_learnt(self, notes: list[str]) -> None:
        for note in dict.fromkeys(notes):
            if note not in self.manifest.learnt:
                if self._note is not None:
                    self._note(note)
                self.update(
                    notes=_joined(self.manifest.notes, [note]), learnt=[*self.manifest.learnt, note]
                )

    def add_trace(self, trace: Trace) -> None:
        """Store a finished question, in place of any of the same id."""
        members = [opinion.agent for round_ in trace.rounds for opinion in round_.opinions]
        if not set(members).issubset(self.manifest.agents):
            self.update(agents=_joined(self.manifest.agents, members))
        self.save()
        self._writer.add_trace(trace)


class SharedRecorder(Recorder):
    """A recorder for a run that any number of threads and processes add to, while they serve.

    It takes the lock for each `turn` alone. If a holder dies, the next write drops its unfinished
    line, and readers make up for a missing line of the index.
    """

    _stops_at_new_version = False  # it must go on serving; a gate holds its answers back
    _labels_size = 0
    _labelled: frozenset[str] = frozenset()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Hold the lock for some writes."""
        with RunWriter(self.path, wait=_LOCK_SECONDS):
            if self._stored is None or not holds_a_run(self.path):
                self._join()
            yield

    def record(self, trace: Trace, images: Iterable[Image] = ()) -> None:
        """Store a trace and its images. It is on disk when this returns."""
        with self.turn():
            self._withdraw_stale_labels(trace.question)
            self.add_images(images)
            self.add_trace(trace.model_copy(update={"recorded": _now()}))
        flush_to_disk(Layout(self.path).traces)

    def record_events(self, events: Iterable[Event]) -> None:
        """Store calls and verdicts."""
        with self.turn():
            for event in events:
                self.add_event(event)

    def _withdraw_stale_labels(self, question: Question) -> None:
        """Keep a question that reuses an id from inheriting the labels of the one it replaces."""
        path = Layout(self.path).labels
        size = path.stat().st_size if path.is_file() else 0
        if size != self._labels_size:
            self._labels_size, self._labelled = size, frozenset(Run(self.path).labels)
        if question.id not in self._labelled:
            return
        run = Run(self.path)
        if question.id not in run:  # its label came ahead of it
            return
        content = {"text", "choices", "hint", "images"}
        before = run.trace(question.id).question
        if before.model_dump(include=content) != question.model_dump(include=content):
            fields = dict.fromkeys(key for label in run.labels[question.id] for key in label.fields)
            origin = "another question took its id"
            add_labels(run, [Label(id=question.id, withdrawn=True, fields=fields, origin=origin)])


def _silent_roles(run: Run) -> list[str]:
    """A role that has given nothing at all may be changed, as none of its replies is kept."""
    return [role for role, ids in run.manifest.unusable.items() if len(ids) == len(run)]


def _continued(run: Run, now: Manifest) -> Manifest:
    """Return the manifest to go on under: today's, with all that the run has gathered."""
    before = run.manifest
    total = max(before.data.total or 0, now.data.total or 0) or None
    return now.model_copy(
        update={
            "created": before.created,
            "comparison_rules": before.comparison_rules,
            "agents": before.agents,
            "models": before.models,
            "notes": _joined(now.notes, before.allowed_changes + before.learnt),
            "learnt": before.learnt,
            "served": [each for each in before.served if each.role_key not in _silent_roles(run)],
            "allowed_changes": before.allowed_changes,
            "unusable": before.unusable,
            "mended": before.mended,
            "data": now.data.model_copy(update={"total": total}),
        }
    )


def _joined(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def add_labels(run: Run | str | Path, labels: Iterable[Label]) -> list[Label]:
    """Store the labels that change something, and return those. It stores all of them or none.

    It is safe while the run is going, and a label may come before its question is finished.
    The golds of questions that `next_to_label` picked are stored as no random sample.
    """
    run = as_run(run)
    layout, now = Layout(run.path), datetime.now(UTC).isoformat(timespec="seconds")
    try:
        with FileLock(layout.labels_lock):
            added = [
                label.model_copy(update={"created": label.created or now})
                for label in _changing(Run(run.path), _with_sources(run, list(labels)))
            ]
            if added:
                append_labels(layout.labels, added)
    except (OSError, StorageError) as error:
        cause = getattr(error.__cause__ or error, "strerror", error)
        raise StorageError(
            f"cannot write labels in {run.path}: {cause}; none was stored, so mend that and repeat"
        ) from error
    run.forget()
    return added


def _with_sources(run: Run, labels: list[Label]) -> list[Label]:
    golds = {label.id for label in labels if label.answer is not None and label.source == "file"}
    is_whole = golds.issuperset(summary.id for summary in run.summaries())
    if is_whole or not Tries(run.path).picked_most_of(golds):
        return labels
    selected = {"source": "selected"}
    return [one.model_copy(update=selected) if one.id in golds else one for one in labels]


def _changing(run: Run, labels: Iterable[Label]) -> Iterator[Label]:
    summaries, touched = {summary.id: summary for summary in run.summaries()}, set()
    for label in labels:
        if label.id in summaries and (trace := run.read(summaries[label.id])):
            if not label.fits(question := trace.question):
                raise InputError(
                    f"the label {label.answer!r} of question {label.id} names none of its "
                    f"{len(question.choices)} options: give an index from 0, or the text"
                )
            if label.id not in touched and not label.undoes and label.on(question) == question:
                continue
        touched.add(label.id)
        yield label
