"""`cusp replay`: a run clustered and pooled again."""

from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.options import AsJson, Overrides, RunPath, parse_overrides
from cusp_agents.cli.output import note
from cusp_agents.cli.run import report


def command(
    run: RunPath,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The new run's folder.")],
    judge: Annotated[
        str | None, typer.Option(metavar="KIND", help="Another judge: exact, nli or llm.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A subagent to keep. Repeat for more.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Keep each subagent's first N samples.")
    ] = None,
    settings: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Cluster and pool a run again, into a new run, with no subagent call."""
    from cusp_agents.cli.progress import Display
    from cusp_agents.runner.replaying import ORIGINAL_EVIDENCE, replay

    changes = ({"judge.kind": judge} if judge else {}) | parse_overrides(settings)
    with Display() as display:
        new = replay(
            run, out, models=model or (), samples=samples, overrides=changes, observer=display
        )
    if ORIGINAL_EVIDENCE in new.manifest.notes:
        note(f"note: {ORIGINAL_EVIDENCE}")
    report(new, as_json)
