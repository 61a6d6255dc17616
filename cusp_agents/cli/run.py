"""`cusp run`: a data set through a scenario."""

import shlex
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cusp_agents.cli.options import AsJson, Models, Overrides, chosen_scenario
from cusp_agents.cli.output import console, note, plain, print_json
from cusp_agents.errors import CuspError, DataError, InputError

if TYPE_CHECKING:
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
) -> None:
    """Run a data set. The same command again resumes the run."""
    from cusp_agents.datasets import load_dataset

    if scenario is None and not model:
        raise InputError("name a scenario, such as demo, or give each model with --model")
    # Bad input is refused before the seconds that importing LangGraph takes.
    chosen = chosen_scenario(scenario, model, settings)
    dataset = load_dataset(chosen.data.at(data), limit)

    from cusp_agents.cli.progress import Display, Watching
    from cusp_agents.runner import run

    with Watching() if watch else Display() as display:
        stored = run(
            chosen,
            data=dataset,
            out=out,
            retry_failed=retry_failed,
            ray=ray,
            workers=workers,
            observer=display,
        )
    report(stored, as_json)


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
                failed=int(summary.error is not None),
                unstarted=int(summary.error is not None and not trace.usage),
                retryable=int(summary.retryable and bool(trace.usage)),
                unanswered=int(unanswered(trace) is not None),
                unused_draws=summary.failed_draws,
            )
            for role, spent in trace.usage.items():
                usage[role].update(spent.model_dump(exclude_none=True))
    return {"run": str(run.path), **counts, "usage": usage}


def report(run: "Run", as_json: bool) -> None:
    """Print what a run holds, and fail if that is nothing but failures."""
    from cusp_agents.viewer.wording import counted, unanswered

    totals = _totals(run)
    questions = totals.get("questions", 0)
    if as_json:
        print_json(totals)
    elif questions:
        parts = [f"{counted(questions, 'question')} in {run.path}"]
        parts += [f"{totals['right']:,} of {totals['labelled']:,} right"] * bool(totals["labelled"])
        parts += [f"{totals['failed']:,} failed"] * bool(totals["failed"])
        if costs := [spent["cost"] for spent in totals["usage"].values() if "cost" in spent]:
            parts.append(f"cost {sum(costs):,.4f}")
        console().print(plain(", ".join(parts)), soft_wrap=True)
    if totals.get("retryable"):
        note(f"note: {counted(totals['retryable'], 'question')} had failed calls: --retry-failed")
    if questions and totals["failed"] == questions:
        kind = DataError if totals["unstarted"] == questions else CuspError
        raise kind(f"no question was finished: {next(run.scan()).error}")
    if questions and totals["unanswered"] == questions:
        raise CuspError(f"no question got a usable answer: {unanswered(next(iter(run)))}")
    place = shlex.quote(str(run.path))
    note(f"next: cusp view {place}, cusp show {place} or cusp eval {place}")
