"""Keeping scored questions as a static run, which the same command finishes after a crash."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import JsonValue

from cusp_agents.errors import RunError
from cusp_agents.records import DataInfo, Manifest, Trace
from cusp_agents.records.manifest import COMPARISON_RULES
from cusp_agents.scoring.rows import Entry, Malformed
from cusp_agents.scoring.samples import SamplesFile
from cusp_agents.store import RunWriter, Summary, open_run
from cusp_agents.store.journal import Journal
from cusp_agents.store.reader import holds_a_run
from cusp_agents.support.secrecy import storable

# How a judge is reached changes none of its verdicts.
_REACH = {"url", "api_key_env", "timeout", "retries", "concurrency"}


class ScoredRun:
    """Writes what `source` gives into the folder of `writer`, or refuses if that holds another run.

    Nothing is written before the first good row, so a wrong file leaves no run behind.
    """

    def __init__(self, writer: RunWriter, source: SamplesFile) -> None:
        self._writer = writer
        self._existing = open_run(writer.path) if holds_a_run(writer.path) else None
        self._source = source
        self._questions = 0
        self._malformed = 0
        self._first_problem = ""
        self._agents = 0  # how many of them the stored manifest lists
        self._manifest = Manifest(
            name=Path(source.name).stem,
            made_by="score",
            comparison_rules=COMPARISON_RULES,
            kind="static",
            scoring=source.settings.model_dump(mode="json", exclude={"judge": _REACH}),
            data=DataInfo(source=source.name, format="samples", fingerprint=source.fingerprint()),
        )
        self._summaries: Iterator[Summary] = iter(())
        if self._existing is not None:
            self._refuse_another_run(self._existing.manifest)
            self._manifest = self._existing.manifest
            self._summaries = self._existing.scan()
        self._next = next(self._summaries, None)

    def _refuse_another_run(self, found: Manifest) -> None:
        ours = self._manifest
        if not found.scoring:
            difference = "that `cusp score` did not make"
        elif not (ours.data.fingerprint and found.data.fingerprint):
            difference = "and samples from a pipe cannot be checked against it"
        elif found.data.fingerprint != ours.data.fingerprint:
            difference = f"of other samples ({found.data.source}, as it was then)"
        elif found.scoring.get("fit") != ours.scoring.get("fit"):
            difference = "made with another fit"
        elif changed := next(_changes(storable(found.scoring), storable(ours.scoring)), None):
            difference = f"made with {changed}"
        else:
            return
        raise RunError(f"{self._writer.path} holds a run {difference}: choose another --out")

    def skip(self, row: Malformed) -> None:
        """Count a row that is left out."""
        self._malformed += 1
        self._first_problem = self._first_problem or row.message

    def stored(self, entry: Entry) -> Trace | None:
        """The trace that an earlier attempt left for `entry`. Ask in the order of the file."""
        self._questions = entry.position + 1
        while self._next is not None and self._next.position < entry.position:
            self._next = next(self._summaries, None)
        existing, summary = self._existing, self._next
        if existing is None or summary is None or summary.id != entry.question.id:
            return None
        return existing.read(summary)

    def journal(self, item: str) -> Journal:
        """Where the judge's verdicts on a question are kept as they arrive."""
        self._begin()
        existing = self._existing
        return Journal(item, existing.events(item) if existing else (), self._writer.add_event)

    def add(self, trace: Trace) -> None:
        """Store a scored question."""
        self._begin()
        self._writer.add_trace(trace)

    def _begin(self) -> None:
        if self._agents < max(1, len(self._source.agents)):
            self._write(self._manifest.data, self._source.notes)

    def finish(self) -> None:
        """Record how many questions there were, and what was left out."""
        if not self._questions:
            return
        notes, skipped = list(self._source.notes), {}
        if self._malformed:
            skipped["malformed"] = self._malformed
            notes.append(
                f"{self._malformed:,} of {self._malformed + self._questions:,} rows are malformed "
                f"and left out, first {self._first_problem}"
            )
        counts = {"total": self._questions, "skipped": skipped}
        self._write(self._manifest.data.model_copy(update=counts), notes)

    def _write(self, data: DataInfo, notes: list[str]) -> None:
        known = self._manifest
        agents = list(dict.fromkeys([*known.agents, *self._source.agents]))
        notes = list(dict.fromkeys([*known.notes, *notes]))
        manifest = known.model_copy(update={"agents": agents, "data": data, "notes": notes})
        if manifest != known or not self._existing:
            self._writer.write_manifest(manifest)
        self._manifest, self._agents = manifest, max(1, len(agents))


def _changes(old: Mapping[str, JsonValue], new: Mapping[str, JsonValue]) -> Iterator[str]:
    """Each setting of `old` that `new` changes. One that an earlier release lacked is no change."""
    for key, before in old.items():
        now = new.get(key)
        if isinstance(before, dict) and isinstance(now, dict) and key != "options":
            yield from (f"{key}.{change}" for change in _changes(before, now))
        elif before != now:
            yield f"{key} = {before!r}, not {now!r}"
