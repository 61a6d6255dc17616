"""A sweep: lists of values for some keys, and one scenario for each combination of them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from pathlib import PurePath
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.errors import ScenarioError
from cusp_agents.scenario.loading import ScenarioSource, parse_override, source_table
from cusp_agents.scenario.specs import Scenario
from cusp_agents.support.secrecy import storable
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.validation import Settings

Grid = Mapping[str, Sequence[object]]  # by dotted key, the values to try

_LABEL_CHARS = 120


def _kinds(annotation: Any) -> Iterator[Any]:
    """Yield the types that an annotation allows."""
    if get_origin(annotation) in (Union, UnionType):
        for each in get_args(annotation):
            yield from _kinds(each)
    elif get_origin(annotation) is Annotated:
        yield from _kinds(get_args(annotation)[0])
    else:
        yield annotation


def _nesting(annotation: Any, parts: Sequence[str]) -> float:
    """Count the lists around an ordinary value of the key `parts` within `annotation`."""
    depths = [0.0]
    for kind in _kinds(annotation):
        if kind is JsonValue:
            return math.inf
        if not parts and get_origin(kind) in (list, tuple):
            depths.append(1 + _nesting(get_args(kind)[0], ()))
        elif parts and get_origin(kind) in (dict, list):
            depths.append(_nesting(get_args(kind)[-1], parts[1:]))
        elif parts and isinstance(kind, type) and issubclass(kind, Settings):
            field = kind.model_fields.get(parts[0])
            depths.append(_nesting(field.annotation, parts[1:]) if field else 0)
    return max(depths)


def _depth(value: object) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def is_swept(key: str, value: object) -> bool:
    """Say whether `value` is a list of values for `key`, and not a list that is one value of it.

    A backend's options may be anything, so a list there is always one value.
    """
    return _depth(value) > (1 if key == "subagents" else _nesting(Scenario, key.split(".")))


def _leaves(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _read_unquoted(key: str, value: object) -> object:
    """Read a list such as ["exact","nli"] after a shell has taken out its quotes."""
    if isinstance(value, str) and re.fullmatch(r"\[[^\s\[\],]+(?:, ?[^\s\[\],]+)+\]", value):
        return parse_sweep(f"{key}={value[1:-1]}")[1]
    return value


def grid_of(source: ScenarioSource, overrides: Mapping[str, object]) -> dict[str, list[object]]:
    """Collect the lists of values in a scenario's file and in `overrides`, which win."""
    kept = {
        key: value
        for key, value in _leaves(source_table(source)[0])
        if not any(fnmatchcase(f"{key}.", f"{other}.*") for other in overrides)
    }
    given = [
        *kept.items(),
        *((key, _read_unquoted(key, value)) for key, value in overrides.items()),
    ]
    return {key: value for key, value in given if isinstance(value, list) and is_swept(key, value)}


def parse_sweep(text: str) -> tuple[str, list[object]]:
    """Split `KEY=A,B`. The values are a TOML array's, or else each is read as `--set` reads one."""
    key, equals, values = text.partition("=")
    if not (equals and key.strip() and values.strip()):
        raise ScenarioError(f"--sweep {text}: write KEY=A,B, as in --sweep samples=5,10")
    key, listed = parse_override(f"{key}=[{values}]")
    if not isinstance(listed, list):
        return key, [parse_override(f"{key}={each.strip()}")[1] for each in values.split(",")]
    bracketed = len(listed) == 1 and is_swept(key, listed[0])
    return key, listed[0] if bracketed else listed


def _label_part(key: str, value: object) -> str:
    shown = next(iter(storable({key: value}).values()))  # a label is stored, so it has no secret
    if isinstance(shown, str):
        shown = (
            PurePath(shown).name if key in ("data.path", "prompts", "gate.file", "fit") else shown
        )
    elif isinstance(shown, dict):
        shown = [inner for _, inner in _leaves(shown)]
    text = shown if isinstance(shown, str) else json.dumps(shown, default=str)
    name = re.sub(r"[^\w.-]+", "-", key.replace("*", "all"))
    return f"{name}=" + re.sub(r"[^\w.+-]+", "-", text.replace('"', "")).strip("-.")


def _in_order(overrides: Mapping[str, object], point: Mapping[str, object]) -> dict[str, object]:
    """Join both, so that no table is set after a key within it, which it would undo."""
    tables = tuple(f"{key}." for key in point)
    before = {k: v for k, v in overrides.items() if k not in point and not k.startswith(tables)}
    after = {k: v for k, v in overrides.items() if k not in point and k not in before} | dict(point)
    return before | dict(sorted(after.items(), key=lambda pair: pair[0].count(".")))


def arms_of(grid: Grid, overrides: Mapping[str, object]) -> dict[str, dict[str, object]]:
    """Return the overrides of each run of a sweep, by a label that can name its folder."""
    for key, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise ScenarioError(f"the sweep has no list of values for {key}: give some, as [5, 10]")
        if any(value in values[:place] for place, value in enumerate(values[: limits.SWEEP_RUNS])):
            raise ScenarioError(f"the sweep repeats a value of {key}: list each once")
    if (count := math.prod(map(len, grid.values()))) > limits.SWEEP_RUNS:
        raise ScenarioError(f"the sweep has {count:,} runs: keep it to {limits.SWEEP_RUNS}")
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    labels = [",".join(_label_part(*pair) for pair in point.items()) for point in points]
    folded, arms = [label.casefold() for label in labels], {}
    for label, point in zip(labels, points, strict=True):
        clear = len(label.encode()) <= _LABEL_CHARS and folded.count(label.casefold()) == 1
        start = label.encode()[:_LABEL_CHARS].decode(errors="ignore")
        name = label if clear else f"{start}-{fingerprint(repr(point))[:8]}"
        arms[name] = _in_order(overrides, point) | {"name": name}
    return arms
