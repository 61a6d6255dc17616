"""Putting a stored run's draws and verdicts into a cache. Nothing is contacted or imported."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cusp_agents.backends.base import Sampling, seed_of
from cusp_agents.cache import keys
from cusp_agents.cache.store import Cache, CacheEntry
from cusp_agents.errors import RunError
from cusp_agents.records import Call, Draw, Event, Judging, ModelInfo
from cusp_agents.scenario import ModelSpec, Scenario
from cusp_agents.store import Run, as_run


@dataclass
class Imported:
    """What a cache gained from a run. `unknown` counts the draws whose key the run leaves open."""

    draws: int = 0
    verdicts: int = 0
    unknown: Counter[str] = field(default_factory=Counter)  # by table


def _fingerprint(spec: ModelSpec, models: list[ModelInfo], code: str | None) -> str | None:
    """What made a role's draws, unless the run leaves its weights or its settings in doubt."""
    if function := getattr(spec, "function", None):
        return (
            keys.function_fingerprint(code) if ":" in function else None
        )  # or it was given in Python
    found = {(m.backend, m.revision): m for m in models if m.model == spec.model}
    if len(found) != 1:
        return None
    (info,) = found.values()
    own_folder = info.backend == "embedded" and not info.revision
    given = (spec.backend, info.backend) == ("python", "langchain")
    return None if own_folder or given else keys.model_fingerprint(spec, info, code)


class _Importer:
    """Works out the keys that the run's own requests would have had."""

    def __init__(self, run: Run, scenario: Scenario) -> None:
        self._scenario, self._models = scenario, run.manifest.models
        members = {f"subagents.{name}": spec for name, spec in self._scenario.subagents.items()}
        self._specs, self._code = {**members, **self._scenario.model_specs()}, run.manifest.code
        self._fingerprints = {
            table: _fingerprint(spec, self._models, self._code.get(table))
            for table, spec in self._specs.items()
        }
        self._proven: set[str] = set()
        self.unknown: Counter[str] = Counter()

    def _sampling(self, call: Call, number: int, draw: Draw) -> Sampling | None:
        """The built graphs draw as the scenario says. In a user's, the draw must confirm it."""
        scenario, spec = self._scenario, self._specs[call.slot.role_key]
        sample = scenario.temperature if number else scenario.main_temperature
        heat = 0.0 if draw.probabilities else getattr(spec, "temperature", sample)
        seed = seed_of(scenario.seed, call.slot, number)
        if scenario.graph and call.slot.role != "judge":
            agrees = (draw.sent.get("temperature"), draw.sent.get("seed")) == (heat, seed)
        else:
            agrees = draw.probabilities is not None or draw.sent.get("temperature", heat) == heat
        return Sampling(number, heat, seed) if agrees else None

    def _draws(self, call: Call) -> list[CacheEntry]:
        table = call.slot.role_key
        if not (fingerprint := self._fingerprints.get(table)):
            self.unknown[table] += len(call.draws)
            return []
        samplings = {n: self._sampling(call, n, draw) for n, draw in call.draws.items()}
        self.unknown[table] += sum(
            call.draws[n].status == "ok" for n, s in samplings.items() if not s
        )
        key = keys.CacheKey(fingerprint, call.model, call.key, call.slot)
        if entries := key.entries([*filter(None, samplings.values())], call.draws):
            self._proven.add(table)
        return entries

    def _verdicts(self, judging: Judging) -> Iterator[CacheEntry]:
        # A judge is described last, and its name holds its model's.
        info = next((m for m in self._models[-1:] if m.model in judging.judge), None)
        own_folder = info and info.backend == "embedded" and not info.revision
        fingerprint = keys.judge_fingerprint(
            self._scenario.judge, judging.judge, info, self._code.get("judge")
        )
        if fingerprint and not own_folder:
            yield from keys.verdict_entries(
                fingerprint, judging.judge, judging.context, judging.verdicts
            )

    def entries(self, events: list[Event]) -> Iterator[CacheEntry]:
        """Those of one question. Of a draw that was made again, the last is the run's own."""
        for event in reversed(events):
            yield from self._draws(event) if isinstance(event, Call) else self._verdicts(event)

    def trials(self, images: bool, choices: bool) -> Iterator[CacheEntry]:
        """A model that served the run has passed its trial."""
        for table in self._proven & set(self._scenario.model_specs()):
            key = keys.trial_key(
                self._scenario, table, self._fingerprints[table] or "", images, choices
            )
            yield CacheEntry(key, "trial", self._specs[table].model, "")


def import_run(run: Run | str | Path, cache: Cache) -> Imported:
    """Add the finished questions of `run` to `cache`. What the cache has already stays."""
    run, imported = as_run(run), Imported()
    manifest = run.manifest
    if run.scenario is None or not manifest.is_original:
        raise RunError(f"{run.path} was not made by `cusp run`: add the run that it came from")
    if manifest.allowed_changes:
        raise RunError(
            f"{run.path} has draws from before and after a change ({manifest.allowed_changes[0]}): "
            "leave it out"
        )
    importer, images, choices = _Importer(run, run.scenario), False, None
    for question in (trace.question for trace in run):
        images |= bool(question.images)
        choices = bool(question.choices) if choices is None else choices
        void = [table for table, ids in manifest.unusable.items() if question.id in ids]
        events = [event for event in run.events(question.id) if event.slot.role_key not in void]
        entries = list(importer.entries(events))
        imported.draws += cache.put((e for e in entries if e.kind == "draw"), replace=False)
        imported.verdicts += cache.put((e for e in entries if e.kind == "verdict"), replace=False)
    cache.put(importer.trials(images, bool(choices)), replace=False)
    imported.unknown = +importer.unknown
    return imported
