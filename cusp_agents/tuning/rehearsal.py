"""A stored run as it would have been under a policy, so that its test sees what is deployed."""

from collections.abc import Container
from typing import Any

from cusp_agents.consensus import FittedPool
from cusp_agents.consensus.rounds import wave_sizes
from cusp_agents.plans import SHORTHAND, Plan
from cusp_agents.records import Call, Event, Manifest, Round, Trace
from cusp_agents.runner.replays import Replay
from cusp_agents.scenario import Scenario
from cusp_agents.scenario.fit import Fit
from cusp_agents.store import Run, Summary
from cusp_agents.store.journal import Journal
from cusp_agents.store.migrations import stored_settings
from cusp_agents.support.sync import run_sync

_UNUSED = ("description", "kind", "orchestrator", "aggregator", "gate", "carry", "adaptive")
_OF_THIS_DATA = ("path", "split", "config", "sheet", "sample", "seed")


def _source_scenario(manifest: Manifest) -> Scenario:
    """Return the scenario of a run, with the changes of a replay."""
    replayed = manifest.replay.get("settings")
    table = manifest.scenario | (replayed if isinstance(replayed, dict) else {})
    samples = manifest.replay.get("samples")
    return stored_settings(Scenario, table | ({"samples": samples} if samples else {}))


def first_wave(run: Run) -> int | None:
    """Count the samples of the first wave, if the run stopped drawing once its team agreed.

    Later waves depend on members that a policy may not ask, so a policy draws this many always.
    """
    if not run.manifest.asked_team:
        return None
    sizes = wave_sizes(_source_scenario(run.manifest), run.plan.rounds[0])
    return sizes[0] if len(sizes) > 1 else None


def scenario_table(run: Run, fit: Fit | None) -> dict[str, Any]:
    """Give the settings of a run's first round alone, with the members that `fit` needs."""
    scenario = _source_scenario(run.manifest)
    table = scenario.model_dump(mode="json", exclude_defaults=True, exclude={*_UNUSED, *SHORTHAND})
    table.pop("fit", None)
    members = fit.members if fit else run.manifest.agents
    table["subagents"] = {n: spec for n, spec in table["subagents"].items() if n in members}
    table["data"] = {k: v for k, v in table.get("data", {}).items() if k not in _OF_THIS_DATA}
    left_out = {"members", "weight", "probe"}
    direct = run.plan.rounds[0].model_dump(mode="json", exclude_defaults=True, exclude=left_out)
    if samples := first_wave(run):
        direct["samples"] = samples
    return table | {"name": f"{scenario.name}-tuned", "protocol": [direct], "answer_by": "pool"}


def _next_to_hear(rule: FittedPool, round_: Round, trace: Trace) -> list[str]:
    return rule.next_members(round_) or rule.fit.watchers(round_.team_answer.asked, trace.question)


class Rehearsal(Run):
    """Some of a run's questions, answered again from their stored draws. No member is called.

    It shares the run's folder and labels, and is read like any other run.
    """

    def __init__(self, source: Run, fit: Fit | None, items: Container[str]) -> None:
        """Answer `items` under `fit`, or without one under the uniform pool."""
        super().__init__(source.path)
        self._source, self._fit, self._samples = source, fit, first_wave(source)
        manifest = source.manifest
        changes: dict[str, Any] = {"agents": fit.members if fit else manifest.agents, "replay": {}}
        self._plan = Plan(rounds=source.plan.rounds[:1], answer_by="pool")
        self._plan = self._plan.for_schema(source.plan.output_schema)
        if manifest.asked_team:
            scenario = Scenario.model_validate(scenario_table(source, fit) | {"fit": fit})
            changes |= {"scenario": scenario.model_dump(mode="json"), "gate": ""}
            self._plan = scenario.plan
        else:
            scoring = {
                key: manifest.setting(key) for key in manifest.scoring if key != "aggregator"
            }
            changes["scoring"] = scoring | {"fit": fit and fit.model_dump(mode="json")}
        self.manifest = manifest.model_copy(update=changes)
        self._summaries = {each.id: each for each in source.summaries() if each.id in items}
        self._answered = run_sync(self._answer_all())

    def events(self, item: str) -> list[Event]:
        """List a question's calls and verdicts, without the draws of later waves."""
        events = super().events(item)
        for place, event in enumerate(events):
            if self._samples and isinstance(event, Call) and event.slot.role == "subagent":
                draws = {n: draw for n, draw in event.draws.items() if n <= self._samples}
                events[place] = event.model_copy(update={"draws": draws})
        return events

    def read(self, summary: Summary) -> Trace | None:
        """Return the trace of a question under the policy."""
        return self._answered.get(summary.id)

    async def _answer_all(self) -> dict[str, Trace]:
        source, answered = self._source, {}
        changes: dict[str, object] = {"fit": self._fit}
        if source.manifest.setting("aggregator") not in (None, "uniform"):
            changes["aggregator"] = "uniform"
        replay = Replay(source, (), None, changes)
        try:
            for item in self._summaries:
                old = source.trace(item)
                verdicts = [] if old.question.choices else source.events(item)
                with Journal(item, verdicts, retry_failed=True).opened():
                    answered[item] = await self._answer(replay, old)
        finally:
            await replay.aclose()
        return answered

    async def _answer(self, replay: Replay, old: Trace) -> Trace:
        """Hear the members one stage after another, as the team's graph does."""
        if not old.rounds:
            return old
        if self._fit is None:
            return await replay.replay_trace(self._cut(old, self.manifest.agents))
        rule, heard, trace = FittedPool(self._fit, self._plan), list[str](), old
        so_far = Round(step=0)
        while wanted := [name for name in _next_to_hear(rule, so_far, old) if name not in heard]:
            heard += wanted
            trace = await replay.replay_trace(self._cut(old, heard))
            so_far = trace.rounds[0]
        return trace

    def _cut(self, trace: Trace, heard: list[str]) -> Trace:
        """Keep the first round, with the first wave of the members that were heard."""
        opinions = [
            opinion.model_copy(update={"samples": opinion.samples[: self._samples]})
            for opinion in trace.rounds[0].opinions
            if opinion.agent in heard
        ]
        unused = dict.fromkeys(["probe", "examination", "answer_examination"])
        first = trace.rounds[0].model_copy(update=unused | {"opinions": opinions, "planned": heard})
        return trace.model_copy(update={"plan": self._plan, "rounds": [first], "direct": None})
