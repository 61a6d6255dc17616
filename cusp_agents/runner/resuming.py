"""Deciding whether a stored run may be continued, and which of its questions are finished."""

from cusp_agents.errors import RunError
from cusp_agents.graph import Team
from cusp_agents.records import DataInfo, Manifest, ModelInfo
from cusp_agents.scenario import Scenario
from cusp_agents.scenario.identity import differences, essentials
from cusp_agents.store import Run
from cusp_agents.support.seeds import fingerprint

_REMEDY = "undo the change, or start a new run with --out"


def manifest_of(team: Team, data: DataInfo) -> Manifest:
    """The manifest of a new run, but for its models."""
    return Manifest(
        name=team.scenario.name,
        kind=team.scenario.kind,
        agents=list(team.scenario.subagents),
        scenario=team.scenario.model_dump(mode="json"),
        prompts=team.prompts.hashes,
        gate=fingerprint(team.gate.model_dump(mode="json")) if team.gate else "",
        data=data,
    )


def refuse_changes(run: Run, now: Manifest) -> None:
    """Raise `RunError`, naming the difference, unless `now` gives the results that `run` has."""
    before = run.manifest
    if run.problems:
        raise RunError(f"cannot resume {run.path}: {run.problems[0]}; start a new run with --out")
    if not before.scenario or before.replay:
        raise RunError(f"{run.path} was not made by `cusp run`: choose another --out")
    settings = (essentials(Scenario.model_validate(m.scenario), m.prompts) for m in (before, now))
    if changed := differences(*settings):
        raise RunError(f"{run.path} was made with other settings ({changed}): {_REMEDY}")
    if before.gate != now.gate:
        raise RunError(f"{run.path} was made with another gate file: {_REMEDY}")
    if before.data.fingerprint != now.data.fingerprint:
        raise RunError(
            f"{run.path} was made from other data ({now.data.source or 'the question'} differs in "
            f"content from {before.data.source or 'the question'} as it was then): {_REMEDY}"
        )


def refuse_other_weights(run: Run, models: list[ModelInfo]) -> None:
    """Raise `RunError` if a model's name now stands for other weights."""
    known = {(m.backend, m.model, m.revision) for m in run.manifest.models if m.revision}
    names = {entry[:2] for entry in known}
    for model in models:
        name = (model.backend, model.model)
        if model.revision and name in names and (*name, model.revision) not in known:
            raise RunError(
                f"{run.path} was made with another revision of '{model.model}' "
                f"(it is now {model.revision[:12]}): {_REMEDY}"
            )


def finished_ids(run: Run, *, retry_failed: bool) -> set[str]:
    """The questions that need no more work.

    One that never started, for want of its image, is tried again: the file may be there now.
    """
    finished = set()
    for summary in run.scan():
        trace = run.read(summary)
        if trace and (trace.usage or not trace.error) and not (retry_failed and summary.retryable):
            finished.add(summary.id)
        else:
            finished.discard(summary.id)
    return finished
