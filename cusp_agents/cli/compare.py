"""`cusp compare`: two runs on their shared questions."""

from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.findings import Format, FormatOption, Resamples, Seed, print_findings
from cusp_agents.cli.options import AsJson


def command(
    a: Annotated[Path, typer.Argument(metavar="RUN_A", help="The run to compare with.")],
    b: Annotated[Path, typer.Argument(metavar="RUN_B", help="The run that is judged.")],
    form: FormatOption = Format.table,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compare two runs with paired intervals, and list the questions that flipped."""
    from cusp_agents.evaluation import compare

    print_findings(compare(a, b, resamples=resamples, seed=seed), Format.json if as_json else form)
