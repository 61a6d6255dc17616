"""`cusp run`: a data set through a scenario."""

import shlex
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cusp_agents.cli.bills import print_bill, print_estimate, print_sum
from cusp_agents.cli.options import (
    AllowChanges,
    AsJson,
    FitFile,
    Models,
    Overrides,
    SchemaFile,
    chosen_source,
    with_schema,
)
from cusp_agents.cli.output import console, note, plain, print_json
from cusp_agents.cli.quantities import seconds_in
from cusp_agents.errors import BudgetSpent, CuspError, DataError, InputError

if TYPE_CHECKING:
    from cusp_agents.runner.jobs import RunJob
    from cusp_agents.store import Run


def command(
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
    allow_changes: AllowChanges = False,
    schema: SchemaFile = None,
) -> None:
    """Run a data set. The same command again resumes the run."""
    from cusp_agents.datasets import load_dataset
    from cusp_agents.scenario import load_scenario
    from cusp_agents.scenario.sweeps import grid_of, parse_sweep

    if scenario is None and not model:
        raise InputError("name a scenario, such as demo, or give each model with --model")
    if trial and not estimate:
        raise InputError("--trial is the size of an estimate's trial: add --estimate")
    seconds = seconds_in(max_time, "--max-time")
    settings = [*with_schema(settings, schema), *["allow_changes=true"] * allow_changes]
    source, overrides = chosen_source(scenario, model, settings, fit)
    if not (grid := grid_of(source, overrides) | dict(map(parse_sweep, sweep or ()))):
        # Bad input is refused before the seconds that importing LangGraph takes.
        chosen = load_scenario(source, overrides)
        dataset = load_dataset(chosen.data.at(data), limit)

    from cusp_agents.graph import Team
    from cusp_agents.runner.budgets import Budget
    from cusp_agents.runner.jobs import RunJob, folder_of
    from cusp_agents.runner.sweeping import prepared_arms

    if grid:
        arms = prepared_arms(source, grid, overrides, data, limit, out)
    else:
        arms = [(Team(chosen), dataset, folder_of(chosen.name, out))]
    budget = Budget(max_cost, seconds)
    jobs = [RunJob(*arm, budget, retry_failed, ray, workers) for arm in arms]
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
            _print_totals(open_run(job.folder), as_json)
        raise


def _sweep(jobs: "list[RunJob]", watch: bool, as_json: bool) -> None:
    for number, job in enumerate(jobs, 1):
        note(f"run {number} of {len(jobs)}: {job.folder.name}")
        _judge(stored := _finish(job, watch, as_json), _print_totals(stored, as_json))
    note(f"next: cusp eval {shlex.quote(str(jobs[0].folder.parent))}/*")


def _estimate(jobs: "list[RunJob]", trial: int | None, as_json: bool) -> None:
    from cusp_agents.cli.progress import Display
    from cusp_agents.runner.estimating import estimated
    from cusp_agents.support.sync import run_sync

    found = []
    for job in jobs:
        with Display() as display:
            found.append(run_sync(estimated(job, trial, display)))
        print_estimate(found[-1], as_json)
    if len(found) > 1 and not as_json:
        print_sum(found)
    note("next: the same command without --estimate goes on from the trial")


def _totals(run: "Run") -> dict[str, Any]:
    """Counts over the whole run, in one streaming pass."""
    from cusp_agents.viewer.wording import unanswered

    latest = {summary.id: summary.offset for summary in run.scan()}
    counts: Counter[str] = Counter()
    usage: dict[str, Counter[str]] = defaultdict(Counter)
    for summary in run.scan():
        if latest[summary.id] == summary.offset and (trace := run.read(summary)):
            counts.update(
                questions=1,
                labelled=int(summary.correct is not None),
                right=int(bool(summary.correct)),
                held_back=int(summary.action == "abstain"),
                failed=int(summary.error is not None),
                unstarted=int(summary.error is not None and not trace.usage),
                retryable=int(summary.retryable and bool(trace.usage)),
                unanswered=int(unanswered(trace) is not None),
                degraded=int(summary.degraded),
                unused_draws=summary.failed_draws,
            )
            for role, spent in trace.usage.items():
                usage[role].update(spent.model_dump(exclude_none=True))
    return {"run": str(run.path), **counts, "usage": usage}


def _print_totals(run: "Run", as_json: bool) -> dict[str, Any]:
    from cusp_agents.store.bills import bill_of
    from cusp_agents.viewer.wording import counted

    totals = _totals(run)
    bill = bill_of(run) if run.manifest.scenario.get("cache") and not run.manifest.replay else None
    questions = totals.get("questions", 0)
    if as_json:
        print_json(totals | (asdict(bill) if bill else {}))
    elif questions:
        parts = [f"{counted(questions, 'question')} in {run.path}"]
        parts += [f"{totals['right']:,} of {totals['labelled']:,} right"] * bool(totals["labelled"])
        parts += [f"{totals['held_back']:,} held back"] * bool(totals["held_back"])
        parts += [f"{totals['failed']:,} failed"] * bool(totals["failed"])
        parts += [f"{totals['degraded']:,} degraded"] * (totals["degraded"] > totals["failed"])
        costs = [spent["cost"] for spent in totals["usage"].values() if "cost" in spent]
        tokens = sum(totals["usage"].values(), Counter[str]())
        if (cached := tokens["cached_tokens"]) and not bill:
            parts.append(f"{cached:,} of {tokens['input_tokens']:,} input tokens cached")
        if costs and not bill:
            parts.append(f"cost {sum(costs):,.4f}")
        console().print(plain(", ".join(parts)), soft_wrap=True)
        if bill:
            print_bill(bill)
    return totals


def _judge(run: "Run", totals: dict[str, Any]) -> None:
    """Fail if the run holds nothing but failures."""
    from cusp_agents.viewer.wording import counted, unanswered

    questions = totals.get("questions", 0)
    if totals.get("retryable"):
        note(f"note: {counted(totals['retryable'], 'question')} had failed calls: --retry-failed")
    if questions and totals["failed"] == questions:
        kind = DataError if totals["unstarted"] == questions else CuspError
        raise kind(f"no question was finished: {next(run.scan()).error}")
    if questions and totals["unanswered"] == questions:
        raise CuspError(f"no question got a usable answer: {unanswered(next(iter(run)))}")


def report(run: "Run", as_json: bool) -> None:
    """Print what a run holds, and fail if that is nothing but failures."""
    _judge(run, _print_totals(run, as_json))
    place = shlex.quote(str(run.path))
    note(f"next: cusp view {place}, cusp show {place} or cusp eval {place}")
