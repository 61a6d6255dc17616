"""All that this release knows about the files of earlier ones.

Readers call these functions as they open a file, so no other module sees an old format. Before
you change a stored setting, add it to one of the tables here:

- its default changes: put the old default in `EARLIER_DEFAULTS`, or an option's in
  `EARLIER_OPTIONS`;
- it gets a new name: put both names in `RENAMED`;
- it is removed: put the value that the code still behaves as in `REMOVED`.

A key that no table explains is left out, so the file still opens whole. It counts as a
difference of identity, so the run is not resumed under settings that lack it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import JsonValue, ValidationError

from cusp_agents.errors import RunError
from cusp_agents.health import sample_shortfalls
from cusp_agents.plans import Plan
from cusp_agents.records import Manifest, Record, Round, Trace
from cusp_agents.scenario import JudgeSpec, ModelSpec, RoleSpec, Scenario, SubagentSpec
from cusp_agents.scenario.specs import unused_keys
from cusp_agents.support.text import listed
from cusp_agents.support.validation import Settings, describe

SettingsT = TypeVar("SettingsT", bound=Settings)
Tables = dict[type[Settings], dict[str, Any]]  # an entry holds for the class's subclasses too

EARLIER_DEFAULTS: Tables = {
    Scenario: {"profile": "small", "run_on": "discard"},
    RoleSpec: {"max_tokens": 128},
    SubagentSpec: {"max_tokens": 96},
    JudgeSpec: {"profile": "small", "classes": "literal", "kind": "exact", "compare": "members"},
}
EARLIER_OPTIONS: dict[str, dict[str, JsonValue]] = {  # by backend
    "embedded": {"precision": "auto"},
    "anthropic": {"think": True},
}
RENAMED: Tables = {}
REMOVED: Tables = {}


def _entries(tables: Tables, kind: type[Settings]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for owner, entries in tables.items():
        if issubclass(kind, owner):
            found |= entries
    return found


def earlier_defaults(kind: type[Settings]) -> dict[str, Any]:
    """Return the value that each setting had in the releases that did not store it."""
    return _entries(EARLIER_DEFAULTS, kind)


@dataclass
class Migration:
    """A pydantic validation context that brings each stored table of settings up to date.

    Attributes:
        unknown: The keys that were left out, with their values.
    """

    unknown: dict[str, JsonValue] = field(default_factory=dict)

    def __call__(self, kind: type[Settings], table: Mapping[str, Any]) -> dict[str, Any]:
        renamed, removed = _entries(RENAMED, kind), _entries(REMOVED, kind)
        current = earlier_defaults(kind)
        for key, value in table.items():
            name = renamed.get(key, key)
            if name in kind.model_fields:
                current[name] = value
            elif name not in removed or removed[name] != value:
                self.unknown[name] = value
        is_chat_model = issubclass(kind, ModelSpec) and current.get("kind", "llm") == "llm"
        if is_chat_model and (options := EARLIER_OPTIONS.get(current.get("backend", ""))):
            current["options"] = options | current.get("options", {})
        return without_unused(current) if issubclass(kind, Scenario) else current


def without_unused(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the top-level settings that had no effect on a stored scenario."""
    keys = dict(settings)
    if isinstance(places := keys.get("protocol"), str):  # settings by dotted key, as a gate's are
        keys["protocol"] = [
            {
                name: keys[key]
                for name in ("asks", "weight")
                if (key := f"protocol.{n}.{name}") in keys
            }
            for n in places.split(", ")
        ]
    unused = unused_keys(keys)
    return {key: value for key, value in settings.items() if key not in unused}


def stored_settings(
    kind: type[SettingsT], table: object, migration: Migration | None = None
) -> SettingsT:
    """Read settings that any release stored, such as `Scenario` from `manifest.scenario`."""
    try:
        return kind.model_validate(table, context=migration or Migration())
    except ValidationError as error:
        raise RunError(
            f"the stored settings cannot be used ({describe(error)}): correct them in run.json, "
            "or upgrade cusp-agents"
        ) from None


def read_manifest(values: object) -> Manifest:
    """Read `run.json`, and work out the fields that it was stored without."""
    manifest = Manifest.model_validate(values)
    if manifest.made_by is not None:
        return manifest
    allowed = [note for note in manifest.notes if note.startswith("The run went on")]
    return manifest.model_copy(update={"made_by": _made_by(manifest), "allowed_changes": allowed})


def _made_by(manifest: Manifest) -> str | None:
    if manifest.replay:
        return "replay"
    if manifest.data.format == "live":
        return "record"
    if manifest.scenario:
        return "run"
    return "score" if manifest.scoring else None


def described_plan(manifest: Manifest) -> Plan:
    """Return the plan that a run's settings describe."""
    keys = without_unused({"kind": manifest.kind, **manifest.scenario})
    protocol = keys.get("protocol")
    if protocol:
        keys["protocol"] = stored_settings(Plan, {"rounds": protocol, "answer_by": "pool"}).rounds
    return Plan.of(keys)


def read_trace(line: bytes, manifest: Manifest) -> Trace:
    """Read a line of `traces.jsonl`, and supply the plan if it was stored without one."""
    trace = Trace.model_validate_json(line, context=Migration())
    if trace.plan is not None:
        return trace
    rounds = [_with_plan(round_, trace.question.choices, manifest) for round_ in trace.rounds]
    return trace.model_copy(update={"plan": described_plan(manifest), "rounds": rounds})


def _with_plan(round_: Round, choices: list[str], manifest: Manifest) -> Round:
    among_choices = bool(choices) and round_.classes == choices
    planned = round_.model_copy(
        update={
            "step": round_.index,
            "multiple_choice": round_.multiple_choice or among_choices,
            "planned": round_.planned or manifest.agents,
        }
    )
    if planned.explanation is None:
        return planned
    return planned.model_copy(update={"explanation": planned.explanation.marked(planned.health)})


def is_current_index_line(summary: Record) -> bool:
    """Say whether a line of the index has all its fields. If not, its trace is read instead."""
    return "degraded" in summary.model_fields_set


def violations_without_profile(trace: Trace, settings: Mapping[str, object]) -> list[str]:
    """Say how a question falls outside a gate that was stored without a profile of its team.

    Such a gate knows at most the members and the number of samples, from its `settings`.
    """
    if trace.health.faults:
        return trace.health.faults
    if not settings.get("subagents"):
        return []
    team, samples = str(settings["subagents"]).split(", "), settings.get("samples")
    for round_ in trace.rounds:
        counted = {each.agent: each.contribution for each in round_.opinions if each.counted}
        if counted.keys() != set(team):
            return [f"its team is {listed(team)}"]
        if not isinstance(samples, int) or settings.get("waves"):
            continue
        valid = {
            name: given.valid
            for name, given in counted.items()
            if not given.exact and not settings.get(f"subagents.{name}.deterministic")
        }
        if faults := sample_shortfalls(valid, dict.fromkeys(valid, samples)):
            return faults
    return []


def gate_values(values: dict[str, Any]) -> dict[str, Any]:
    """Read a gate's file. One that names no rules of comparison was made under the first."""
    return {"comparison_rules": 1} | values
