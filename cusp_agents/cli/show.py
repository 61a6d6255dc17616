"""`cusp show`: a trace, or a run's questions, in the terminal."""

from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import console, note, plain, print_json
from cusp_agents.errors import InputError
from cusp_agents.support.text import counted, one_line

if TYPE_CHECKING:
    from cusp_agents.causes import Cause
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
    cause: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="List the wrong answers of this cause, or of `any`."),
    ] = None,
) -> None:
    """Show a question round by round, or list a run's questions."""
    from cusp_agents.causes import cause_of
    from cusp_agents.store import open_run
    from cusp_agents.viewer.terminal import render_trace, select_round

    opened = open_run(run)
    if cause is not None and (item, round_) != (None, None):
        raise InputError("--cause filters the list of questions: give it no ITEM and no --round")
    if cause is not None:
        _list_causes(opened, cause, as_json)
        return
    if item is None and round_ is not None:
        if len(opened) != 1:
            raise InputError("--round needs a question: name one, as in `cusp show RUN ITEM`")
        item = opened.summaries()[0].id
    if item is None:
        _list(opened, as_json)
        return
    trace = opened.trace(item)
    if as_json and round_ is not None:
        print_json(select_round(trace, round_).model_dump(mode="json"))
    elif as_json:
        print_json(trace.model_dump(mode="json") | {"cause": _as_json(cause_of(trace))})
    else:
        console().print(render_trace(trace, round_))


def _as_json(cause: "Cause | None") -> dict[str, object] | None:
    names = ("kind", "role", "members", "sentence")
    return {name: getattr(cause, name) for name in names} if cause else None


def _list_causes(run: "Run", kind: str, as_json: bool) -> None:
    from cusp_agents.causes import CAUSES, cause_of
    from cusp_agents.store.rows import is_unsettled, read_rows

    if kind not in (kinds := [*CAUSES, "any"]):
        raise InputError(f"there is no cause '{kind}': choose from {', '.join(kinds)}")
    # By field, as `cusp eval` counts them.
    rows = list(read_rows(run, by_field=True, extras={"cause": cause_of}))
    causes = {row.id: cause for row in rows if (cause := row.extras["cause"])}
    chosen, out = {id: c for id, c in causes.items() if kind in (c.kind, "any")}, console()
    for id, cause in chosen.items():
        if as_json:
            print_json({"id": id, "cause": _as_json(cause)})
        else:
            out.print(plain(f"{one_line(id)}  {cause.kind}  {cause.sentence}"), soft_wrap=True)
    advice = f". {CAUSES[kind].advice}" if chosen and kind in CAUSES else ""
    is_mixed = any(is_unsettled(row.answer) for row in rows if row.id in causes)
    noun = "wrong or unsettled answer" if is_mixed else "wrong answer"
    note(f"{len(chosen):,} of {counted(len(causes), noun)}{advice}")
    for line in run.shortfalls():
        note(f"note: {line}")


def _list(run: "Run", as_json: bool) -> None:
    from cusp_agents.viewer.listing import mean_signal, render_listing, team_summaries

    summaries = run.summaries() if as_json else team_summaries(run)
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
        if unsettled := sum(summary.unsettled for summary in summaries):
            right += f" and {unsettled:,} unsettled"
        note(f"{counted(len(summaries), 'question')}{right}; `cusp show RUN ITEM` opens one")
    for line in [*run.manifest.notes, *run.shortfalls()]:
        note(f"note: {line}")
