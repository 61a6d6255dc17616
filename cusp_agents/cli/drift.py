"""`cusp drift`: whether a run's scores or members have changed, or a guarantee has failed."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cusp_agents.cli.calibrate import share_text
from cusp_agents.cli.options import AsJson
from cusp_agents.cli.output import note, print_json
from cusp_agents.errors import InputError
from cusp_agents.support.text import counted, one_line, printable

if TYPE_CHECKING:
    from cusp_agents.calibration.monitor import Alarm, Drift


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="[GATE] RUN", help="A file of `cusp calibrate`, and a run."),
    ],
    alpha: Annotated[
        float, typer.Option(metavar="A", help="The chance of a false alarm, over all checks.")
    ] = 0.05,
    since: Annotated[
        str | None,
        typer.Option(metavar="ID|TIME", help="Watch from this question, or from 2026-01-31T08:00."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with status 1 on an alarm, or a void gate.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Watch a run's scores and members, and test a gate on any random labels. Run it any time."""
    from cusp_agents.calibration.monitor import drift

    if len(paths) > 2:
        raise InputError("give a gate and a run, or a run alone")
    found = drift(paths[0] if len(paths) == 2 else None, paths[-1], alpha, since=since)
    for change in found.changes:
        note(f"note: {change}")
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        print("\n".join(printable(one_line(line)) for line in _lines(found)))
    if check and (found.drifted or found.void):
        raise typer.Exit(1)


def _lines(found: "Drift") -> Iterator[str]:
    verdict = "Drift" if found.drifted else "No drift found"
    yield (
        f"{verdict} in {counted(found.questions, 'independent question')} "
        f"(p = {found.p_value:.2g}; the chance of ever a false alarm is {100 * found.alpha:g}%)."
    )
    yield from (_alarm_text(alarm, found.signal) for alarm in found.alarms)
    if found.accepted_now:
        yield f"Accepted in the calibration: {share_text(found.accepted_then)}"
        yield f"Accepted in this run: {share_text(found.accepted_now)}"
        yield f"Errors among those with random labels: {share_text(found.errors)}"
    if found.outside:
        yield f"Without a score, or outside the calibrated health: {found.outside:,}"
    if found.void:
        yield f"The gate accepts nothing, since {found.void}."
    elif found.drifted and found.accepted_now:
        yield "The guarantee may not hold: mend the cause, or calibrate again."


def _alarm_text(alarm: "Alarm", signal: str) -> str:
    promise = "The guarantee" if alarm.name == signal else f"The guarantee on {alarm.name}"
    before, after = ("none" if v is None else f"{v:.2f}" for v in (alarm.before, alarm.after))
    change = {
        "scores": f"The scores have changed: mean {alarm.name} went from {before} to {after}",
        "member": f"{alarm.name} has changed: its agreement with the others went from "
        f"{before} to {after}",
        "guarantee": f"{promise} is refuted: errors are {after}, against a risk of {before}",
    }
    return f"{change[alarm.kind]} (from about question {alarm.began}, found at {alarm.found})."
