"""`run`: a data set through a team, into a run folder."""

import re
from pathlib import Path

from cusp_agents.datasets import Dataset
from cusp_agents.datasets.loading import Data, dataset_of
from cusp_agents.errors import InputError
from cusp_agents.graph import Team
from cusp_agents.graph.team import Builder, Overrides, TeamSource
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.recording import Recorder
from cusp_agents.runner.resuming import as_it_began
from cusp_agents.runner.solving import LocalSolver, Solver
from cusp_agents.store import Run
from cusp_agents.support.sync import run_sync


def as_team(source: TeamSource, overrides: Overrides = None, graph: Builder | None = None) -> Team:
    """`source` if it is a team, and otherwise the team of that scenario."""
    if not isinstance(source, Team):
        return Team(source, overrides=overrides, graph=graph)
    if overrides or graph:
        raise InputError("a Team is made with its overrides and its graph: pass them to Team(...)")
    return source


def local_solver(team: Team, observer: Observer) -> LocalSolver:
    """The solver for this process. Partial traces are made only if `observer` looks at them."""
    watching = type(observer).advanced is not Observer.advanced
    return LocalSolver(team, observer.advanced if watching else None)


async def arun(
    scenario: TeamSource,
    *,
    data: Data | Dataset | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    overrides: Overrides = None,
    retry_failed: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    observer: Observer | None = None,
    graph: Builder | None = None,
) -> Run:
    """`run`, for async code."""
    if (limit is not None and limit < 1) or (workers is not None and workers < 1):
        raise InputError("limit and workers must be at least 1")
    team, observer = as_team(scenario, overrides, graph), observer or Observer()
    dataset = dataset_of(data, team.scenario.data, limit)
    for note in dataset.notes:
        observer.note(note)
    for reason, count in dataset.info.skipped.items():
        observer.note(f"Questions left out for '{reason}': {count:,}")
    folder = Path(out) if out else Path("runs", re.sub(r"[^\w-]+", "-", team.scenario.name))
    team = as_it_began(team, folder, observer)
    solver: Solver
    if ray is None:
        solver = local_solver(team, observer)
    else:
        from cusp_agents.runner.cluster import RaySolver

        solver = RaySolver(team, ray, workers)
    try:
        return await Recorder(team, solver, observer, retry_failed).record(dataset, folder)
    finally:
        await solver.aclose()


def run(
    scenario: TeamSource,
    *,
    data: Data | Dataset | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    overrides: Overrides = None,
    retry_failed: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    observer: Observer | None = None,
    graph: Builder | None = None,
) -> Run:
    """Run a data set, and return the stored run. The same call again resumes it.

    Args:
        scenario: A shipped scenario's name, a TOML file, a `Scenario` or a `Team`.
        data: In place of the scenario's `data.path`: a path, a list of dicts, a data frame,
            a Hugging Face data set, or what `load_dataset` gave.
        limit: Only the first so many questions. Raising it later extends the run.
        out: The run's folder; by default runs/ and the scenario's name.
        overrides: Settings to change, by dotted key.
        retry_failed: Ask again for the calls that failed.
        ray: A Ray cluster's address, or "local", to spread the questions over.
        workers: How many Ray workers; by default one for each GPU, or else for each machine.
        observer: Told of the progress.
        graph: A function from the team to a compiled graph, in place of the built one.
    """
    return run_sync(
        arun(
            scenario,
            data=data,
            limit=limit,
            out=out,
            overrides=overrides,
            retry_failed=retry_failed,
            ray=ray,
            workers=workers,
            observer=observer,
            graph=graph,
        )
    )
