"""Reading a run. A reader takes no lock, and is safe beside a writer."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from cusp_agents.backends.images import Image
from cusp_agents.errors import RunError
from cusp_agents.plans import Plan
from cusp_agents.records import Event, Manifest, Trace
from cusp_agents.scenario import Scenario
from cusp_agents.store import migrations
from cusp_agents.store.counterfactuals import StoredCounterfactual, with_counterfactuals
from cusp_agents.store.files import FORMAT_VERSION, Layout, complete_lines, stored_lines
from cusp_agents.store.labels import Label, apply_labels, read_labels
from cusp_agents.store.summary import Summary, summarize
from cusp_agents.support import display
from cusp_agents.support.validation import suggest

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def open_run(path: str | Path) -> "Run":
    """Open the run in the folder `path`, finished or not."""
    return Run(path)


def holds_a_run(path: str | Path) -> bool:
    """Say whether the folder `path` has a run in it."""
    layout = Layout(Path(path))
    return layout.manifest.is_file() or layout.traces.is_file()


def as_run(run: "Run | str | Path") -> "Run":
    """Return `run`, opened if it is a path."""
    return run if isinstance(run, Run) else Run(run)


class Run:
    """A stored run. Damage is skipped, and described in `problems` as it is met."""

    variant = ""  # names another way to answer from its draws, whose tests are other tries

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.problems: list[str] = []
        self.damaged_offsets: set[int] = set()  # of the lines of traces.jsonl that cannot be read
        self._loss = ""  # the first problem that left out a setting, a trace or a label
        self._layout = Layout(self.path)
        if not holds_a_run(path):
            raise RunError(f"{path} is not a run (it has no run.json): name a folder of `cusp run`")
        self.manifest = self._read_manifest()
        self._index_end = 0
        self._traces_end = 0
        self._read_through = False  # `traces` has been read to its end

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __len__(self) -> int:
        return len(self._summaries)

    def __contains__(self, item: object) -> bool:
        return item in self._summaries

    def __iter__(self) -> Iterator[Trace]:
        return self.traces()

    def _report(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def _report_loss(self, problem: str) -> None:
        self._report(problem)
        self._loss = self._loss or problem

    def require_intact(self) -> None:
        """Raise `RunError` if a setting, a trace or a label is lost to damage.

        Call it before you certify anything. It costs nothing after a whole pass over the traces.
        """
        if not self._read_through:
            for _ in self.traces():
                pass
        if self._loss:
            raise RunError(
                f"{self.path} is damaged ({self._loss}): restore the file, remove the line, "
                "or repeat the command that made the run"
            )

    def _read_manifest(self) -> Manifest:
        try:
            values = json.loads(self._layout.manifest.read_bytes())
            version = values["format_version"]
            if version <= FORMAT_VERSION:
                return migrations.read_manifest(values)
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            self._report_loss("run.json is missing or damaged: the run's settings are unknown")
            return Manifest(name=self.path.name)
        raise RunError(
            f"{self.path} has run format {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade cusp-agents"
        )

    def scan(self) -> Iterator[Summary]:
        """Stream every summary in the order written. A later one replaces one of the same id."""
        self._index_end = self._traces_end = 0
        return map(self._with_labels, self._new_summaries())

    @cached_property
    def labels(self) -> dict[str, list[Label]]:
        """What was added or corrected since the questions were asked: by id, oldest first."""
        found: dict[str, list[Label]] = {}
        for label in read_labels(self._layout.labels, self._report_loss):
            found.setdefault(label.id, []).append(label)
        return found

    @cached_property
    def _counterfactuals(self) -> dict[str, list[StoredCounterfactual]]:
        found: dict[str, list[StoredCounterfactual]] = {}
        path, remedy = self._layout.counterfactuals, "remove the line"
        for line in stored_lines(path, StoredCounterfactual, self._report, remedy):
            found.setdefault(line.id, []).append(line)
        return found

    def _with_labels(self, summary: Summary) -> Summary:
        if summary.id in self.labels and (trace := self.read(summary)):
            return summarize(trace, summary.offset, summary.length)
        return summary

    def forget(self) -> None:
        """Read the labels, counterfactuals and summaries afresh when they are next needed."""
        self._read_through = False
        for name in ("labels", "_counterfactuals", "_summaries"):
            vars(self).pop(name, None)

    def _new_summaries(self) -> Iterator[Summary]:
        # The index only saves time: what it lacks is summarized from the traces themselves.
        for summary in self._read_index():
            if summary.offset > self._traces_end:
                yield from self._read_unindexed(until=summary.offset)
            if summary.offset >= self._traces_end:
                self._traces_end = summary.offset + summary.length
                yield summary
        yield from self._read_unindexed(until=None)

    def _read_index(self) -> Iterator[Summary]:
        """Yield the index's new lines, but for those that are damaged or out of date."""
        if not self._layout.traces.is_file():
            return
        with self._layout.traces.open("rb", buffering=0) as traces:
            for offset, line in complete_lines(self._layout.index, self._index_end):
                self._index_end = offset + len(line)
                try:
                    summary = Summary.model_validate_json(line)
                except ValidationError:
                    continue
                if migrations.is_current_index_line(summary) and summary.is_in(traces):
                    yield summary

    def _read_unindexed(self, until: int | None) -> Iterator[Summary]:
        for offset, line in complete_lines(self._layout.traces, self._traces_end):
            if until is not None and offset >= until:
                return
            self._traces_end = offset + len(line)
            try:
                yield summarize(migrations.read_trace(line, self.manifest), offset, len(line))
            except ValidationError:
                self.damaged_offsets.add(offset)
                if offset not in self.manifest.mended:
                    self._report_loss(f"traces.jsonl has a damaged line at byte {offset}")

    @cached_property
    def _summaries(self) -> dict[str, Summary]:
        return {summary.id: summary for summary in self.scan()}

    def refresh(self) -> list[Summary]:
        """Take in what was added since the last look, and return the questions that it is of."""
        known = self._summaries
        changed: dict[str, Summary] = {}
        self._read_through = False
        self.manifest = self._read_manifest()
        for name in ("labels", "_counterfactuals"):
            before, now = vars(self).pop(name, {}), getattr(self, name)
            changed |= {id: known[id] for id in now if now[id] != before.get(id) and id in known}
        added = [self._with_labels(each) for each in [*changed.values(), *self._new_summaries()]]
        known.update((summary.id, summary) for summary in added)
        return added

    def summaries(self) -> list[Summary]:
        """List the headlines of each finished question, in the data set's order."""
        return sorted(self._summaries.values(), key=lambda summary: summary.position)

    def shortfalls(self) -> list[str]:
        """Describe what is missing from the run, and the damage that has been met so far."""
        finished, total = len(self), self.manifest.data.total or 0
        if finished < total:
            lacking = (
                f"{total - finished:,} of {total:,} questions not finished: the run is still "
                "going, or the same `cusp run` command resumes it"
            )
            return [lacking, *self.problems]
        if not finished:
            return ["no question is finished yet", *self.problems]
        return list(self.problems)

    def read(self, summary: Summary) -> Trace | None:
        """Read the trace that `summary` points to. Return None if it is damaged."""
        lines = self._counterfactuals.get(summary.id)
        try:
            with self._layout.traces.open("rb") as file:
                file.seek(summary.offset)
                trace = migrations.read_trace(file.readline(), self.manifest)
            if trace.question.id == summary.id:
                labels = self.labels.get(summary.id)
                trace = apply_labels(trace, labels, self._report_loss) if labels else trace
                return with_counterfactuals(trace, summary.offset, lines) if lines else trace
        except (OSError, ValueError):
            pass
        self.damaged_offsets.add(summary.offset)
        self._report_loss(f"the trace of question {summary.id} is damaged or missing")
        return None

    @property
    def scenario(self) -> Scenario | None:
        """The scenario whose team gave the draws; None for samples that were made elsewhere."""
        if not self.manifest.asked_team:
            return None
        return migrations.stored_settings(Scenario, self.manifest.scenario)

    @property
    def plan(self) -> Plan:
        """The protocol. Only its traces know that of a user's own graph."""
        plans = (trace.plan for trace in self.traces() if trace.rounds)
        return next(plans, None) or migrations.described_plan(self.manifest)

    def traces(self) -> Iterator[Trace]:
        """Stream each finished question's trace, in the data set's order."""
        for summary in self.summaries():
            if trace := self.read(summary):
                yield trace
        self._read_through = True

    def trace(self, item: str) -> Trace:
        """Read the trace of the question with the id `item`."""
        if item not in self._summaries:
            ids = list(self._summaries)[:8]
            remedy = suggest(item, ids) if ids else "it has none yet"
            raise RunError(f"{self.path} has no finished question '{item}'; {remedy}")
        if (trace := self.read(self._summaries[item])) is None:
            raise RunError(
                f"the trace of question {item} is damaged: repeat the `cusp run` command to mend it"
            )
        return trace

    def to_pandas(self, by: Literal["question", "round", "sample"] = "question") -> Any:
        """Make a data frame with a row for each question, round or sample, and their fields."""
        return display.framers["pandas"](self, by)

    def events(self, item: str) -> list[Event]:
        """List a question's calls and verdicts, as they arrived. It need not be finished."""
        events = []
        for _, line in complete_lines(self._layout.events(item)):
            try:
                events.append(_EVENT.validate_json(line))
            except ValidationError:
                self._report(f"a call of question {item} is damaged")
        return events

    def all_events(self) -> Iterator[Event]:
        """Stream the calls and verdicts of every question, finished or not. Damage is skipped."""
        for path in sorted(self._layout.calls.glob("*/*.jsonl")):
            for _, line in complete_lines(path):
                with suppress(ValidationError):
                    yield _EVENT.validate_json(line)

    def image(self, digest: str) -> Image | None:
        """Read the image with this hash. Return None if it is missing or damaged."""
        try:
            image = Image(self._layout.image(digest).read_bytes())
            if image.sha256 == digest:
                return image
        except (OSError, RunError):
            pass
        self._report(f"the image {digest[:12]} is damaged or missing")
        return None
