"""What decides a run's results, and how two setups differ.

One comparison serves resuming, counterfactuals, gates and answer sets. A setting is part of an
identity only where it departs from what a release without it did, so a new setting voids no run
and no gate.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from cusp_agents import limits
from cusp_agents.plans import ADAPTIVE_WAVES
from cusp_agents.records import DataInfo, Manifest, ModelInfo, Served
from cusp_agents.scenario import ModelSpec, Scenario, ScoreSettings
from cusp_agents.store.migrations import (
    EARLIER_OPTIONS,
    Migration,
    earlier_defaults,
    stored_settings,
    without_unused,
)
from cusp_agents.support.secrecy import storable
from cusp_agents.support.validation import NotInIdentity, Settings

FlatSettings = dict[str, JsonValue]  # by dotted key

OVERRIDE = "go on regardless with --allow-changes"

_PROMPT = "the prompt "
_OPTIONS_NOT_IN_IDENTITY = (
    "keep_alive",
    "cache_mb",
    "batch_requests",
    "device",
    "loaded_models",
    "service_tier",
)
_REPLAYED = ("aggregator", "fit", "judge", "min_valid", "normalize")
_BESIDE_SCORES = ("data", "gate", "seed", "ask_directly")
_SHOWN = 3


@dataclass(frozen=True)
class Differences:
    """How a setup differs from an earlier one, in words. It is false if they are the same.

    Attributes:
        settings: The first few settings that differ.
        prompts: The first few prompts that differ.
        gate: Whether the gate file is another.
        data: How the questions differ.
        drift: Edited code and replaced weights, which `allow_changes` lets pass.
    """

    settings: str = ""
    prompts: str = ""
    gate: bool = False
    data: str = ""
    drift: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.setup or self.gate or self.data or self.drift)

    @property
    def setup(self) -> str:
        """The settings and the prompts together."""
        return "; ".join(filter(None, [self.settings, self.prompts]))


@dataclass(frozen=True)
class RunIdentity:
    """All that decides a run's results.

    Make one with `of` for a setup at hand, with `of_run` for a stored run, or from the
    `settings`, `code` and `models` that a gate stored.

    Attributes:
        settings: The settings that shape results, and the hash of each prompt.
        code: By role, a hash of the user's own code.
        models: What each backend said of its model.
        served: The versions that the replies named.
        gate: The hash of the gate file.
        defaults: What a key stands for where `settings` lack it.
    """

    settings: FlatSettings = field(default_factory=dict)
    code: Mapping[str, str] = field(default_factory=dict)
    models: Sequence[ModelInfo] = ()
    served: Collection[Served] = ()
    gate: str = ""
    data: DataInfo = field(default_factory=DataInfo)
    defaults: FlatSettings = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, settings: Settings, prompts: Mapping[str, str] | None = None, **parts: Any) -> Self:
        """Return the identity of `settings`. `parts` are any of the other attributes."""
        values = dict(_flatten(settings))
        shaping = {key: each.value for key, each in values.items() if each.value != each.default}
        hashes = {_PROMPT + name: digest[:12] for name, digest in (prompts or {}).items()}
        defaults = {key: each.default for key, each in values.items()}
        return cls(shaping | hashes, defaults=defaults, **parts)

    @classmethod
    def of_run(cls, manifest: Manifest) -> Self:
        """Return the identity of a stored run, whichever command made it.

        That of a replay is its original's, with the replay's changes.
        """
        migration = Migration()
        settings: Settings
        if manifest.asked_team:
            settings = stored_settings(Scenario, manifest.scenario, migration)
        else:
            settings = stored_settings(ScoreSettings, manifest.scoring, migration)
        if manifest.replay:
            settings = _as_replayed(settings, manifest)
        identity = cls.of(
            settings,
            manifest.prompts,
            code=manifest.code,
            models=manifest.models,
            served=manifest.served,
            gate=manifest.gate,
            data=manifest.data,
        )
        return replace(identity, settings=identity.settings | migration.unknown)

    def only(self, keep: Callable[[str], bool]) -> Self:
        """Keep the settings and the code whose dotted keys pass `keep`."""
        return replace(
            self,
            settings={key: value for key, value in self.settings.items() if keep(key)},
            code={role: digest for role, digest in self.code.items() if keep(role)},
        )

    def for_team_scores(self) -> Self:
        """Keep what shapes a team's scores: not the questions, the seed or the gate."""

        def shapes_scores(key: str) -> bool:
            return key == "data.max_image_side" or key.split(".")[0] not in _BESIDE_SCORES

        kept = {key: value for key, value in self.settings.items() if shapes_scores(key)}
        return replace(self, settings={"subagents": "", **kept}, gate="", data=DataInfo())

    def for_sample_scores(self, members: Sequence[str]) -> Self:
        """Keep what shapes the options' probabilities in `cusp score`. A fit names its members."""
        kept = self.only(lambda key: key.startswith(("fit.", "min_valid"))).settings
        if not any(key.startswith("fit.") for key in kept):
            kept = {"members": ", ".join(sorted(members)), **kept}
        return replace(self, settings=kept, gate="", data=DataInfo())

    def compare(self, now: "RunIdentity") -> Differences:
        """Say how `now` differs from this. Code and weights count where both sides know them."""
        before, after = (storable(without_unused(each.settings)) for each in (self, now))
        # A prompt that only one side has was not in use.
        prompts = [key for key in before if key.startswith(_PROMPT) and key in after]
        settings = [key for key in before | after if not key.startswith(_PROMPT)]
        defaults = self.defaults | now.defaults
        return Differences(
            settings=_changed_values(settings, defaults | before, defaults | after),
            prompts=_changed_values(prompts, before, after),
            gate=self.gate != now.gate,
            data=_changed_data(self.data, now.data),
            drift=[
                *_edited_code(self.code, now.code),
                *_replaced_weights(self.models, now.models),
                *_replaced_versions(self, now.served),
            ],
        )

    def kept_defaults(self, settings: Settings) -> dict[str, object]:
        """Return the overrides under which `settings` go on as this, where a default has changed.

        A resumed run and a gate bring their own value of each such setting that the user left out.
        """
        overrides: dict[str, object] = {}
        for key, each in _flatten(settings):
            before = self.settings.get(key, each.default)
            if each.is_new_default and before != each.value:
                overrides[key] = before
        # Scenarios ask for it themselves, so it cannot be told from a choice.
        if getattr(settings, "adaptive", False) and not self.settings.get("adaptive"):
            overrides["adaptive"] = False
            if "samples" in self.settings and "samples" not in settings.model_fields_set:
                overrides["samples"] = self.settings["samples"]
        return overrides


