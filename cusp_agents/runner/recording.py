"""Working through questions into a run folder, several at a time."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from cusp_agents.backends.images import Image, prepare_image
from cusp_agents.datasets import Dataset, Item
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.errors import DataError, NothingUsable
from cusp_agents.graph import Team
from cusp_agents.records import Manifest, Trace
from cusp_agents.runner import resuming
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.resuming import file_digest
from cusp_agents.runner.solving import Solver, Work
from cusp_agents.runner.trial import Shape
from cusp_agents.runner.vitals import Vitals
from cusp_agents.store import Run, RunWriter, open_run
from cusp_agents.support.sync import gather

Choice = Callable[[Iterator[tuple[int, Item]]], Iterator[tuple[int, Item]]]


class Recorder:
    """One pass over a data set. Only the questions in flight are held in memory."""

    def __init__(self, team: Team, solver: Solver, observer: Observer, retry_failed: bool) -> None:
        self._vitals = Vitals(team.scenario.patience)
        self._team = team
        self._solver = solver
        self._observer = observer
        self._retry_failed = retry_failed

    async def record(self, dataset: Dataset, out: Path, choose: Choice = iter) -> Run:
        """Finish the questions of `dataset` that the run in `out` lacks, or those it `choose`s."""
        manifest = resuming.manifest_of(self._team, dataset.info)
        manifest = manifest.model_copy(update={"notes": list(dataset.notes)})
        # With no model to be had, a new run should leave no folder behind.
        is_new = not await asyncio.to_thread(out.exists)
        checked = await self._with_models(manifest, dataset) if is_new else None
        with RunWriter(out) as writer:
            finished: set[str] = set()
            notes: list[str] = []
            if (before := writer.existing) is not None:
                resuming.refuse_changes(before, manifest)
                finished = resuming.finished_ids(before, retry_failed=self._retry_failed)
                changes = resuming.edited_parts(before, manifest)
                if replaced := resuming.replaced_images(before, dataset, finished):
                    changes.append(
                        f"an image was replaced in {len(replaced):,} of its questions, "
                        f"first '{replaced[0]}'"
                    )
                notes = resuming.allowed(before, changes, self._team.scenario.allow_changes)
                finished.difference_update(replaced)
            pending = choose(p for p in enumerate(dataset) if p[1].question.id not in finished)
            total = dataset.info.total or 0
            done = sum(item.question.id in finished for item in dataset) if finished else 0
            if first := next(pending, None):
                manifest = checked or await self._with_models(manifest, dataset)
                writer.write_manifest(self._noted(manifest, before, notes))
            self._observer.started(total, done)
            if first:
                queue, stored = chain([first], pending), open_run(out)
                workers = range(max(1, min(self._solver.capacity, total - done)))
                try:
                    await gather(*(self._work(queue, writer, stored) for _ in workers))
                except NothingUsable:
                    _amend(stored, writer, unusable=self._vitals.unusable)
                    raise
                _amend(stored, writer, unusable={})
        return open_run(out)

    def _noted(self, now: Manifest, run: Run | None, notes: list[str]) -> Manifest:
        """The manifest to go on under, with a note of every change that the user has allowed."""
        team = self._team
        notes = notes + [f"{resuming.WENT_ON}, though {c}" for c in team.gate_changes(now.models)]
        if run is not None:
            notes += resuming.refuse_other_weights(run, now.models, team.scenario.allow_changes)
            now = _continued(run, now)
        for note in notes:
            self._observer.note(note)
        return now.model_copy(update={"notes": [*dict.fromkeys(now.notes + notes)]})

    async def _with_models(self, manifest: Manifest, dataset: Dataset) -> Manifest:
        shape = await asyncio.to_thread(Shape.of, dataset)
        models = await self._solver.check(images=shape.images)
        # A single question is its own trial.
        tried = [] if isinstance(dataset, OneQuestion) else await self._solver.rehearse(shape)
        for warning in dict.fromkeys([*(w for model in models for w in model.warnings), *tried]):
            self._observer.note(warning)
        return manifest.model_copy(update={"models": models})

    async def _work(self, queue: Iterator[tuple[int, Item]], writer: RunWriter, run: Run) -> None:
        for position, item in queue:
            trace = await self._trace(position, item, writer, run)
            writer.add_trace(trace)
            agents = [opinion.agent for round_ in trace.rounds for opinion in round_.opinions]
            _amend(run, writer, agents=list(dict.fromkeys(run.manifest.agents + agents)))
            self._observer.finished(trace)
            self._vitals.add(trace)

    async def _trace(self, position: int, item: Item, writer: RunWriter, run: Run) -> Trace:
        try:
            images = await asyncio.to_thread(self._images, item)
        except DataError as error:
            return Trace(question=item.question, position=position, error=str(error))
        for image in images:
            writer.add_image(image)
        question = item.question.model_copy(
            update={
                "images": [i.sha256 for i in images],
                "image_files": [*map(file_digest, item.images)],
            }
        )
        void = [table for table, ids in run.manifest.unusable.items() if question.id in ids]
        past = [event for event in run.events(question.id) if event.slot.table not in void]
        work = Work(question, images, position, past, self._retry_failed, tuple(void))
        return await self._solver.solve(work, writer.add_event)

    def _images(self, item: Item) -> tuple[Image, ...]:
        if item.error:
            raise DataError(item.error)
        side = self._team.scenario.data.max_image_side
        return tuple(prepare_image(source, side) for source in item.images)


def _amend(run: Run, writer: RunWriter, **changes: object) -> None:
    if any(getattr(run.manifest, key) != value for key, value in changes.items()):
        run.manifest = run.manifest.model_copy(update=changes)
        writer.write_manifest(run.manifest)


def _continued(run: Run, now: Manifest) -> Manifest:
    earlier = [note for note in run.manifest.notes if note.startswith(resuming.WENT_ON)]
    asked = {(model.backend, model.model) for model in now.models}
    down = [m for m in run.manifest.models if m.revision and (m.backend, m.model) not in asked]
    total = max(run.manifest.data.total or 0, now.data.total or 0)
    return now.model_copy(
        update={
            "created": run.manifest.created,
            "comparison_rules": run.manifest.comparison_rules,
            "agents": run.manifest.agents,
            "notes": now.notes + earlier,
            "models": now.models + down,
            "unusable": run.manifest.unusable,
            "data": now.data.model_copy(update={"total": total}),
        }
    )
