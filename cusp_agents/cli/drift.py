"""`cusp drift`: whether a later run still looks like a gate's calibration."""

from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.calibrate import share_text
from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json


def command(
    gate: Annotated[Path, typer.Argument(metavar="GATE", help="A file of `cusp calibrate`.")],
    run: RunPath,
    alpha: Annotated[float, typer.Option(metavar="A", help="The rate of false alarms.")] = 0.05,
    as_json: AsJson = False,
) -> None:
    """Test whether a run's scores still look like a gate's calibration. It needs no labels."""
    from cusp_agents.calibration.monitor import drift

    found = drift(gate, run, alpha)
    for change in found.changes:
        note(f"note: {change}")
    if as_json:
        print_json(found.model_dump(mode="json"))
        return
    test = f"p = {found.p_value:.2g}, with false alarms in at most {100 * alpha:g}% of checks"
    if found.drifted:
        print(f"Drift in {found.signal} ({test}): the guarantee may not hold, so calibrate again.")
    else:
        print(f"No drift found in {found.signal} ({test}).")
    print(f"Accepted in the calibration: {share_text(found.accepted_then)}")
    print(f"Accepted in this run: {share_text(found.accepted_now)}")
    if found.outside:
        print(f"Without a score, or outside the calibrated health: {found.outside:,}")
