"""Which settings decide a run's results, and how two sets of them differ.

A setting is part of an identity only where it departs from what a release without it did: its
default, or its `Before` value. So a new setting voids no run and no gate.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from cusp_agents.support.secrecy import storable
from cusp_agents.support.validation import Incidental, Settings

Essentials = dict[str, JsonValue]

_PROMPT = "the prompt "
_INCIDENTAL_OPTIONS = ("keep_alive", "cache_mb", "batch_requests", "device", "loaded_models")
_SHOWN = 3


class _Value(NamedTuple):
    now: JsonValue
    implied: JsonValue = None
    follows: bool = False  # its default has changed, and the user has not set it


def _within(value: Any, key: str) -> Iterator[tuple[str, _Value]]:
    if isinstance(value, Settings):
        yield from _values(value, f"{key}.")
    elif isinstance(value, dict):
        for name in (name for name in value if name not in _INCIDENTAL_OPTIONS):
            yield from _within(value[name], f"{key}.{name}")
    else:
        yield key, _Value(to_jsonable_python(value))


def _values(settings: Settings, prefix: str = "") -> Iterator[tuple[str, _Value]]:
    former = settings.former_values()
    for name, field in type(settings).model_fields.items():
        key, value = prefix + name, getattr(settings, name)
        if Incidental in field.metadata:
            continue
        if value and isinstance(value, list) and isinstance(value[0], Settings):
            value = {str(place): each for place, each in enumerate(value)}
        if isinstance(value, dict) and any(isinstance(v, Settings) for v in value.values()):
            yield key, _Value(", ".join(value))  # their order counts
        if isinstance(value, Settings | dict):
            yield from _within(value, key)
            continue
        value = Path(value).name if value and name in ("function", "graph") else value
        implied = None if field.is_required() else former.get(name, field.get_default())
        follows = name in former and name not in settings.model_fields_set
        yield key, _Value(to_jsonable_python(value), to_jsonable_python(implied), follows)


def essentials(settings: Settings, prompts: Mapping[str, str]) -> Essentials:
    """The settings that shape results, by dotted key, with the hash of each prompt."""
    found = {key: value.now for key, value in _values(settings) if value.now != value.implied}
    return found | {_PROMPT + name: digest[:12] for name, digest in prompts.items()}


def inherited(stored: Essentials, settings: Settings) -> dict[str, object]:
    """The overrides by which `settings` go on as `stored`, where only a default has changed."""
    following = ((key, value) for key, value in _values(settings) if value.follows)
    then = ((key, stored.get(key, value.implied), value.now) for key, value in following)
    return {key: before for key, before, now in then if before != now}


def differences(before: Essentials, now: Essentials, settings: Settings | None = None) -> str:
    """The first few differences in words; empty if there are none.

    `settings`, which `now` is of, tell what a missing key implies. A prompt that only one side
    has was not in use.
    """
    before, now = storable(before), storable(now)
    implied = {key: value.implied for key, value in _values(settings)} if settings else {}
    changes = []
    for key in sorted({**before, **now}, key=lambda key: key.startswith(_PROMPT)):
        was, is_now = (side.get(key, implied.get(key)) for side in (before, now))
        if was != is_now and not (key.startswith(_PROMPT) and None in (was, is_now)):
            was, is_now = ("unset" if value is None else value for value in (was, is_now))
            changes.append(f"{key} was {was} and is now {is_now}")
    more = f"; and {len(changes) - _SHOWN} more" if len(changes) > _SHOWN else ""
    return "; ".join(changes[:_SHOWN]) + more
