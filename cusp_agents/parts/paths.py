"""Places in an object, as the steps that lead to them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cusp_agents.errors import InputError

_STEP = re.compile(r'\[(\d{1,9})\]|\.?("(?:[^"\\]|\\.)*")|\.?([^.\["]+)')

Path = tuple[str | int, ...]


def path_of(name: str) -> Path:
    """Split a name such as `items[0].price`."""
    steps = _STEP.finditer(name)
    try:
        return tuple(int(s[1]) if s[1] else json.loads(s[2]) if s[2] else s[3] for s in steps)
    except ValueError:
        raise InputError(f"{name[:80]!r} is no field's name, such as items[0].price") from None


def value_at(value: Any, path: Path) -> Any:
    """Look up the value at `path`, which is None if there is no such place."""
    for step in path:
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def lengthened_lists(value: Any, path: Path) -> Iterator[Path]:
    """Yield the lists to which putting something at `path` adds an item."""
    for length, step in enumerate(path):
        if isinstance(step, int) and step >= len(value_at(value, path[:length]) or ()):
            yield path[:length]


def with_value(value: Any, path: Path, new: Any) -> Any:
    """Copy `value` with `new` at `path`. An item just past a list's end is added."""
    if not path:
        return new
    step, inner = path[0], with_value(value_at(value, path[:1]), path[1:], new)
    if isinstance(step, str):
        return {**(value if isinstance(value, dict) else {}), step: inner}
    items = value if isinstance(value, list) else []
    if step > len(items):
        raise InputError(
            f"a list of {len(items):,} has no item {step}: number a new one {len(items)}"
        )
    return [*items[:step], inner, *items[step + 1 :]]


def without(value: Any, path: Path, held: set[Path], removed: set[Path]) -> Any:
    """Leave places out. A held item leaves a null, so that the others keep their numbers."""
    if path in held:
        return None
    if isinstance(value, list):
        kept = (index for index in range(len(value)) if (*path, index) not in removed)
        return [without(value[index], (*path, index), held, removed) for index in kept]
    if isinstance(value, dict):
        keys = (key for key in value if (*path, key) not in held and (*path, key) not in removed)
        return {key: without(value[key], (*path, key), held, removed) for key in keys}
    return value
