"""What the user is given of an answer when a gate holds back some of its parts."""

from typing import Any

from cusp_agents.parts.objects import as_json, field_name, json_object
from cusp_agents.records import Answer, Decision


def _without(value: Any, name: str, held: set[str]) -> Any:
    if name in held:  # a list of doubtful length must not pass for a whole one
        return None
    if isinstance(value, list):
        return [_without(item, field_name(name, index), held) for index, item in enumerate(value)]
    if isinstance(value, dict):
        kept = {key: _without(inner, field_name(name, key), held) for key, inner in value.items()}
        return {k: v for k, v in kept.items() if v is not None or field_name(name, k) not in held}
    return value


def accepted_parts(decision: Decision) -> Answer | None:
    """Return what is left of an answer that was not accepted: an object's accepted fields."""
    held = {name for name, each in decision.fields.items() if each.action != "answer"}
    if decision.proposed is None or not 0 < len(held) < len(decision.fields):
        return None
    text = as_json(_without(json_object(decision.proposed.text), "", held))
    kept = {name: each for name, each in decision.proposed.fields.items() if name not in held}
    return Answer(text=text, value=text, fields=kept)
