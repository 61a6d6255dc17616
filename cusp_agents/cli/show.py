"""`cusp show`: a trace, or a run's questions, in the terminal."""

from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import console, note, print_json
from cusp_agents.errors import InputError

if TYPE_CHECKING:
    from cusp_agents.store import Run


def command(
    run: RunPath,
    item: Annotated[
        str | None, typer.Argument(metavar="[ITEM]", help="A question's id.", show_default=False)
    ] = None,
    round_: Annotated[
        int | None,
        typer.Option("--round", metavar="N", help="Only this round (from 0), with every class."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a question round by round, or list a run's questions."""
    from cusp_agents.store import open_run
    from cusp_agents.viewer.terminal import render_trace, select_round

    opened = open_run(run)
    if item is None and round_ is not None:
        if len(opened) != 1:
            raise InputError("--round needs a question: name one, as in `cusp show RUN ITEM`")
        item = opened.summaries()[0].id
    if item is None:
        _list(opened, as_json)
        return
    trace = opened.trace(item)
    if as_json:
        shown = trace if round_ is None else select_round(trace, round_)
        print_json(shown.model_dump(mode="json"))
    else:
        console().print(render_trace(trace, round_))


def _list(run: "Run", as_json: bool) -> None:
    from cusp_agents.viewer.listing import mean_signal, render_listing
    from cusp_agents.viewer.wording import counted

    summaries = run.summaries()
    if as_json:
        for summary in summaries:
            fields = summary.model_dump(mode="json", exclude={"offset", "length"})
            fields["uncertainty"] = mean_signal(summary, "uncertainty")
            fields["conflict"] = mean_signal(summary, "conflict")
            print_json(fields)
    elif summaries:
        out = console()
        out.print(render_listing(summaries, out.width), soft_wrap=True)
        grades = [summary.correct for summary in summaries if summary.correct is not None]
        right = f", {sum(grades):,} of {len(grades):,} labelled right" if grades else ""
        note(f"{counted(len(summaries), 'question')}{right}; `cusp show RUN ITEM` opens one")
    for line in [*run.manifest.notes, *run.shortfalls()]:
        note(f"note: {line}")
