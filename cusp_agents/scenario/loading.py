"""Reading a scenario from TOML, with what it extends and the command line's overrides."""

import json
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from cusp_agents import limits
from cusp_agents.errors import ScenarioError
from cusp_agents.plans import SHORTHAND
from cusp_agents.scenario.model_specs import named, table_of
from cusp_agents.scenario.specs import Scenario, refuse_unused, unused_keys
from cusp_agents.support.validation import suggest, validate

Table = dict[str, Any]
ScenarioSource = str | Path | Scenario | list[str]

_ROLES = ("captioner", "orchestrator", "judge", "escalation")


def shipped(folder: Literal["prompts", "scenarios"]) -> Path:
    """Return the folder of shipped files of one kind."""
    package = Path(__file__).parents[1]
    installed = package / "_shipped" / folder
    return installed if installed.is_dir() else package.parent / folder


def shipped_scenarios() -> list[str]:
    """List the scenarios that come with the package."""
    return sorted(path.stem for path in shipped("scenarios").glob("*.toml"))


def load_scenario(
    source: ScenarioSource, overrides: Mapping[str, object] | None = None
) -> Scenario:
    """Load a shipped scenario by name, or a TOML file, with `overrides` by dotted key.

    A list of "PROVIDER:NAME" strings is a static ensemble of those models.
    A `*` in a key stands for every entry of that table, as in `subagents.*.url`. A protocol's
    rounds are counted from 0, as in `protocol.1.only_if.above`.
    """
    table, label = source_table(source)
    table = with_overrides(table, overrides or {})
    if not isinstance(source, Scenario):  # there, a default cannot be told from a choice
        try:
            refuse_unused(table)
        except ValueError as error:
            raise ScenarioError(f"{label}: {error}") from None
    return validate(Scenario, table, label)


def source_table(source: ScenarioSource) -> tuple[Table, str]:
    """Return a scenario's keys, not yet checked, and what errors call it."""
    if isinstance(source, Scenario):
        return source.model_dump(exclude_unset=True), f"scenario {source.name}"
    if isinstance(source, list):
        ensemble = {"name": "ensemble", "kind": "static", "temperature": 1.0, "adaptive": True}
        return _expand_names({**ensemble, "subagents": source}), "the team"
    return _read(_locate(str(source), Path()), ()), f"scenario {source}"


def with_overrides(table: Table, overrides: Mapping[str, object]) -> Table:
    """Change `table` in place by `overrides`, and return it."""
    _make_way(table, overrides)
    for key, value in overrides.items():
        _assign(table, key.split("."), deepcopy(value), key)
        _expand_names(table)
    return table


def _expand_names(table: Table) -> Table:
    """Turn each model given as "PROVIDER:NAME" into a table, in place."""
    members = table.get("subagents")
    if isinstance(members, list) and not any(isinstance(team, list) for team in members):  # a sweep
        members = table["subagents"] = named(members)
    places = [(holder, key) for holder in (table, table.get("gate")) for key in _ROLES]
    places += [(members, name) for name in members] if isinstance(members, dict) else []
    for holder, key in places:
        if isinstance(holder, dict) and isinstance(name := holder.get(key), str):
            holder[key] = table_of(name) | ({"kind": "llm"} if key == "judge" else {})
    return table


def _make_way(table: Table, changes: Mapping[str, object]) -> None:
    """Drop the keys of `table` that a change of protocol replaces, or leaves without a use."""
    for key in SHORTHAND if changes.get("protocol") else ():
        table.pop(key, None)
    if "samples" in changes and "adaptive" not in changes:  # a number that is given is drawn
        table.pop("adaptive", None)
    if changes.keys() & {"kind", "protocol", "answer_by", "output_schema", "long"}:
        for key in unused_keys({**table, **changes}):
            table.pop(key, None)


