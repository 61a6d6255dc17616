"""`cusp run` and `cusp replay`: the commands that make a run from a data set or another run."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.options import (
    AllowChanges,
    AsJson,
    FitFile,
    Long,
    Models,
    Overrides,
    RunPath,
    SchemaFile,
    chosen_source,
    parse_overrides,
    seconds_in,
    with_flags,
)
from cusp_agents.cli.output import note
from cusp_agents.cli.totals import check_totals, print_estimate, print_sum, print_totals, report
from cusp_agents.errors import BudgetSpent, InputError

if TYPE_CHECKING:
    from cusp_agents.runner.jobs import RunJob
    from cusp_agents.store import Run


def run_command(
    scenario: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="A shipped name or a file.")
    ] = None,
    data: Annotated[str | None, typer.Option(metavar="PATH", help="The questions.")] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the first N usable questions.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run's folder, by default runs/NAME.")
    ] = None,
    settings: Overrides = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Ask again for the calls that failed.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Print each round as it ends.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster to spread the work over.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many Ray workers.")
    ] = None,
    as_json: AsJson = False,
    model: Models = None,
    fit: FitFile = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="One run for each value, all over one cache."),
    ] = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Try a few questions, and say what all will take.")
    ] = False,
    trial: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many questions --estimate tries.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="MONEY", help="Stop before the run has cost more.")
    ] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="Begin no question after this long: 90m.")
    ] = None,
    batch: Annotated[
        bool, typer.Option("--batch", help="Use the providers' batch APIs: half price, and slow.")
    ] = False,
    allow_changes: AllowChanges = False,
    schema: SchemaFile = None,
    long: Long = False,
) -> None:
    """Run a data set. The same command again resumes the run."""
    from cusp_agents.datasets import load_dataset
    from cusp_agents.scenario import load_scenario
    from cusp_agents.scenario.sweeps import grid_of, parse_sweep

    if scenario is None and not model:
        raise InputError("name a scenario, such as demo, or give each model with --model")
    if trial and not estimate:
        raise InputError("--trial is the size of an estimate's trial: add --estimate")
    if batch and estimate:
        raise InputError("estimate without --batch: with it, the members cost half as much")
    seconds = seconds_in(max_time, "--max-time")
    settings = with_flags(settings, schema, allow_changes, long)
    source, overrides = chosen_source(scenario, model, settings, fit)
    if not (grid := grid_of(source, overrides) | dict(map(parse_sweep, sweep or ()))):
        # Bad input is refused before the seconds that importing LangGraph takes.
        chosen = load_scenario(source, overrides)
        dataset = load_dataset(chosen.data.at(data), limit)

    from cusp_agents.graph import Team
    from cusp_agents.runner.api import prepare_arms
    from cusp_agents.runner.budgets import Budget
    from cusp_agents.runner.jobs import RunJob, folder_of

    if grid:
        arms = prepare_arms(source, grid, overrides, data, limit, out)
    else:
        arms = [(Team(chosen), dataset, folder_of(chosen.name, out))]
    budget = Budget(max_cost, seconds)
    jobs = [RunJob(*arm, budget, retry_failed, ray, workers, batch=batch) for arm in arms]
    if estimate:
        _estimate(jobs, trial, as_json)
    elif grid:
        _sweep(jobs, watch, as_json)
    else:
        report(_finish(jobs[0], watch, as_json), as_json)


def _finish(job: "RunJob", watch: bool, as_json: bool) -> "Run":
    from cusp_agents.cli.progress import Display, Watching
    from cusp_agents.store.reader import holds_a_run, open_run
    from cusp_agents.support.sync import run_sync

    try:
        with Watching() if watch else Display() as display:
            return run_sync(job.finish(display))
    except BudgetSpent:
        if holds_a_run(job.folder):
            print_totals(open_run(job.folder), as_json)
        raise


def _sweep(jobs: "list[RunJob]", watch: bool, as_json: bool) -> None:
    for number, job in enumerate(jobs, 1):
        note(f"run {number} of {len(jobs)}: {job.folder.name}")
        stored = _finish(job, watch, as_json)
        check_totals(stored, print_totals(stored, as_json))
    note(f"next: cusp eval {shlex.quote(str(jobs[0].folder.parent))}/*")


def _estimate(jobs: "list[RunJob]", trial: int | None, as_json: bool) -> None:
    from cusp_agents.cli.progress import Display
    from cusp_agents.runner.estimates import estimate_job
    from cusp_agents.support.sync import run_sync

    found = []
    for job in jobs:
        with Display() as display:
            found.append(run_sync(estimate_job(job, trial, display)))
        print_estimate(found[-1], as_json)
    if len(found) > 1 and not as_json:
        print_sum(found)
    note("next: the same command without --estimate goes on from the trial")


def replay_command(
    run: RunPath,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The new run's folder.")],
    judge: Annotated[
        str | None, typer.Option(metavar="KIND", help="Another judge: exact, nli or llm.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A subagent to keep. Repeat for more.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Keep each subagent's first N samples.")
    ] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Cluster and pool a run again, into a new run, with no subagent call."""
    from cusp_agents.cli.progress import Display
    from cusp_agents.runner.replays import ORIGINAL_EVIDENCE, replay

    changes = ({"judge.kind": judge} if judge else {}) | parse_overrides(settings)
    with Display() as display:
        new = replay(
            run, out, models=model or (), samples=samples, overrides=changes, observer=display
        )
    if ORIGINAL_EVIDENCE in new.manifest.notes:
        note(f"note: {ORIGINAL_EVIDENCE}")
    report(new, as_json)