def pooling_settings(manifest: Manifest) -> Scenario:
    """Return a scenario without members, whose settings class and pool as the run's last did."""
    keys = (*_REPLAYED, "prompts", "profile", "run_on")
    table = {key: value for key in keys if (value := manifest.setting(key))}
    return stored_settings(Scenario, {"kind": "static", "samples": limits.SAMPLES, **table})


def _as_replayed(settings: Settings, manifest: Manifest) -> Settings:
    replayed = pooling_settings(manifest)
    changes = {key: getattr(replayed, key) for key in _REPLAYED}
    if isinstance(settings, Scenario):
        members = settings.subagents.items()
        changes["subagents"] = {name: spec for name, spec in members if name in manifest.agents}
        changes["samples"] = manifest.replay.get("samples") or settings.samples
        if manifest.replay.get("samples") in range(ADAPTIVE_WAVES[0] + 1):
            changes["adaptive"] = False  # every question had that many
    return settings.model_copy(update=changes)


class _Setting(NamedTuple):
    value: JsonValue
    default: JsonValue = None  # in the releases that did not store it
    is_new_default: bool = False  # its default has changed since, and the user has not set it


def _flatten(settings: Settings, prefix: str = "") -> Iterator[tuple[str, _Setting]]:
    earlier = earlier_defaults(type(settings))
    for name, info in type(settings).model_fields.items():
        if NotInIdentity in info.metadata:
            continue
        key, value = prefix + name, getattr(settings, name)
        if value and isinstance(value, list) and isinstance(value[0], Settings):
            value = {str(place): each for place, each in enumerate(value)}
        if isinstance(value, dict) and any(isinstance(v, Settings) for v in value.values()):
            yield key, _Setting(", ".join(value))  # their order counts
        if isinstance(value, Settings | dict):
            yield from _flatten_value(value, key)
            continue
        if value and name in ("function", "graph", "aggregator"):
            value = Path(value).name  # the file may move, since its code is compared
        default = None if info.is_required() else earlier.get(name, info.get_default())
        is_new_default = name in earlier and name not in settings.model_fields_set
        yield key, _Setting(to_jsonable_python(value), to_jsonable_python(default), is_new_default)
    if isinstance(settings, ModelSpec):
        for name, value in settings.default_options.items():
            given, before = settings.options.get(name), EARLIER_OPTIONS[settings.backend][name]
            yield f"{prefix}options.{name}", _Setting(given or value, before, given is None)


