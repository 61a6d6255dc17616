"""One pass over a run, which keeps the little that an evaluation needs."""

from collections.abc import Callable, Iterator

from cusp_agents.errors import RunError
from cusp_agents.evaluation.items import traces_by_id
from cusp_agents.records import Trace
from cusp_agents.store import Run
from cusp_agents.store.independence import independent_groups

Progress = Callable[[str, int, int], None]  # a stage's name, the steps done, and all its steps


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def read(run: Run, keep: Callable[[Trace], None], progress: Progress = silent) -> list[str]:
    """Give each trace to `keep`, in the order of the ids, and return each one's group."""
    ids: list[str] = []

    def traces() -> Iterator[Trace]:
        for trace in traces_by_id(run):
            keep(trace)
            ids.append(trace.question.id)
            progress(f"Reading {run.path.name}", len(ids), len(run))
            yield trace

    groups = independent_groups(run, traces())
    if not ids:
        raise RunError(f"{run.path} has no finished question yet: let it run, or resume it")
    return [groups[id] for id in ids]
