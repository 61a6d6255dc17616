"""`replay`: a stored run clustered and pooled again, into a new run, with no subagent call."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from cusp_agents.consensus import Policy, create_aggregator
from cusp_agents.consensus.claims import claim_round, round_from_replies
from cusp_agents.consensus.objects import round_of
from cusp_agents.errors import InputError
from cusp_agents.judges import Judge, create_judge, with_prefilter, wrap_judge
from cusp_agents.judges.base import close_judge
from cusp_agents.judges.grading import grade_with_judge
from cusp_agents.judges.llm import LlmJudge
from cusp_agents.judges.wrappers import JournalledJudge
from cusp_agents.plans import ADAPTIVE_WAVES, DIRECT, Plan, RoundPlan
from cusp_agents.records import Manifest, Opinion, Round, Trace
from cusp_agents.runner.observer import Observer
from cusp_agents.scenario import Scenario, load_scenario
from cusp_agents.scenario.prompts import Prompts
from cusp_agents.store import Run, as_run, open_run
from cusp_agents.store.identity import RunIdentity, pooling_settings
from cusp_agents.store.journal import Journal
from cusp_agents.store.recorder import Recorder
from cusp_agents.support.secrecy import withheld_option
from cusp_agents.support.sources import source_digest
from cusp_agents.support.sync import run_sync
from cusp_agents.support.validation import suggest

_KEPT = ("index", "instruction", "step", "crop", "handed_back", "probe")  # of each round
ORIGINAL_EVIDENCE = (
    "This is a replay: classes and scores are new, but later instructions, the probes and the "
    "final answers still follow the evidence that was handed back in the original run."
)
FIRST_WAVE = (
    f"Each member keeps its first {ADAPTIVE_WAVES[0]} samples. The original drew more where its "
    "whole team was split, which these members would not do alone."
)
_CHANGEABLE = ("aggregator", "fit", "judge", "min_valid", "normalize")


def _check_subset(source: Run, models: Sequence[str], samples: int | None) -> None:
    agents = source.manifest.agents
    for name in models:
        if name not in agents:
            raise InputError(f"the run has no model '{name}'; {suggest(name, agents)}")
    if samples is None:
        return
    if samples < 1:
        raise InputError("samples must be at least 1")
    held = (len(o.samples) for trace in source for r in trace.rounds for o in r.opinions)
    if not any(count >= samples for count in held):
        raise InputError(f"no subagent of {source.path} has {samples} samples: ask for fewer")


def _changed_settings(before: Scenario, plan: Plan, overrides: Mapping[str, object]) -> Scenario:
    for key in overrides:
        if key.split(".")[0] not in _CHANGEABLE:
            raise InputError(
                f"a replay cannot set {key}: only aggregator, fit, judge.*, min_valid or normalize"
            )
    resets: dict[str, object] = {}
    if "judge.kind" in overrides:  # the old judge's model and options are not another kind's
        resets["judge"] = {"profile": None, "classes": before.judge.classes}
    if "aggregator" in overrides:
        if plan.answer_by != "pool" or plan.output_schema:
            raise InputError(
                "an aggregator would change nothing here, where an orchestrator answers or "
                "fields are pooled: replay a run whose pool gives a plain answer"
            )
        resets["fit"] = None
    elif ":" in before.aggregator:  # a folder from elsewhere must not decide what code runs here
        rule = Path(before.aggregator).name
        raise InputError(
            f"the run was pooled by code of its own: name it, with --set aggregator={rule}"
        )
    return load_scenario(before, {**resets, **overrides})


def _who_is_asked(settings: Scenario, members: Sequence[str]) -> object:
    """Give the members of each stage, or the user's own rule, which may choose them."""
    if ":" in settings.aggregator:
        return settings.aggregator
    stages = [stage.weights for stage in settings.fit.stages] if settings.fit else [members]
    return [set(stage) for stage in stages]


def _stopped_early(source: Run) -> bool:
    """Say whether the run's numbers of samples depend on how far its whole team agreed."""
    is_adaptive = any(each.adaptive for each in source.plan.rounds)
    return is_adaptive and any(o.samples for t in source for r in t.rounds for o in r.opinions)