def _flatten_value(value: Any, key: str) -> Iterator[tuple[str, _Setting]]:
    if isinstance(value, Settings):
        yield from _flatten(value, f"{key}.")
    elif isinstance(value, dict):
        for name, inner in value.items():
            if name not in _OPTIONS_NOT_IN_IDENTITY:
                yield from _flatten_value(inner, f"{key}.{name}")
    else:
        yield key, _Setting(to_jsonable_python(value))


def _changed_values(keys: list[str], before: FlatSettings, now: FlatSettings) -> str:
    changes = [
        f"{key} was {_shown(before.get(key))} and is now {_shown(now.get(key))}"
        for key in keys
        if before.get(key) != now.get(key)
    ]
    more = f"; and {len(changes) - _SHOWN} more" if len(changes) > _SHOWN else ""
    return "; ".join(changes[:_SHOWN]) + more


def _shown(value: JsonValue) -> JsonValue:
    return "unset" if value is None else value


def _changed_data(before: DataInfo, now: DataInfo) -> str:
    if before.fingerprint == now.fingerprint:
        return ""
    old, new = before.source or "the question", now.source or "the question"
    return f"{new} differs in content from {old} as it was then"


def _edited_code(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    edited = [role for role, digest in now.items() if before.get(role, digest) != digest]
    return [f"the code of {role} was edited" for role in edited]


def _replaced_weights(before: Sequence[ModelInfo], now: Sequence[ModelInfo]) -> list[str]:
    changes = []
    for model in now:
        known = {m.revision for m in before if (m.backend, m.model) == (model.backend, model.model)}
        known.discard(None)
        if model.revision and known and model.revision not in known:
            revision = model.revision[:12]
            changes.append(f"there is another revision of '{model.model}' (it is now {revision})")
        used = {m.arithmetic for m in before if m.model == model.model and m.arithmetic}
        if model.arithmetic and used and model.arithmetic not in used:
            was = " or ".join(sorted(used))
            changes.append(f"'{model.model}' computes in {model.arithmetic} here, not in {was}")
    return changes


def _replaced_versions(before: RunIdentity, now: Collection[Served]) -> list[str]:
    """Where `before` has no reply of a role to go by, the digest of its model will do."""
    changes = []
    for role_key, model, version in sorted(now):
        known = {
            each.version
            for each in before.served
            if (each.role_key, each.model) == (role_key, model)
        }
        known = known or {m.revision for m in before.models if m.model == model and m.revision}
        if known and version not in known:
            was = " or ".join(sorted(map(_short, known)))
            changes.append(f"'{model}' is served by {_short(version)} in place of {was}")
    return list(dict.fromkeys(changes))


def _short(version: str) -> str:
    return version[:12] if re.fullmatch(r"[0-9a-f]{40,}", version) else version
