"""Working through a data set into a run, several questions at a time."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Self

from cusp_agents.backends.batches import Batches
from cusp_agents.backends.images import Image
from cusp_agents.backends.pages import prepare_images
from cusp_agents.datasets import Dataset, Item
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.errors import DataError, InputError, NothingUsable, Queued
from cusp_agents.graph import Team
from cusp_agents.graph.ledger import manifest_of
from cusp_agents.records import Call, Event, ModelInfo, Trace
from cusp_agents.runner.batching import check_batchable, open_batches
from cusp_agents.runner.budgets import Budget, BudgetKeeper
from cusp_agents.runner.observer import FailFast, Observer
from cusp_agents.runner.preflight import Shape
from cusp_agents.runner.solving import LocalSolver, Solve, Solver, Work
from cusp_agents.scenario.prices import unpriced_models
from cusp_agents.store import Run, open_run
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.reader import holds_a_run
from cusp_agents.store.recorder import Recorder
from cusp_agents.support.sync import gather

Queue = Iterator[tuple[int, Item]]  # questions, each with its position in the data set


def folder_of(name: str, out: str | Path | None) -> Path:
    """Return `out`, or else the usual folder of a run with this name."""
    return Path(out) if out else Path("runs", re.sub(r"[^\w-]+", "-", name))


def check_counts(limit: int | None, workers: int | None) -> None:
    """Refuse a number of questions or of workers that is below one."""
    if any(count is not None and count < 1 for count in (limit, workers)):
        raise InputError("limit and workers must be at least 1")


def with_run_defaults(team: Team, folder: Path, observer: Observer) -> Team:
    """Return `team` with the defaults that held when the run in `folder` was made."""
    if not holds_a_run(folder) or not (manifest := open_run(folder).manifest).asked_team:
        return team
    overrides = RunIdentity.of_run(manifest).kept_defaults(team.scenario)
    if overrides:
        kept = ", ".join(f"{key} = {value}" for key, value in overrides.items())
        observer.note(f"{folder} goes on as it began, with {kept}")
    return team.changed(overrides)


@dataclass(frozen=True)
class RunJob:
    """A run to be worked on: what `run`, `ask`, `estimate` and `sweep` have in common.

    Attributes:
        outages: Leave out a subagent whose provider is down, in place of stopping the work.
        batch: Ask the members through their providers' batch APIs.
    """

    team: Team
    dataset: Dataset
    folder: Path
    budget: Budget = field(default_factory=Budget)
    retry_failed: bool = False
    ray: str | None = None
    workers: int | None = None
    outages: bool = False
    batch: bool = False

    def __post_init__(self) -> None:
        if self.batch:
            check_batchable(self.team)
        if self.batch and (self.ray or self.budget.cost is not None):
            raise InputError(
                "a batch is paid for whole, and from here: it takes no --max-cost or --ray"
            )
        if self.budget.cost is not None and not self.team.prices:
            raise InputError(
                "a limit on cost needs prices: give the models an input_price and an output_price"
            )
        self.budget.cover(self.folder, self.team.scenario)

    @property
    def unpriced(self) -> list[str]:
        """The models that may be charged for, and have no price."""
        return unpriced_models(self.team.scenario.model_specs())

    def _notes(self) -> Iterator[str]:
        yield from self.dataset.notes
        for reason, count in self.dataset.info.skipped.items():
            yield f"Questions left out for '{reason}': {count:,}"
        if self.budget.cost is not None and self.unpriced:
            yield f"The limit on cost leaves out what has no price: {', '.join(self.unpriced)}"

    @asynccontextmanager
    async def start(self, observer: Observer) -> AsyncIterator[tuple[Self, Solver]]:
        """Give the job under its run's defaults, and its solver, which is released afterwards."""
        for note in self._notes():
            observer.note(note)
        team = with_run_defaults(self.team, self.folder, observer)
        solver: Solver
        if self.ray is None:
            solver = LocalSolver(team, observer, outages=self.outages)
        else:
            from cusp_agents.runner.cluster import RaySolver

            solver = RaySolver(team, self.ray, self.workers)
        try:
            yield replace(self, team=team), solver
        finally:
            await solver.aclose()

    async def finish(self, observer: Observer) -> Run:
        """Work on every question that the run lacks."""
        async with self.start(observer) as (job, solver):
            return await DatasetPass(job, solver, observer).record()


