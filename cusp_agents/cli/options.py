"""Arguments that several commands share, and their parsing."""

import json
import re
from collections.abc import Mapping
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
Long = Annotated[
    bool, typer.Option("--long", help="One member replies in full, and the team checks its claims.")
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
    """Load a scenario with `models` as its subagents. Without a name they are a static ensemble."""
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
    """Return what `chosen_scenario` loads, and the overrides to apply to it."""
    members: dict[str, object] = {"subagents": models} if models else {}
    fitted = {"fit": str(fit)} if fit else {}
    return name or models or "demo", members | fitted | parse_overrides(settings)


def with_flags(
    settings: list[str] | None, schema: str | None, allow_changes: bool, long: bool = False
) -> list[str]:
    """Add the settings that `--schema`, `--allow-changes` and `--long` stand for to `--set`."""
    settings = list(settings or ())
    if schema:
        settings.append(f"output_schema={json.dumps(schema, ensure_ascii=False)}")
    if allow_changes:
        settings.append("allow_changes=true")
    if long:
        settings.append("long=true")
    return settings


def parse_overrides(settings: list[str] | None) -> dict[str, object]:
    """Parse the `--set` arguments into values by dotted key."""
    from cusp_agents.scenario.loading import parse_override

    return dict(parse_override(setting) for setting in settings or ())


_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}


def _quantity(text: str, units: Mapping[str, int], flag: str, example: str) -> float:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,15})?) ?([a-z]{1,3})", text.strip().lower())
    if not found or found[2] not in units:
        raise InputError(f"{flag} {text[:40]}: write a number and its unit, as in {example}")
    return float(found[1]) * units[found[2]]


def seconds_in(text: str | None, flag: str) -> float | None:
    """Parse a time such as "90m". A bare number is refused, since it could be in any unit."""
    return None if text is None else _quantity(text, _SECONDS, flag, "45s, 90m, 2h or 30d")


def bytes_in(text: str | None, flag: str) -> int | None:
    """Parse a size such as "2GB"."""
    return None if text is None else int(_quantity(text, _BYTES, flag, "500MB or 2GB"))
