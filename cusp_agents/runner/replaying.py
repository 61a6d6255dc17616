"""`replay`: a stored run clustered and pooled again, into a new run, with no subagent call."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.consensus import Policy, form_round
from cusp_agents.consensus.answers import pooled_answer
from cusp_agents.errors import InputError, RunError
from cusp_agents.judges import create_judge
from cusp_agents.judges.base import close_judge
from cusp_agents.judges.remembering import remembering
from cusp_agents.records import Manifest, Opinion, Round, Trace
from cusp_agents.replies.grading import graded
from cusp_agents.runner.observer import Observer
from cusp_agents.scenario import JudgeSpec, load_scenario
from cusp_agents.scenario.specs import Scenario
from cusp_agents.signals import team_trace
from cusp_agents.store import Run, RunWriter, as_run, open_run
from cusp_agents.store.journal import Journal
from cusp_agents.support.secrecy import storable
from cusp_agents.support.sync import run_sync
from cusp_agents.support.validation import suggest, validate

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
        self.source = source
        self.models = [name for name in manifest.agents if name in models or not models]
        self.samples = samples
        earlier = manifest.replay.get("settings")
        stored = earlier if isinstance(earlier, dict) else manifest.scenario or manifest.scoring
        table = {key: stored[key] for key in (*_POLICY_KEYS, "judge") if stored.get(key)}
        self.settings = validate(
            Scenario, {"kind": "static", "samples": limits.SAMPLES, **table}, str(source.path)
        )
        if "judge.kind" in changes:  # the old judge's model and options are not the new one's
            self.settings = self.settings.model_copy(update={"judge": JudgeSpec()})
        self.settings = load_scenario(self.settings, changes)
        self.judge = create_judge(self.settings.judge)
        self._memory = remembering(self.judge)
        self.changes: dict[str, JsonValue] = {
            "of": f"{manifest.name} {manifest.created}",
            "models": list(self.models),
            "samples": samples,
            "settings": self.settings.model_dump(mode="json", include={*_POLICY_KEYS, "judge"}),
        }

    def manifest(self) -> Manifest:
        before = self.source.manifest
        notes = [ORIGINAL_EVIDENCE] if before.kind == "trajectory" else []
        return before.model_copy(
            update={
                "name": f"{before.name}-replay",
                "created": "",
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

    async def _round(self, old: Round, choices: Sequence[str]) -> Round:
        new = await form_round(
            [self._kept(opinion) for opinion in old.opinions if opinion.agent in self.models],
            choices=choices,
            judge=self._memory and self._memory.in_round(old.index),
            context=old.instruction,
            policy=Policy.of(self.settings),
        )
        kept = ("index", "instruction", "handed_back", "probe")
        return new.model_copy(update={name: getattr(old, name) for name in kept})

    async def trace(self, old: Trace) -> Trace:
        static, question = self.source.manifest.kind == "static", old.question
        choices = question.choices
        rounds = [
            await self._round(round_, choices if static or round_.multiple_choice else ())
            for round_ in old.rounds
        ]
        new = team_trace(old).model_copy(update={"rounds": rounds, "decision": None})
        if static and rounds:
            new = new.model_copy(update={"answer": pooled_answer(rounds[0], bool(choices))})
        return graded(new, question)


async def _copy(replay: _Replay, old: Trace, writer: RunWriter, target: Run) -> Trace:
    source, item = replay.source, old.question.id
    for digest in old.question.images:
        if image := source.image(digest):
            writer.add_image(image)
    stored = target.events(item)
    for event in (copied := [event for event in source.events(item) if event not in stored]):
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
            found = writer.existing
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