class Replay:
    """The changes to make to each trace of `source`."""

    def __init__(
        self, source: Run, models: Sequence[str], samples: int | None, changes: Mapping[str, object]
    ) -> None:
        _check_subset(source, models, samples)
        manifest, before = source.manifest, pooling_settings(source.manifest)
        self._source = source
        self._models = [name for name in manifest.agents if name in models or not models]
        self._samples = samples
        self._settings = settings = _changed_settings(before, source.plan, changes)
        self._rule = create_aggregator(settings.aggregator)
        if settings.fit and "fit" in changes:
            settings.fit.check(dict.fromkeys(self._models, ""))
            settings.fit.trimmed(source.plan)
        asking = _who_is_asked(before, manifest.agents), _who_is_asked(settings, self._models)
        self._keeps_first_wave = not samples and asking[0] != asking[1] and _stopped_early(source)
        if self._keeps_first_wave:
            self._samples = ADAPTIVE_WAVES[0]
        self._is_same_judge = self._judges_as(before)
        self._created: Judge | None = None
        if any(key.startswith("judge") for key in changes):
            self._create_judge()  # so that a wrong name is refused before anything is written

    def _judge_prompts(self) -> Prompts:
        settings = self._settings
        return Prompts(settings.prompts, settings.judge.profile or settings.profile)

    def _judges_as(self, before: Scenario) -> bool:
        """Say whether the judge has the settings and the prompts that it had in the original."""
        spec = self._settings.judge
        if RunIdentity.of(before.judge).compare(RunIdentity.of(spec)):
            return False
        if spec.kind != "llm":
            return True
        hashes, stored = self._judge_prompts().hashes, self._source.manifest.prompts
        for name in ("judge.jinja", "group.jinja"):
            known = [digest for key, digest in stored.items() if key.endswith(name)]
            if known and hashes[name] not in known:
                return False
        return True

    def _create_judge(self) -> Judge:
        spec = self._settings.judge
        if spec.kind != "llm":
            self._created = create_judge(spec)
            return self._created
        if key := withheld_option(spec.model_dump()):
            raise InputError(f"the run does not hold judge.{key}: give it with --set")
        judge = LlmJudge(spec, None, self._judge_prompts(), run_on=self._settings.run_on == "read")
        self._created = with_prefilter(judge, spec)
        return self._created

    @cached_property
    def _judge(self) -> JournalledJudge | None:
        """The judge, made on first use: rounds of multiple choice need none."""
        return wrap_judge(self._created or self._create_judge())

    async def aclose(self) -> None:
        """Release the judge, if one was made."""
        if self._created is not None:
            await close_judge(self._created)

    def manifest(self) -> Manifest:
        """Describe the new run."""
        before, settings = self._source.manifest, self._settings
        stored = settings.model_dump(mode="json", include=set(_CHANGEABLE))
        if settings.fit is None:  # whatever pooled the original, this rule takes its place
            stored |= {"aggregator": settings.aggregator, "fit": None}
        changes: dict[str, JsonValue] = {
            "of": f"{before.name} {before.created}",
            "models": list(self._models),
            "samples": self._samples or before.replay.get("samples"),
            "settings": stored,
        }
        code = {role: digest for role, digest in before.code.items() if role != "aggregator"}
        if digest := source_digest(self._rule):
            code["aggregator"] = digest
        notes = list(before.notes)
        if not self._source.plan.is_static and ORIGINAL_EVIDENCE not in notes:
            notes.append(ORIGINAL_EVIDENCE)
        if self._keeps_first_wave and FIRST_WAVE not in notes:
            notes.append(FIRST_WAVE)
        return before.model_copy(
            update={
                "name": f"{before.name}-replay",
                "made_by": "replay",
                "agents": self._models,
                "replay": changes,
                "code": code,
                "notes": notes,
                "mended": [],
            }
        )

    async def record(self, old: Trace, recorder: Recorder) -> Trace:
        """Copy a question's images and calls into the new run, and add its new trace."""
        source, item = self._source, old.question.id
        recorder.add_images(filter(None, map(source.image, old.question.images)))
        events = recorder.past_events(item)
        stored = list(events)
        for event in source.events(item):
            # Another judge, or the same under other settings, must not be served the old verdicts.
            if event not in stored and (self._is_same_judge or event.slot.role != "judge"):
                recorder.add_event(event)
                events.append(event)
        with Journal(item, events, recorder.add_event, retry_failed=True).opened():
            new = await self.replay_trace(old)
        recorder.add_trace(new)
        return new

    async def replay_trace(self, old: Trace) -> Trace:
        """Class, pool and grade one question again."""
        plan, question, settings = old.plan or self._source.plan, old.question, self._settings
        aggregator = create_aggregator(self._rule, settings.fit, plan)
        rounds: list[Round] = []
        for round_ in old.rounds:
            pooled = await self._replay_round(round_, question.choices, plan)
            rounds.append(aggregator.conclude(pooled, rounds))
        answer = rounds[-1].team_answer if plan.answer_by == "pool" and rounds else old.team_answer
        new = old.model_copy(update={"rounds": rounds, "answer": answer, "decision": None})
        if old.direct:
            direct = await self._replay_round(old.direct, question.choices, DIRECT)
            new = new.model_copy(update={"direct": direct})
        if not self._is_same_judge:  # the old judge's grades are not this one's
            question = question.model_copy(update={"judged": {}})
        grader = self._judge if settings.judge.grades and not question.choices else None
        return await grade_with_judge(new, question, grader)

    async def _replay_round(self, old: Round, choices: list[str], plan: Plan) -> Round:
        judge = None if old.multiple_choice and choices else self._judge
        opinions = [self._keep_samples(each) for each in old.opinions if each.agent in self._models]
        planned = [name for name in old.planned if name in self._models]
        if plan.at(old.step or 0).asks == "claims":
            return await self._replay_claims(old, opinions, planned, plan.at(old.step or 0))
        new = await round_of(
            opinions,
            plan.schema_of(plan.at(old.step or 0)),
            choices=choices if old.multiple_choice else (),
            fit=self._settings.fit,
            judge=judge.in_round(old.index) if judge else None,
            context=old.instruction,
            policy=Policy.of(self._settings),
            planned=planned,
        )
        kept = {name: getattr(old, name) for name in _KEPT}
        for name in ("examination", "answer_examination"):
            if examination := getattr(old, name):
                kept[name] = await self._replay_round(examination, choices, plan)
        return new.model_copy(update=kept)

    async def _replay_claims(
        self, old: Round, opinions: list[Opinion], planned: list[str], plan: RoundPlan
    ) -> Round:
        claims = [claim for part in old.fields.values() if (claim := part.team_answer.claim)]
        reply, policy, judge = old.team_answer.text, Policy.of(self._settings), self._judge
        if plan.support == "replies":
            new = await round_from_replies(
                reply,
                claims,
                opinions,
                judge=judge.in_round(old.index) if judge else None,
                context=old.instruction,
                policy=policy,
                planned=planned,
            )
        else:
            new = claim_round(reply, claims, opinions, policy=policy, planned=planned)
        return new.model_copy(update={name: getattr(old, name) for name in _KEPT})

    def _keep_samples(self, opinion: Opinion) -> Opinion:
        samples = opinion.samples[: self._samples]
        error = None if samples else opinion.error
        return opinion.model_copy(update={"samples": samples, "error": error})


async def areplay(
    run: Run | str | Path,
    out: str | Path,
    *,
    models: Sequence[str] = (),
    samples: int | None = None,
    overrides: Mapping[str, object] | None = None,
    observer: Observer | None = None,
) -> Run:
    """Do what `replay` does, in async code."""
    source, observer = as_run(run), observer or Observer()
    source.require_intact()  # the new run would look whole, and could be certified on
    changes = Replay(source, models, samples, overrides or {})
    try:
        with Recorder(out, changes.manifest()) as recorder:
            earlier = () if recorder.earlier is None else recorder.earlier.traces()
            done = {trace.question.id for trace in earlier}
            observer.started(len(source), len(done))
            for old in source.traces():
                if old.question.id not in done:
                    observer.finished(await changes.record(old, recorder))
            recorder.finish()
    finally:
        await changes.aclose()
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
        overrides: Another judge (`judge.*`), `min_valid`, `normalize`, a `fit`, or an
            `aggregator` such as "rule.py:Median", which takes the place of the run's fit.
    """
    return run_sync(
        areplay(run, out, models=models, samples=samples, overrides=overrides, observer=observer)
    )
