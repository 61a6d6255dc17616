"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the scenario."),
]


def parse_overrides(settings: list[str] | None) -> dict[str, object]:
    """The `--set` arguments, by dotted key."""
    from cusp_agents.scenario.loading import parse_override

    return dict(parse_override(setting) for setting in settings or ())
