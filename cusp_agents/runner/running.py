"""`run`: a data set through a team, into a run folder."""

from pathlib import Path

from cusp_agents.datasets import Dataset
from cusp_agents.datasets.loading import Data, dataset_of
from cusp_agents.errors import InputError
from cusp_agents.graph import Team
from cusp_agents.graph.team import Builder, Overrides, TeamSource
from cusp_agents.runner.budgets import Budget
from cusp_agents.runner.jobs import RunJob, folder_of, refuse_below_one
from cusp_agents.runner.jobs import local_solver as local_solver
from cusp_agents.runner.observer import Observer
from cusp_agents.store import Run
from cusp_agents.support.sync import run_sync


def as_team(source: TeamSource, overrides: Overrides = None, graph: Builder | None = None) -> Team:
    """`source` if it is a team, and otherwise the team of that scenario."""
    if not isinstance(source, Team):
        return Team(source, overrides=overrides, graph=graph)
    if overrides or graph:
        raise InputError("a Team is made with its overrides and its graph: pass them to Team(...)")
    return source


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
    max_cost: float | None = None,
    max_seconds: float | None = None,
) -> Run:
    """`run`, for async code."""
    refuse_below_one(limit, workers)
    team, budget = as_team(scenario, overrides, graph), Budget(max_cost, max_seconds)
    dataset, folder = (
        dataset_of(data, team.scenario.data, limit),
        folder_of(team.scenario.name, out),
    )
    job = RunJob(team, dataset, folder, budget, retry_failed, ray, workers)
    return await job.finish(observer or Observer())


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
    max_cost: float | None = None,
    max_seconds: float | None = None,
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
        max_cost: Raise `BudgetSpent` before the run, with what it has spent already, costs more.
        max_seconds: Raise it in place of beginning a question later than this.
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
            max_cost=max_cost,
            max_seconds=max_seconds,
        )
    )
