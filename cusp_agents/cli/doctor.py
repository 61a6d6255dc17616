"""`cusp doctor`: what is missing, and the command that mends it."""

from typing import Annotated

import typer

from cusp_agents.cli.options import AsJson, Models, Overrides, chosen_scenario
from cusp_agents.cli.output import console, plain, print_json
from cusp_agents.errors import CuspError


def command(
    scenario: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="A shipped name or a file.")
    ] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
    model: Models = None,
) -> None:
    """Check a scenario's settings, servers, models and data."""
    from cusp_agents.runner import doctor

    checks = doctor(chosen_scenario(scenario, model, settings))
    out, width = console(), max(len(check.part) for check in checks)
    for check in checks:
        if as_json:
            print_json(check.model_dump(mode="json"))
            continue
        status = plain(f"{check.status:9}", "green" if check.status == "ok" else "red")
        out.print(status, plain(f"{check.part:{width}}  {check.detail}"), soft_wrap=True)
        for warning in check.warnings:
            out.print(plain(f"{'note':9} {'':{width}}  {warning}", "yellow"), soft_wrap=True)
    if failed := sum(check.status != "ok" for check in checks):
        raise CuspError(f"{failed} of {len(checks)} checks failed; each says what mends it")
