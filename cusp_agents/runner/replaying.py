"""`replay`: a stored run clustered and pooled again, into a new run, with no subagent call."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.calibration.seen import fit_of
from cusp_agents.consensus import Policy, create_aggregator
from cusp_agents.consensus.objects import round_of
from cusp_agents.errors import InputError, RunError
from cusp_agents.judges import Judge, create_judge, with_prefilter, wrap_judge
from cusp_agents.judges.base import close_judge
from cusp_agents.judges.grading import grade_with_judge
from cusp_agents.judges.llm import LlmJudge
from cusp_agents.plans import Plan
from cusp_agents.records import Manifest, Opinion, Round, Trace
from cusp_agents.records.manifest import COMPARISON_RULES
from cusp_agents.runner.observer import Observer
from cusp_agents.scenario import load_scenario
from cusp_agents.scenario.prompts import Prompts
from cusp_agents.scenario.specs import Scenario
from cusp_agents.signals import team_trace
from cusp_agents.store import Run, RunWriter, as_run, open_run
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.journal import Journal
from cusp_agents.store.migrations import stored_settings
from cusp_agents.store.reader import holds_a_run
from cusp_agents.support.secrecy import storable
from cusp_agents.support.sync import run_sync
from cusp_agents.support.validation import suggest

ORIGINAL_EVIDENCE = (
    "This is a replay: classes and scores are new, but later instructions, the probes and the "
    "final answers still follow the evidence that was handed back in the original run."
)
_POLICY_KEYS = ("min_valid", "normalize")


class _Replay:
    """The changes to make to each trace of `source`."""

    def __init__(
        self, source: Run, models: Sequence[str], samples: int | None, changes: Mapping[str, object]
    ) -> None:
        manifest = source.manifest
        for name in models:
            if name not in manifest.agents:
                raise InputError(f"the run has no model '{name}'; {suggest(name, manifest.agents)}")
        for key in changes:
            if key not in _POLICY_KEYS and key.split(".")[0] != "judge":
                raise InputError(f"a replay cannot set {key}: only judge.*, min_valid or normalize")
        if samples is not None and samples < 1:
            raise InputError("samples must be at least 1")
        held = (len(o.samples) for trace in source for r in trace.rounds for o in r.opinions)
        if samples is not None and not any(count >= samples for count in held):
            raise InputError(f"no subagent of {source.path} has {samples} samples: ask for fewer")
        self.source, self._fit = source, fit_of(source)
        self.models = [name for name in manifest.agents if name in models or not models]
        self.samples = samples
        earlier = manifest.replay.get("settings")
        stored = earlier if isinstance(earlier, dict) else manifest.scenario or manifest.scoring
        shared = {**manifest.scenario, **stored}
        keys = (*_POLICY_KEYS, "judge", "prompts", "profile", "run_on")
        table = {key: shared[key] for key in keys if shared.get(key)}
        before = stored_settings(Scenario, {"kind": "static", "samples": limits.SAMPLES, **table})
        # The old judge's model and options are not those of another kind.
        fresh = (
            {"judge": {"profile": None, "classes": before.judge.classes}}
            if "judge.kind" in changes
            else {}
        )
        self.settings = load_scenario(before, {**fresh, **changes})
        self.same_judge = not RunIdentity.of(before.judge).compare(
            RunIdentity.of(self.settings.judge)
        )
        self.judge = self._judge(manifest)
        self._memory = wrap_judge(self.judge)
        self.changes: dict[str, JsonValue] = {
            "of": f"{manifest.name} {manifest.created}",
            "models": list(self.models),
            "samples": samples,
            "settings": self.settings.model_dump(mode="json", include={*_POLICY_KEYS, "judge"}),
        }

    def _judge(self, manifest: Manifest) -> Judge:
        settings, spec = self.settings, self.settings.judge
        if spec.kind != "llm":
            return create_judge(spec)
        prompts = Prompts(settings.prompts, spec.profile or settings.profile)
        known = [
            digest for name, digest in manifest.prompts.items() if name.endswith("judge.jinja")
        ]
        self.same_judge &= not known or prompts.hashes["judge.jinja"] in known
        return with_prefilter(LlmJudge(spec, None, prompts, run_on=settings.run_on == "read"), spec)

    def manifest(self) -> Manifest:
        before = self.source.manifest
        notes = [ORIGINAL_EVIDENCE] if not self.source.plan.is_static else []
        return before.model_copy(
            update={
                "name": f"{before.name}-replay",
                "created": "",
                "made_by": "replay",
                "comparison_rules": COMPARISON_RULES,
                "agents": self.models,
                "replay": self.changes,
                "notes": list(dict.fromkeys([*before.notes, *notes])),
            }
        )

    def _kept(self, opinion: Opinion) -> Opinion:
        samples = opinion.samples[: self.samples]
        return opinion.model_copy(
            update={"samples": samples, "error": None if samples else opinion.error}
        )

    async def _round(self, old: Round, choices: list[str], plan: Plan) -> Round:
        new = await round_of(
            [self._kept(opinion) for opinion in old.opinions if opinion.agent in self.models],
            plan.schema_of(plan.at(old.step or 0)),
            choices=choices if old.multiple_choice else (),
            judge=self._memory and self._memory.in_round(old.index),
            context=old.instruction,
            policy=Policy.of(self.settings),
            planned=[name for name in old.planned if name in self.models],
        )
        kept = ("index", "instruction", "step", "crop", "handed_back", "probe")
        return new.model_copy(update={name: getattr(old, name) for name in kept})

    async def trace(self, old: Trace) -> Trace:
        plan, question = old.plan or self.source.plan, old.question
        rounds: list[Round] = []
        for round_ in old.rounds:
            pooled = await self._round(round_, question.choices, plan)
            rounds.append(create_aggregator(fit=self._fit, plan=plan).conclude(pooled, rounds))
        new = team_trace(old).model_copy(update={"rounds": rounds, "decision": None})
        if plan.answer_by == "pool" and rounds:
            answer = rounds[-1].team_answer
            new = new.model_copy(update={"answer": answer})
        if not self.same_judge:  # the old judge's grades are not this one's
            question = question.model_copy(update={"judged": {}})
        return await grade_with_judge(
            new, question, self._memory if self.settings.judge.grades else None
        )


async def _copy(replay: _Replay, old: Trace, writer: RunWriter, target: Run) -> Trace:
    source, item = replay.source, old.question.id
    for digest in old.question.images:
        if image := source.image(digest):
            writer.add_image(image)
    stored = target.events(item)
    # Another judge, or the same under other settings, must not be served the old verdicts.
    kept = (e for e in source.events(item) if replay.same_judge or e.slot.role != "judge")
    for event in (copied := [event for event in kept if event not in stored]):
        writer.add_event(event)
    with Journal(item, [*stored, *copied], writer.add_event, retry_failed=True).opened():
        return await replay.trace(old)


async def areplay(
    run: Run | str | Path,
    out: str | Path,
    *,
    models: Sequence[str] = (),
    samples: int | None = None,
    overrides: Mapping[str, object] | None = None,
    observer: Observer | None = None,
) -> Run:
    """`replay`, for async code."""
    source, observer = as_run(run), observer or Observer()
    changes = _Replay(source, models, samples, overrides or {})
    try:
        with RunWriter(out) as writer:
            found = open_run(out) if holds_a_run(out) else None
            if found is not None and storable(found.manifest.replay) != storable(changes.changes):
                raise RunError(f"{out} holds another run: choose a new folder with --out")
            writer.write_manifest(changes.manifest())
            target = open_run(out)
            done = {summary.id for summary in target.scan()}
            observer.started(len(source), len(done))
            for old in source.traces():
                if old.question.id not in done:
                    writer.add_trace(new := await _copy(changes, old, writer, target))
                    observer.finished(new)
    finally:
        await close_judge(changes.judge)
    for problem in source.problems:
        observer.note(problem)
    return open_run(out)


def replay(
    run: Run | str | Path,
    out: str | Path,
    *,
    models: Sequence[str] = (),
    samples: int | None = None,
    overrides: Mapping[str, object] | None = None,
    observer: Observer | None = None,
) -> Run:
    """Cluster and pool a run again, into the new run `out`. The same call again resumes.

    In a trajectory, later rounds still follow the original evidence.

    Args:
        models: Keep these subagents alone.
        samples: Keep each subagent's first so many samples.
        overrides: Another judge (`judge.*`), `min_valid` or `normalize`.
    """
    return run_sync(
        areplay(run, out, models=models, samples=samples, overrides=overrides, observer=observer)
    )
