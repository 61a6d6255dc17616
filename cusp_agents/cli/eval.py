"""`cusp eval`: a run's tables and plots, or one table of several runs."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.findings import Format, FormatOption, Resamples, Seed, print_findings, stages
from cusp_agents.cli.options import AsJson
from cusp_agents.cli.output import note
from cusp_agents.errors import InputError, StorageError


def command(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="A run's folder, or several to set side by side."),
    ],
    ablation: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The same questions, with the other hand_back."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For the files; for one run, by default RUN/report."),
    ] = None,
    plots: Annotated[bool, typer.Option("--plots/--no-plots", help="Draw the plots.")] = True,
    form: FormatOption = Format.table,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Add the figures by a field's values. Repeatable."),
    ] = None,
    risk: Annotated[
        float, typer.Option(metavar="A", help="The share of errors at which coverage is given.")
    ] = 0.1,
) -> None:
    """Print a run's tables, and write them as JSON, CSV, Markdown and LaTeX, with plots.

    Several runs give one table, with each run's paired gains over the first.
    """
    from cusp_agents.evaluation import evaluate, save, tabulate

    first, *others = runs
    if others and ablation:
        raise InputError("--ablation goes with one run: name only that one")
    with stages() as progress:
        measure = partial(tabulate, runs) if others else partial(evaluate, first, ablation=ablation)
        findings = measure(
            resamples=resamples, seed=seed, by=by or (), risk=risk, progress=progress
        )
    print_findings(findings, Format.json if as_json else form)
    if others and not out:
        note("note: --out FOLDER also writes this table, and a plot of accuracy against cost")
        return
    try:
        paths = save(findings, out or first / "report", plots=plots)
    except StorageError:
        if out:
            raise
        note(f"note: {first} cannot be written, so there are no files: name a folder with --out")
    else:
        note(f"wrote {', '.join(path.name for path in paths)} in {paths[0].parent}")
