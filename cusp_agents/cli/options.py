"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.errors import InputError

if TYPE_CHECKING:
    from cusp_agents.scenario import Scenario

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the scenario."),
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", metavar="PROVIDER:NAME", help="A subagent, as ollama:gemma3:4b. Repeat for each."
    ),
]


def chosen_scenario(
    name: str | None, models: list[str] | None, settings: list[str] | None
) -> "Scenario":
    """The scenario with `models` as its subagents. Without a name they are a static ensemble."""
    from cusp_agents.scenario import load_scenario
    from cusp_agents.scenario.sweeps import grid_of

    source, overrides = chosen_source(name, models, settings)
    if key := next(iter(grid_of(source, overrides)), None):
        raise InputError(
            f"{key} has a list of values, which is a sweep: choose one with --set {key}=VALUE"
        )
    return load_scenario(source, overrides)


def chosen_source(
    name: str | None, models: list[str] | None, settings: list[str] | None
) -> tuple[str | list[str], dict[str, object]]:
    """What `chosen_scenario` loads, and the overrides."""
    members = {"subagents": models} if models else {}
    return name or models or "demo", members | parse_overrides(settings)


def parse_overrides(settings: list[str] | None) -> dict[str, object]:
    """The `--set` arguments, by dotted key."""
    from cusp_agents.scenario.loading import parse_override

    return dict(parse_override(setting) for setting in settings or ())
