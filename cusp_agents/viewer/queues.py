"""The work that waits for a person: questions to label, answers to review, grades to settle."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from threading import Lock
from typing import Literal

import numpy as np
from pydantic import Field

from cusp_agents.calibration.certify import Calibration, calibrate
from cusp_agents.calibration.gate import Gate
from cusp_agents.calibration.picking import LabellingQueue, pick_batch
from cusp_agents.calibration.scores import GateScores
from cusp_agents.parts.objects import as_json
from cusp_agents.parts.review import Candidate, held_back, is_structured
from cusp_agents.parts.scores import field_traces
from cusp_agents.records import Record, Trace
from cusp_agents.store import Run, RunTable, Summary, open_run
from cusp_agents.store.rows import is_unsettled, read_rows
from cusp_agents.viewer import wording
from cusp_agents.viewer.edits import Edit, Saved, apply_edit

QueueName = Literal["label", "review", "settle"]


class Wanted(Record):
    """A request for the next tasks of a queue.

    Attributes:
        passed: The ids and fields of the tasks that were skipped.
        fresh: Read the run again, as its questions may have changed.
    """

    queue: QueueName
    count: int = Field(ge=0, le=100)
    passed: list[tuple[str, str]] = []
    risk: float | None = None
    fresh: bool = False


class QueueTask(Record):
    """A question, or one field of it, as a person is asked about it.

    A task for calibration holds nothing of what the team said, which would sway the label.

    Attributes:
        claim: What `field` says, if that is a claim of a reply.
        blanks: The fields of a gold object.
        answer: The team's own, in words.
        contents: That as JSON, where it is a list or an object.
        waiting: Whether a paused thread waits for it.
        random: As in `Edit`.
    """

    id: str
    field: str = ""
    text: str
    hint: str
    options: list[str]
    images: list[str]
    claim: str = ""
    blanks: list[str] = []
    answer: str | None = None
    contents: str | None = None
    expected: str | None = None
    candidates: list[Candidate] = []
    reason: str = ""
    structured: bool = False
    waiting: bool = False
    random: bool = False

    @classmethod
    def of(cls, trace: Trace, field: str = "", **more: object) -> "QueueTask":
        """Ask about the question of `trace`, or about one part of its answer."""
        question, part = trace.question, trace.team_answer and trace.team_answer.fields.get(field)
        if part and part.claim:
            more["claim"] = part.claim.statement or part.claim.text
        options = [wording.option(question, index) for index in range(len(question.choices))]
        asked = question.model_dump(include={"id", "text", "hint", "images"})
        return cls(**asked, field=field, options=options, structured=is_structured(trace), **more)


class Batch(Record):
    """The next tasks, and how many are `left` or else how near the certificate is."""

    tasks: list[QueueTask]
    left: int | None = None
    progress: LabellingQueue | None = None


class Certifying(Record):
    """A request to make the run's gate."""

    risk: float


class Certified(Record):
    """What came of it. The gate itself is in `file`."""

    found: Calibration
    file: str | None


def _blind_tasks(trace: Trace, random: bool) -> list[QueueTask]:
    parts = trace.team_answer.fields if trace.team_answer else {}
    claims = [
        QueueTask.of(trace, name, random=random) for name, part in parts.items() if part.claim
    ]
    return claims or [QueueTask.of(trace, blanks=wording.top_fields(trace), random=random)]


def _reviews(trace: Trace) -> Iterator[QueueTask]:
    decision, has_parts = trace.decision, trace.team_answer and trace.team_answer.fields
    is_answered = trace.question.answer is not None and not (has_parts or is_structured(trace))
    if decision is None or is_answered:
        return
    for held in held_back(trace):
        yield QueueTask.of(
            trace,
            field=held.name,
            answer=held.answer,
            contents=as_json(held.value) if isinstance(held.value, list | dict) else None,
            candidates=held.candidates,
            reason=held.reason,
            waiting=decision.action == "ask",
        )


def _unsettled(trace: Trace) -> Iterator[QueueTask]:
    for name, part in (field_traces(trace) or {"": trace}).items():
        if is_unsettled(part.team_answer):
            answer = wording.answer_text(part.team_answer, part.question)
            expected = " or ".join([wording.gold(part.question) or "", *part.question.accepted])
            yield QueueTask.of(trace, field=name, answer=answer, expected=expected)


class Queues:
    """The queues of the run in `path`. A label costs a reading of its own question, and no more."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = Lock()  # which no edit waits for
        self._run: Run | None = None
        self._scored: GateScores | None = None
        self._tasks: dict[QueueName, dict[str, list[QueueTask]]] = {}  # by the question's id

    def save(self, edit: Edit) -> Saved:
        """Store an edit. It is on disk when this returns."""
        run = open_run(self._path)
        return apply_edit(run, run.trace(edit.id), edit)

    def next(self, wanted: Wanted) -> Batch:
        """Give the next tasks. The run remembers those that are picked for labelling."""
        with self._lock:
            run, passed = self._follow(wanted.fresh), set(wanted.passed)
            if wanted.queue == "label":
                return self._pick(run, wanted)
            if wanted.queue not in self._tasks:
                self._tasks[wanted.queue] = self._read_tasks(run, wanted.queue, run.summaries())
            waiting = list(chain.from_iterable(self._tasks[wanted.queue].values()))
            tasks = (task for task in waiting if (task.id, task.field) not in passed)
            return Batch(tasks=list(islice(tasks, wanted.count)), left=len(waiting))

    def certify(self, wanted: Certifying) -> Certified:
        """Do what `cusp calibrate` does."""
        Gate.check_output(path := self._path / "gate.json")
        found = calibrate(self._path, wanted.risk)
        if (gate := found.gate) is None:
            return Certified(found=found, file=None)
        gate.save(path)
        lean = found.model_copy(update={"gate": None})
        return Certified(found=lean, file=str(path))

    def _follow(self, fresh: bool) -> Run:
        if self._run is None or fresh:
            self._run, self._scored, self._tasks = open_run(self._path), None, {}
            return self._run
        changed = self._run.refresh()
        for queue, tasks in self._tasks.items():
            tasks.update(self._read_tasks(self._run, queue, changed))
        if self._scored and changed:
            self._scored = _relabelled(self._scored, changed)
        return self._run

    def _read_tasks(
        self, run: Run, queue: QueueName, some: list[Summary]
    ) -> dict[str, list[QueueTask]]:
        tasks_of = _reviews if queue == "review" else _unsettled
        traces = filter(None, map(run.read, some))
        return {trace.question.id: list(tasks_of(trace)) for trace in traces}

    def _pick(self, run: Run, wanted: Wanted) -> Batch:
        if self._scored is None:
            self._scored = GateScores.read(run)
        passed = {id for id, _ in wanted.passed}
        count = wanted.count and wanted.count + len(passed)
        queue = pick_batch(self._scored, count, wanted.risk, delta=0.1)
        traces = (run.trace(each.id) for each in queue.questions if each.id not in passed)
        progress = queue.model_copy(update={"questions": []})
        return Batch(
            tasks=[task for trace in traces for task in _blind_tasks(trace, queue.random)],
            progress=progress,
        )


def _relabelled(scored: GateScores, changed: list[Summary]) -> GateScores:
    """Take in new labels, which change no score."""
    old = scored.table
    new = {row.id: row for row in read_rows(old.run, changed, by_field=True)}
    rows = [replace(new[row.id], extras=row.extras) if row.id in new else row for row in old.rows]
    table = RunTable(old.run, rows, old.group_names)
    return replace(scored, table=table, losses=1 - table.right[:, np.newaxis])