def parse_override(text: str) -> tuple[str, object]:
    """Split `KEY=VALUE`. The value is TOML where it parses as that, and text otherwise."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ScenarioError(f"--set {text}: write KEY=VALUE, as in --set samples=5")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), value


def _locate(name: str, folder: Path) -> Path:
    if name in shipped_scenarios():
        return shipped("scenarios") / f"{name}.toml"
    path = folder / Path(name).expanduser()
    if not path.is_file():
        remedy = suggest(name, shipped_scenarios())
        raise ScenarioError(f"'{name}' is neither a scenario file nor a shipped scenario; {remedy}")
    return path


def _parse(path: Path) -> Table:
    try:
        if path.stat().st_size > limits.SCENARIO_BYTES:
            raise ScenarioError(f"{path} is over {limits.SCENARIO_BYTES:,} bytes: not a scenario")
        data = path.read_bytes()
        utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        return tomllib.loads(data.decode("utf-16" if utf16 else "utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ScenarioError(f"{path} is not UTF-8 (byte {error.start}): save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ScenarioError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise ScenarioError(f"{path} is nested too deeply to be a scenario") from None
    except OSError as error:
        raise ScenarioError(f"cannot read {path}: {error.strerror}") from None


def _read(path: Path, children: tuple[Path, ...]) -> Table:
    path = path.resolve()
    if path in children:
        raise ScenarioError(f"{path} extends itself: remove one of the 'extends' keys")
    table = _expand_names(_parse(path))
    table.setdefault("name", path.stem)
    _anchor_paths(table, path.parent)
    if (parent := table.pop("extends", None)) is None:
        return table
    return _merge(_read(_locate(str(parent), path.parent), (*children, path)), table)


def _anchor_paths(table: Table, folder: Path) -> None:
    """Make the file's relative paths relative to its folder, not to the working one."""
    places = [(table, "prompts"), (table.get("data"), "path"), (table.get("gate"), "file")]
    for holder, key in [*places, (table.get("images"), "folder"), (table, "cache"), (table, "fit")]:
        if isinstance(holder, dict) and key in holder:
            holder[key] = _anchored(holder[key], folder)
    if isinstance(schema := table.get("output_schema"), dict):  # which is replaced, not merged
        table["output_schema"] = json.dumps(schema, default=str)
    elif isinstance(schema, str) and not schema.lstrip().startswith("{"):
        table["output_schema"] = _anchored(schema, folder, ".py:" if ":" in schema else "")
    subagents = table.get("subagents")
    specs = subagents.values() if isinstance(subagents, dict) else ()
    code = [(table, "graph"), (table, "aggregator"), *((spec, "function") for spec in specs)]
    for holder, key in code:
        if isinstance(holder, dict) and key in holder:
            holder[key] = _anchored(holder[key], folder, ".py:")


def _anchored(value: object, folder: Path, mark: str = "") -> object:
    """Start a path that has `mark` in it, or each of a sweep's, from `folder`."""
    if isinstance(value, list):
        return [_anchored(each, folder, mark) for each in value]
    is_path = isinstance(value, str) and mark in value and "://" not in value
    return str(folder / Path(str(value)).expanduser()) if is_path else value


def _merge(base: Table, changes: Table) -> Table:
    """Merge tables key by key; `false` in place of a table removes it."""
    merged = dict(base)
    _make_way(merged, changes)
    for key, value in changes.items():
        if isinstance(merged.get(key), dict) and value is False:
            del merged[key]
        elif isinstance(merged.get(key), dict) and isinstance(value, dict):
            merged[key] = _merge(merged[key], value)
        else:
            merged[key] = value
    return merged


def _assign(table: Table, parts: list[str], value: object, key: str) -> None:
    head, *rest = parts
    for name in list(table) if head == "*" else [head]:
        if rest and name == "protocol" and parts == key.split("."):
            _assign_in_rounds(table.get(name), rest, value, key)
        elif rest:
            if table.get(name) is None:
                table[name] = {}
            if not isinstance(table[name], dict):
                raise ScenarioError(f"cannot set {key}: '{name}' is not a table")
            _assign(table[name], rest, value, key)
        elif value is False and isinstance(table.get(name), dict):
            del table[name]
        else:
            table[name] = value


def _assign_in_rounds(rounds: object, parts: list[str], value: object, key: str) -> None:
    if not (rounds and isinstance(rounds, list) and all(isinstance(r, dict) for r in rounds)):
        raise ScenarioError(f"cannot set {key}: the scenario has no [[protocol]] tables")
    by_place = {str(place): each for place, each in enumerate(rounds)}
    if parts[0] not in (*by_place, "*"):
        raise ScenarioError(
            f"cannot set {key}: follow 'protocol' with a round's number, "
            f"from 0 to {len(rounds) - 1}, or with *"
        )
    _assign(by_place, parts, value, key)
    rounds[:] = map(deepcopy, by_place.values())