class DatasetPass:
    """One pass over a job's data set. Only the questions in flight are held in memory.

    Args:
        solve: Stands in for the solver's own method, to watch it.
    """

    def __init__(
        self, job: RunJob, solver: Solver, observer: Observer, solve: Solve | None = None
    ) -> None:
        scenario, dataset = job.team.scenario, job.dataset
        self._job = job
        self._solver = solver
        self._observer = observer
        self._note = cache(observer.note)  # a check and a draw may bring the same one
        self._batches: Batches | None = None
        self._waiting: dict[int, list[Event]] = {}  # by position, what each has so far
        self._fail_fast = FailFast(scenario.patience)
        self._keeper = BudgetKeeper(solve or solver.solve, job.budget, job.folder, job.team.prices)
        manifest = manifest_of(job.team, dataset.info)
        self._recorder = Recorder(
            job.folder,
            manifest.model_copy(update={"notes": list(dataset.notes)}),
            allow_changes=scenario.allow_changes,
            note=self._note,
        )

    async def record(self, choose: Callable[[Queue], Queue] | None = None) -> Run:
        """Finish the questions that the run lacks, or those of them that `choose` yields."""
        job = self._job
        # With no model to be had, a new run should leave no folder behind.
        is_new = not await asyncio.to_thread(job.folder.exists)
        models = await self._check_models() if is_new else None
        with self._recorder as recorder:
            finished = set() if recorder.earlier is None else self._finished(recorder.earlier)
            pending: Queue = (p for p in enumerate(job.dataset) if p[1].question.id not in finished)
            pending = choose(pending) if choose else pending
            total = job.dataset.info.total or 0
            done = sum(item.question.id in finished for item in job.dataset) if finished else 0
            first = next(pending, None)
            if first is not None:
                self._begin(await self._check_models() if models is None else models)
            self._observer.started(total, done)
            if first is not None:
                has_batches = job.batch or Batches.folder_in(job.folder).exists()
                work = self._work_in_passes if has_batches else self._work_through
                await work(chain([first], pending), total - done)
                if choose is None and total >= (recorder.manifest.data.total or 0):
                    recorder.finish()
                    if self._batches:
                        self._batches.discard()
        return open_run(job.folder)

    def _finished(self, run: Run) -> set[str]:
        """Find the questions that need no more work."""
        image_files: dict[str, list[str]] = {}
        for summary in run.scan():
            trace = run.read(summary)
            # One that never started, for want of its image, is tried again: it may be there now.
            started = trace is not None and (trace.usage or not trace.error)
            if trace and started and not (self._job.retry_failed and summary.retryable):
                image_files[summary.id] = trace.question.image_files
            else:
                image_files.pop(summary.id, None)
        finished = set(image_files).difference(*run.manifest.unusable.values())
        replaced = [
            item.question.id
            for item in self._job.dataset
            if item.question.id in finished and _is_replaced(item, image_files[item.question.id])
        ]
        if replaced:
            change = f"an image was replaced in {len(replaced):,} of its questions"
            self._recorder.permit([f"{change}, first '{replaced[0]}'"])
        return finished.difference(replaced)

    async def _check_models(self) -> list[ModelInfo]:
        self._keeper.check_room()  # before a trial request is paid for
        dataset = self._job.dataset
        shape = await asyncio.to_thread(Shape.of, dataset)
        models = await self._solver.check(images=shape.images)
        warnings = [warning for model in models for warning in model.warnings]
        if not isinstance(dataset, OneQuestion):  # which is its own trial
            warnings += await self._solver.preflight(shape)
        for warning in warnings:
            self._note(warning)
        return models

    def _begin(self, models: list[ModelInfo]) -> None:
        if (gate := self._job.team.gate) and (reason := gate.why_void()):
            self._note(f"the gate accepts nothing, since {reason}")
        for change in self._job.team.gate_changes(models):
            self._recorder.note_change(f"The run went on, though {change}")
        self._recorder.set_models(models)
        self._recorder.save()

    async def _work_in_passes(self, queue: Queue, count: int) -> None:
        """Take every question as far as the batches that have ended allow, until none waits."""
        job = self._job
        async with open_batches(job.team, job.folder, self._observer, queues=job.batch) as batches:
            self._batches = batches
            while count:
                await batches.collect(self._await_batches)
                await self._work_through(queue, count)
                await batches.submit()
                queue, count = self._at(set(self._waiting)), len(self._waiting)

    def _at(self, positions: set[int]) -> Queue:
        return (pair for pair in enumerate(self._job.dataset) if pair[0] in positions)

    def _await_batches(self, left: int) -> None:
        self._note(
            f"Waiting for batches ({left} left), which may take a day. "
            "You can stop here: the same command goes on"
        )
        self._keeper.check_room()

    async def _work_through(self, queue: Queue, count: int) -> None:
        workers = max(1, min(self._solver.capacity, count))
        try:
            await gather(*(self._work(queue) for _ in range(workers)))
        except NothingUsable:
            self._recorder.update(unusable=dict(self._fail_fast.unusable))
            raise
        else:
            self._recorder.update(unusable={})
        finally:
            self._recorder.save()

    async def _work(self, queue: Queue) -> None:
        for position, item in queue:
            try:
                trace = await self._solve(position, item)
            except Queued:
                if self._batches:
                    await self._batches.submit(only_full=True)
                continue
            self._recorder.add_trace(trace)
            self._observer.finished(trace)
            self._fail_fast.add(trace)

    async def _solve(self, position: int, item: Item) -> Trace:
        recorder = self._recorder
        try:
            images = await asyncio.to_thread(self._prepare_images, item)
        except DataError as error:
            self._waiting.pop(position, None)
            return Trace(question=item.question, position=position, error=str(error))
        recorder.add_images(images)
        question = item.question.model_copy(
            update={
                "images": [image.sha256 for image in images],
                "image_files": [_file_digest(source) for source in item.images],
            }
        )
        void = tuple(role for role, ids in recorder.manifest.unusable.items() if question.id in ids)
        past = [
            each for each in recorder.past_events(question.id) if each.slot.role_key not in void
        ]
        work = Work(question, images, position, past, self._job.retry_failed, void)
        if self._batches:
            return await self._solve_in_pass(work)
        return await self._keeper.solve(work, recorder.add_event)

    async def _solve_in_pass(self, work: Work) -> Trace:
        """Go on from a question's last pass. What failed is tried again once, not in each."""
        if work.position in self._waiting:
            work = replace(work, past=self._waiting.pop(work.position), retry_failed=False)
        known = list(map(_without_failures, work.past) if work.retry_failed else work.past)

        def kept(event: Event) -> None:
            self._recorder.add_event(event)
            known.append(event)

        try:
            return await self._keeper.solve(work, kept)
        except Queued:
            self._waiting[work.position] = known
            raise

    def _prepare_images(self, item: Item) -> tuple[Image, ...]:
        if item.error:
            raise DataError(item.error)
        data, question = self._job.team.scenario.data, item.question
        wording = "\n".join([question.text, question.hint, *question.choices])
        return prepare_images(item.images, data.max_image_side, data.pages, wording)


def _without_failures(event: Event) -> Event:
    if not isinstance(event, Call):
        return event
    draws = {number: draw for number, draw in event.draws.items() if draw.status != "failed"}
    return event.model_copy(update={"draws": draws})


def _is_replaced(item: Item, digests: list[str]) -> bool:
    """Say whether one of the item's image files holds other bytes than `digests` stand for."""
    pairs = zip(digests, map(_file_digest, item.images), strict=False)
    return any(before and now and before != now for before, now in pairs)


def _file_digest(source: object) -> str:
    """Hash an image file. The hash is empty if the file is gone, or the data holds the image."""
    if not isinstance(source, str | Path):
        return ""
    try:
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return ""
