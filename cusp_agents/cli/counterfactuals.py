"""`cusp counterfactuals`: asking the models what the record cannot tell of a wrong answer."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from cusp_agents.cli.options import AllowChanges, AsJson, Overrides, RunPath, parse_overrides
from cusp_agents.cli.output import console, note, print_json

if TYPE_CHECKING:
    from cusp_agents.causes import Cause
    from cusp_agents.store import Run


def _causes(run: "Run") -> list["Cause"]:
    from cusp_agents.causes import cause_of

    return [*filter(None, map(cause_of, run))]


def command(
    run: RunPath,
    scenario: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The run's scenario, if it has code or secret options."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take at most N wrong answers.")
    ] = None,
    settings: Overrides = None,
    allow_changes: AllowChanges = False,
    as_json: AsJson = False,
) -> None:
    """Ask the models what would have mended each wrong answer, to settle its cause."""
    from cusp_agents.causes import CAUSES
    from cusp_agents.cli.progress import Display
    from cusp_agents.runner.counterfactuals import ask_counterfactuals
    from cusp_agents.store import open_run

    opened, changes = open_run(run), parse_overrides(settings)
    changes |= {"allow_changes": True} if allow_changes else {}
    before = Counter(cause.kind for cause in _causes(opened))
    with Display() as display:
        new = ask_counterfactuals(
            opened, scenario, overrides=changes, limit=limit, observer=display
        )
    causes = _causes(opened)
    after, left = Counter(c.kind for c in causes), sum(bool(c.unasked) for c in causes)
    if as_json:
        print_json({"stored": new, "unsettled": left, "before": before, "after": after})
    elif causes:
        table = Table("Cause", "Before", "After", box=None, pad_edge=False, header_style="dim")
        for kind in (kind for kind in CAUSES if kind in before + after):
            table.add_row(f"{CAUSES[kind].label} ({kind})", f"{before[kind]:,}", f"{after[kind]:,}")
        console().print(table)
    more = f"; the same command takes up the {left:,} that are unsettled" * bool(left)
    note(f"counterfactuals stored: {new:,}; wrong answers: {len(causes):,}{more}")
