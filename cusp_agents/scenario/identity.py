"""Which settings decide a run's results, and how two sets of them differ."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import JsonValue

from cusp_agents.scenario.specs import Scenario
from cusp_agents.support.secrecy import storable

Essentials = dict[str, JsonValue]

# Where a model is served, how patiently it is asked and what it costs change no reply.
_OF_A_MODEL = {
    *("url", "api_key_env", "timeout", "retries", "concurrency", "input_price", "output_price"),
    *("options.keep_alive", "options.cache_mb", "options.batch_requests", "options.device"),
    "options.loaded_models",
}
# Prompts, data and the gate are compared by content, not by where they are.
_OF_THE_RUN = {"name", "description", "in_flight", "prompts", "data.path", "data.allow_outside"}
_OF_THE_RUN |= {"gate.file"}
# Left out at these values, which is how a gate or a run that does not name them was made.
_IMPLIED = [("last_round", "open")]
_STATIC_PROMPTS = ("judge.jinja", "static.jinja")
_SHOWN = 3


def _flatten(table: Mapping[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, JsonValue]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", Path(str(value)).name if key == "function" else value


def essentials(scenario: Scenario, prompts: Mapping[str, str]) -> Essentials:
    """The settings that shape results, by dotted key, with the hash of each prompt."""
    found: Essentials = {"subagents": ", ".join(scenario.subagents)}
    for key, value in _flatten(scenario.model_dump(mode="json")):
        idle = key in _OF_THE_RUN or any(key.endswith(f".{end}") for end in _OF_A_MODEL)
        if not idle and (key, value) not in _IMPLIED:
            found[key] = value
    used = _STATIC_PROMPTS if scenario.kind == "static" else prompts
    return found | {f"the prompt {name}": prompts[name][:12] for name in used if name in prompts}


def differences(before: Essentials, now: Essentials) -> str:
    """The first few differences in words; empty if there are none."""
    before, now = storable(before), storable(now)
    changes = [
        f"{key} was {before.get(key, 'unset')} and is now {now.get(key, 'unset')}"
        for key in {**before, **now}
        if before.get(key) != now.get(key)
    ]
    more = f"; and {len(changes) - _SHOWN} more" if len(changes) > _SHOWN else ""
    return "; ".join(changes[:_SHOWN]) + more
