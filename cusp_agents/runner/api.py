"""`run`, `ask`, `sweep` and `doctor`, with their async forms."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cusp_agents.backends.findings import collect_findings
from cusp_agents.backends.images import ImageSource
from cusp_agents.backends.pages import prepare_images
from cusp_agents.datasets import Dataset, Item
from cusp_agents.datasets.base import OneQuestion
from cusp_agents.datasets.loading import Data, dataset_of
from cusp_agents.errors import InputError, RunError
from cusp_agents.graph import Team
from cusp_agents.graph.intake import check_question
from cusp_agents.graph.team import Builder, Overrides, TeamSource
from cusp_agents.records import DataInfo, Trace
from cusp_agents.runner.budgets import Budget
from cusp_agents.runner.jobs import RunJob, check_counts, folder_of
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.preflight import Check, check_team
from cusp_agents.runner.solving import LocalSolver, Work
from cusp_agents.scenario import DataSpec, load_scenario
from cusp_agents.scenario.schemas import Schema
from cusp_agents.scenario.sweeps import Grid, arms_of, grid_of
from cusp_agents.store import Run
from cusp_agents.store.reader import holds_a_run
from cusp_agents.support.sync import run_sync

Images = ImageSource | list[ImageSource] | None


def as_team(source: TeamSource, overrides: Overrides = None, graph: Builder | None = None) -> Team:
    """Return `source` if it is a team, and otherwise the team of that scenario."""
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
    batch: bool = False,
) -> Run:
    """Do what `run` does, in async code."""
    check_counts(limit, workers)
    team, budget = as_team(scenario, overrides, graph), Budget(max_cost, max_seconds)
    dataset = dataset_of(data, team.scenario.data, limit)
    folder = folder_of(team.scenario.name, out)
    job = RunJob(team, dataset, folder, budget, retry_failed, ray, workers, batch=batch)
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
    batch: bool = False,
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
        batch: Ask a static team through the batch APIs, which charge half and may take days.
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
            batch=batch,
        )
    )


def _as_list(image: Images) -> list[ImageSource]:
    if image is None:
        return []
    return image if isinstance(image, list) else [image]


async def aask(
    question: str,
    image: Images = None,
    *,
    choices: Sequence[str] = (),
    hint: str = "",
    scenario: TeamSource = "selective",
    overrides: Overrides = None,
    out: str | Path | None = None,
    observer: Observer | None = None,
    graph: Builder | None = None,
    schema: Schema | None = None,
    long: bool = False,
) -> Trace:
    """Do what `ask` does, in async code."""
    team, observer = as_team(scenario, overrides, graph), observer or Observer()
    team = team if schema is None else team.changed({"output_schema": schema})
    asking = Asking(question, image, choices, hint)
    return await answer_one(team.checking() if long else team, asking, out, observer)


class Asking(NamedTuple):
    """One question as a user gives it, and any reply to it that is to be checked."""

    question: str
    image: Images = None
    choices: Sequence[str] = ()
    hint: str = ""
    reply: str = ""


async def answer_one(
    team: Team, asking: Asking, out: str | Path | None, observer: Observer
) -> Trace:
    """Check one question, and take it through the team's graph."""
    question, image, choices, hint, reply = asking
    sources = _as_list(image)
    check_question(question, choices, hint, [""] * len(sources), "", reply)  # before any decoding
    side, pages = team.scenario.data.max_image_side, team.scenario.data.pages
    images = prepare_images(sources, side, pages, "\n".join([question, hint, *choices]))
    asked = check_question(question, choices, hint, [each.sha256 for each in images], "", reply)
    if out is not None:
        item = Item(asked, tuple(each.data for each in images))  # a stream reads only once
        data = OneQuestion(item, DataInfo(fingerprint=asked.id, total=1))
        job = RunJob(team, data, Path(out), retry_failed=True, outages=True)
        return (await job.finish(observer)).trace(asked.id)
    solver = LocalSolver(team, observer, outages=True)
    try:
        models = await solver.check(images=bool(images))
        warnings = [warning for model in models for warning in model.warnings]
        for warning in warnings + team.gate_changes(models):
            observer.note(warning)
        observer.started(1, 0)
        with collect_findings() as found:
            trace = await solver.solve(Work(asked, images), None)
        for note in sorted(found.notes.difference(warnings)):
            observer.note(note)
        observer.finished(trace)
        return trace
    finally:
        await solver.aclose()


def ask(
    question: str,
    image: Images = None,
    *,
    choices: Sequence[str] = (),
    hint: str = "",
    scenario: TeamSource = "selective",
    overrides: Overrides = None,
    out: str | Path | None = None,
    observer: Observer | None = None,
    graph: Builder | None = None,
    schema: Schema | None = None,
    long: bool = False,
) -> Trace:
    """Put one question to a team. If a subagent's provider is down, the trace's health says so.

    Args:
        image: A path, a data URI, bytes, a binary file or a Pillow image, or a list of them.
        choices: The options, for a multiple-choice question.
        scenario: A shipped scenario's name, a TOML file, a `Scenario` or a `Team`.
        overrides: Settings to change, by dotted key.
        out: A folder in which to keep the question as a run. Without one, nothing is stored.
        observer: Told of the progress.
        graph: A function from the team to a compiled graph, in place of the built one.
        schema: A pydantic model or a JSON schema, for a structured answer.
        long: Have one member write a full reply, and the team check its claims. Otherwise the
            members are asked for a number or a few words.
    """
    return run_sync(
        aask(
            question,
            image,
            choices=choices,
            hint=hint,
            scenario=scenario,
            overrides=overrides,
            out=out,
            observer=observer,
            graph=graph,
            schema=schema,
            long=long,
        )
    )


def _arm_team(source: TeamSource, overrides: Mapping[str, object]) -> Team:
    if isinstance(source, Team):
        return source.changed(overrides)
    return Team(source, overrides=overrides)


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
    teams = {label: _arm_team(source, changes | cache) for label, changes in arms.items()}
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
    whole_grid = {**grid_of(source, given), **(grid or {})}
    arms = prepare_arms(scenario, whole_grid, given, data, limit, out)
    jobs = [RunJob(*arm, budget, retry_failed, ray, workers) for arm in arms]
    return {job.folder.name: run_sync(job.finish(observer or Observer())) for job in jobs}


async def adoctor(scenario: TeamSource = "demo", *, overrides: Overrides = None) -> list[Check]:
    """Do what `doctor` does, in async code."""
    return await check_team(as_team(scenario, overrides))


def doctor(scenario: TeamSource = "demo", *, overrides: Overrides = None) -> list[Check]:
    """Check a scenario's data, and try each model on one request. Embedded ones are loaded."""
    return run_sync(adoctor(scenario, overrides=overrides))
