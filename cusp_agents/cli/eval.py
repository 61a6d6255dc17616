"""`cusp eval`: a run's tables and plots."""

from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.findings import Format, FormatOption, Resamples, Seed, print_findings
from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note
from cusp_agents.errors import StorageError


def command(
    run: RunPath,
    ablation: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The same questions, with the other hand_back."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For the files, by default RUN/report.")
    ] = None,
    plots: Annotated[bool, typer.Option("--plots/--no-plots", help="Draw the plots.")] = True,
    form: FormatOption = Format.table,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Print a run's tables, and write them as JSON, CSV, Markdown and LaTeX, with plots."""
    from cusp_agents.evaluation import evaluate, save

    report = evaluate(run, ablation=ablation, resamples=resamples, seed=seed)
    print_findings(report, Format.json if as_json else form)
    try:
        paths = save(report, out or run / "report", plots=plots)
    except StorageError:
        if out:
            raise
        note(f"note: {run} cannot be written, so there are no files: name a folder with --out")
    else:
        note(f"wrote {', '.join(path.name for path in paths)} in {paths[0].parent}")
