"""`sweep`: one run for each combination of some keys' values, all over one cache."""

from collections.abc import Mapping
from pathlib import Path

from cusp_agents.datasets import Dataset
from cusp_agents.datasets.loading import Data, dataset_of
from cusp_agents.errors import InputError, RunError
from cusp_agents.graph import Team
from cusp_agents.graph.team import Overrides, TeamSource
from cusp_agents.runner.budgets import Budget
from cusp_agents.runner.jobs import RunJob, check_counts, folder_of
from cusp_agents.runner.observer import Observer
from cusp_agents.scenario import DataSpec, load_scenario
from cusp_agents.scenario.sweeps import Grid, arms_of, grid_of
from cusp_agents.store import Run
from cusp_agents.store.reader import holds_a_run
from cusp_agents.support.sync import run_sync


def _team(source: TeamSource, overrides: Mapping[str, object]) -> Team:
    return (
        source.changed(overrides) if isinstance(source, Team) else Team(source, overrides=overrides)
    )


def prepare_arms(
    source: TeamSource,
    grid: Grid,
    overrides: Mapping[str, object],
    data: Data | Dataset | None,
    limit: int | None,
    out: str | Path | None,
) -> list[tuple[Team, Dataset, Path]]:
    """Return each run's team, questions and folder. All are checked before any run begins."""
    if not grid:
        raise InputError('a sweep needs a list of values for some key, as in {"samples": [5, 10]}')
    if data is not None and "data.path" in grid:
        raise InputError("the sweep is over data.path: leave out --data")
    arms = arms_of(grid, overrides)
    first = {key: value for key, value in next(iter(arms.values())).items() if key != "name"}
    base = load_scenario(source.scenario if isinstance(source, Team) else source, first)
    folder = folder_of(f"{overrides.get('name', base.name)}-sweep", out)
    if holds_a_run(folder):
        raise RunError(f"{folder} is a run, and a sweep is a folder of runs: choose another --out")
    cache = {} if base.cache else {"cache": str(folder / ".cache")}
    teams = {label: _team(source, changes | cache) for label, changes in arms.items()}
    specs: dict[str, DataSpec] = {repr(t.scenario.data): t.scenario.data for t in teams.values()}
    datasets = {name: dataset_of(data, spec, limit) for name, spec in specs.items()}
    return [(t, datasets[repr(t.scenario.data)], folder / label) for label, t in teams.items()]


def sweep(
    scenario: TeamSource,
    grid: Grid | None = None,
    *,
    data: Data | Dataset | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    overrides: Overrides = None,
    retry_failed: bool = False,
    max_cost: float | None = None,
    max_seconds: float | None = None,
    ray: str | None = None,
    workers: int | None = None,
    observer: Observer | None = None,
) -> dict[str, Run]:
    """Make one run for each combination of values, and return them by label.

    Args:
        grid: The values to try, by dotted key, beside the lists in the scenario's file.
        out: The folder of the runs; by default runs/NAME-sweep. Unless the scenario names a
            cache, they share one in there.
        max_cost: For all the runs together, as is `max_seconds`. The rest are as for `run`.
    """
    check_counts(limit, workers)
    given, budget = dict(overrides or {}), Budget(max_cost, max_seconds)
    source = scenario.scenario if isinstance(scenario, Team) else scenario
    arms = prepare_arms(
        scenario, {**grid_of(source, given), **(grid or {})}, given, data, limit, out
    )
    jobs = [RunJob(*arm, budget, retry_failed, ray, workers) for arm in arms]
    return {job.folder.name: run_sync(job.finish(observer or Observer())) for job in jobs}
