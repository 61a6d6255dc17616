"""Arguments that several commands share."""

import json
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
FitFile = Annotated[
    Path | None, typer.Option("--fit", metavar="FILE", help="Ask and weigh as `cusp fit` found.")
]
SchemaFile = Annotated[
    str | None,
    typer.Option(
        "--schema", metavar="FILE", help="Answer with objects: JSON Schema, or f.py:Model."
    ),
]
SetsFile = Annotated[
    Path | None,
    typer.Option("--sets", metavar="FILE", help="Give answer sets, from `cusp calibrate --sets`."),
]
AllowChanges = Annotated[
    bool, typer.Option("--allow-changes", help="Go on though code, weights or images have changed.")
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", metavar="PROVIDER:NAME", help="A subagent, as ollama:gemma3:4b. Repeat for each."
    ),
]


def chosen_scenario(
    name: str | None, models: list[str] | None, settings: list[str] | None, fit: Path | None = None
) -> "Scenario":
    """The scenario with `models` as its subagents. Without a name they are a static ensemble."""
    from cusp_agents.scenario import load_scenario
    from cusp_agents.scenario.sweeps import grid_of

    source, overrides = chosen_source(name, models, settings, fit)
    if key := next(iter(grid_of(source, overrides)), None):
        raise InputError(
            f"{key} has a list of values, which is a sweep: choose one with --set {key}=VALUE"
        )
    return load_scenario(source, overrides)


def chosen_source(
    name: str | None, models: list[str] | None, settings: list[str] | None, fit: Path | None = None
) -> tuple[str | list[str], dict[str, object]]:
    """What `chosen_scenario` loads, and the overrides."""
    members: dict[str, object] = {"subagents": models} if models else {}
    fitted = {"fit": str(fit)} if fit else {}
    return name or models or "demo", members | fitted | parse_overrides(settings)


def with_schema(settings: list[str] | None, schema: str | None) -> list[str]:
    """The `--set` arguments, and the one that `--schema` stands for."""
    return [
        *(settings or ()),
        *[f"output_schema={json.dumps(schema, ensure_ascii=False)}"] * bool(schema),
    ]


def parse_overrides(settings: list[str] | None) -> dict[str, object]:
    """The `--set` arguments, by dotted key."""
    from cusp_agents.scenario.loading import parse_override

    return dict(parse_override(setting) for setting in settings or ())
