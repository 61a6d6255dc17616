"""Deciding whether a stored run may be continued, and which of its questions are finished."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from cusp_agents.datasets import Item
from cusp_agents.errors import RunError
from cusp_agents.graph import Team
from cusp_agents.graph.manifests import manifest_of as manifest_of
from cusp_agents.records import Manifest, ModelInfo
from cusp_agents.runner.observer import Observer
from cusp_agents.store import Run
from cusp_agents.store.identity import OVERRIDE, RunIdentity
from cusp_agents.store.reader import holds_a_run, open_run

WENT_ON = "The run went on"
_REMEDY = "undo the change, or start a new run with --out"


def file_digest(source: object) -> str:
    """Hash an image file. The hash is empty if the file is gone, or the data holds the image."""
    if not isinstance(source, str | Path):
        return ""
    try:
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return ""


def as_it_began(team: Team, folder: Path, observer: Observer) -> Team:
    """`team`, with the defaults that held when the run in `folder` was made."""
    if not holds_a_run(folder) or not (before := open_run(folder).manifest).scenario:
        return team
    if changes := RunIdentity.of_run(before).kept_defaults(team.scenario):
        kept = ", ".join(f"{key} = {value}" for key, value in changes.items())
        observer.note(f"{folder} goes on as it began, with {kept}")
    return team.changed(changes)


def _mendable(run: Run) -> list[str]:
    """A role that has given nothing at all may be mended, as none of its replies is kept."""
    return [table for table, ids in run.manifest.unusable.items() if len(ids) == len(run)]


def refuse_changes(run: Run, now: Manifest) -> None:
    """Raise `RunError`, naming the difference, unless `now` gives the results that `run` has."""
    before = run.manifest
    if run.problems:
        raise RunError(f"cannot resume {run.path}: {run.problems[0]}; start a new run with --out")
    if before.made_by != "run":
        raise RunError(f"{run.path} was not made by `cusp run`: choose another --out")
    mended = tuple(f"{table}." for table in _mendable(run))
    then, is_now = (
        RunIdentity.of_run(each).only(lambda key: not key.startswith(mended))
        for each in (before, now)
    )
    if changed := then.compare(is_now).setup:
        raise RunError(f"{run.path} was made with other settings ({changed}): {_REMEDY}")
    if before.gate != now.gate:
        raise RunError(f"{run.path} was made with another gate file: {_REMEDY}")
    if before.data.fingerprint != now.data.fingerprint:
        raise RunError(
            f"{run.path} was made from other data ({now.data.source or 'the question'} differs in "
            f"content from {before.data.source or 'the question'} as it was then): {_REMEDY}"
        )


def edited_parts(run: Run, now: Manifest) -> list[str]:
    """The user's code that is not what it was."""
    mended = _mendable(run)
    return (
        RunIdentity(code=run.manifest.code)
        .only(lambda k: k not in mended)
        .compare(RunIdentity(code=now.code))
        .drift
    )


def replaced_images(run: Run, items: Iterable[Item], finished: set[str]) -> list[str]:
    """The finished questions that have an image whose file holds other bytes than it did."""
    replaced = []
    for item in (item for item in items if item.images and item.question.id in finished):
        before = run.trace(item.question.id).question.image_files
        digests = zip(before, map(file_digest, item.images), strict=False)
        replaced += [item.question.id] * any(was and now and was != now for was, now in digests)
    return replaced


def allowed(run: Run, changes: list[str], allow: bool) -> list[str]:
    """A note of each change in what makes the draws, or `RunError` unless the user allows them."""
    if changes and not allow:
        raise RunError(f"since {run.path} was made, {'; '.join(changes)}: {_REMEDY}, or {OVERRIDE}")
    return [f"{WENT_ON} after {len(run):,} questions, though {change}" for change in changes]


def refuse_other_weights(run: Run, models: list[ModelInfo], allow: bool = False) -> list[str]:
    """`allowed`, for each model whose name now stands for other weights."""
    return allowed(
        run,
        RunIdentity(models=run.manifest.models).compare(RunIdentity(models=models)).drift,
        allow,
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
    return finished.difference(*run.manifest.unusable.values())
