"""A run that is about to be worked on: its team, questions and folder, and where and how far."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cusp_agents.datasets import Dataset
from cusp_agents.errors import InputError
from cusp_agents.graph import Team
from cusp_agents.runner.budgets import Budget, BudgetedSolver
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.recording import Recorder
from cusp_agents.runner.resuming import as_it_began
from cusp_agents.runner.solving import LocalSolver, Solver
from cusp_agents.store import Run


def folder_of(name: str, out: str | Path | None) -> Path:
    """`out`, or else the usual folder of a run with this name."""
    return Path(out) if out else Path("runs", re.sub(r"[^\w-]+", "-", name))


def refuse_below_one(limit: int | None, workers: int | None) -> None:
    """Check the counts that a caller gave."""
    if (limit is not None and limit < 1) or (workers is not None and workers < 1):
        raise InputError("limit and workers must be at least 1")


def local_solver(team: Team, observer: Observer, *, outages: bool = False) -> LocalSolver:
    """The solver for this process. Partial traces are made only if `observer` looks at them."""
    watching = type(observer).advanced is not Observer.advanced
    return LocalSolver(team, observer.advanced if watching else None, outages=outages)


@dataclass(frozen=True)
class RunJob:
    """What `run`, `estimate` and `sweep` have in common."""

    team: Team
    dataset: Dataset
    folder: Path
    budget: Budget = field(default_factory=Budget)
    retry_failed: bool = False
    ray: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.budget.cost is not None and not self.team.prices:
            raise InputError(
                "a limit on cost needs prices: give the models an input_price and an output_price"
            )
        self.budget.cover(self.folder, self.team.scenario)

    def _notes(self) -> list[str]:
        skipped = self.dataset.info.skipped.items()
        notes = [*self.dataset.notes, *(f"Questions left out for '{r}': {n:,}" for r, n in skipped)]
        models = {spec.model for spec in self.team.scenario.model_specs().values()}
        if self.budget.cost is not None and (free := sorted(models - set(self.team.prices))):
            notes.append(f"The limit on cost leaves out what has no price: {', '.join(free)}")
        return notes

    @asynccontextmanager
    async def started(self, observer: Observer) -> AsyncIterator[tuple[Team, Solver]]:
        """The team as the run began, and its solver, which is released afterwards."""
        for note in self._notes():
            observer.note(note)
        team = as_it_began(self.team, self.folder, observer)
        solver: Solver
        if self.ray is None:
            solver = local_solver(team, observer)
        else:
            from cusp_agents.runner.cluster import RaySolver

            solver = RaySolver(team, self.ray, self.workers)
        try:
            if self.budget.cost or self.budget.seconds:
                solver = BudgetedSolver(solver, self.budget, self.folder, team.prices)
            yield team, solver
        finally:
            await solver.aclose()

    async def finish(self, observer: Observer) -> Run:
        """Work on every question that the run lacks."""
        async with self.started(observer) as (team, solver):
            recorder = Recorder(team, solver, observer, self.retry_failed)
            return await recorder.record(self.dataset, self.folder)
