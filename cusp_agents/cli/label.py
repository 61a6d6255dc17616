"""`cusp label`: add or correct a run's golds and fields."""

import csv
import io
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cusp_agents.cli.calibrate import Delta, FromRound, OverRounds, SignalName
from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.errors import InputError
from cusp_agents.support.outputs import replacing
from cusp_agents.support.text import counted, one_line, printable, spreadsheet_cell

if TYPE_CHECKING:
    from cusp_agents.calibration.picking import LabellingQueue

_LISTED = 20


def command(
    run: RunPath,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="Rows with an id, and an answer or other fields."),
    ] = None,
    unsettled: Annotated[
        bool,
        typer.Option(
            "--unsettled",
            help="Print the answers that could not be graded, as CSV to fill in and give as FILE.",
        ),
    ] = False,
    count: Annotated[
        int | None,
        typer.Option(
            "--next", metavar="N", min=0, help="Print a sheet of the N most worth labelling."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write that sheet to a file.")
    ] = None,
    risk: Annotated[
        float | None,
        typer.Option(metavar="A", help="The risk to pick for: by default as before, or 0.1."),
    ] = None,
    delta: Delta = 0.1,
    signal: SignalName = None,
    over: OverRounds = "mean",
    from_round: FromRound = None,
    selected: Annotated[
        bool,
        typer.Option(
            "--selected", help="These questions are no random sample: calibrate leaves them out."
        ),
    ] = False,
    answer_format: Annotated[
        Literal["auto", "letter", "text", "index0", "index1", "yes_no", "set", "sequence", "box"],
        typer.Option(help="How the file gives its answers."),
    ] = "auto",
    withdraw_blank: Annotated[
        bool, typer.Option("--withdraw-blank", help="A blank answer makes a question unlabelled.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add or correct gold answers and fields, or pick the questions most worth labelling."""
    from cusp_agents.evaluation.labelling import label, unsettled_rows

    if [file is not None, unsettled, count is not None].count(True) != 1:
        raise InputError("give one of a FILE of labels, --next N and --unsettled")
    if count is not None:
        options = {"delta": delta, "signal": signal, "over": over, "from_round": from_round}
        _pick(run, count, risk, options, out, as_json)
        return
    if out or risk is not None or signal or from_round is not None:
        raise InputError("--out, --risk, --signal and --from-round go with --next: leave them out")
    if file is None:
        _print_rows(list(unsettled_rows(run)), as_json)
        return
    done = label(
        run,
        file,
        source="selected" if selected else "file",
        answer_format=answer_format,
        withdraw_blank=withdraw_blank,
    )
    for line in done.notes:
        note(f"note: {one_line(line)}")
    if done.unknown:
        note(
            f"note: {len(done.unknown):,} ids are no finished question of the run and were left "
            f"out, first {done.unknown[0]!r}; if it gains them, repeat this command"
        )
    if as_json:
        print_json(done.model_dump(mode="json"))
        return
    settled = f"Grades settled: {done.settled:,}. " if done.settled else ""
    settled += f"Fields reviewed: {done.reviewed:,}. " if done.reviewed else ""
    print(
        f"Golds added: {done.added:,}. Corrected: {len(done.corrected):,}. {settled}"
        f"Questions with new fields: {done.fields:,}. Unchanged: {done.unchanged:,}."
    )
    for each in done.corrected[:_LISTED]:
        print(printable(one_line(f"{each.id}: {each.was} -> {each.now or '(unlabelled)'}")))
    if len(done.corrected) > _LISTED:
        print(f"and {len(done.corrected) - _LISTED:,} more, which --json lists")


def _pick(
    path: Path,
    count: int,
    risk: float | None,
    options: dict[str, Any],
    out: Path | None,
    as_json: bool,
) -> None:
    from cusp_agents.calibration.picking import next_to_label
    from cusp_agents.evaluation.sheets import check_sheet_output, write_sheet
    from cusp_agents.store import open_run

    run = open_run(path)
    if out:
        check_sheet_output(run, out)
    queue = next_to_label(run, count, risk, **options)
    if out:
        with replacing(out) as file:
            write_sheet(run, queue.questions, file)
    if as_json:
        print_json(queue.model_dump(mode="json"))
    elif count and not out:
        write_sheet(run, queue.questions, sheet := io.StringIO())
        print(printable(sheet.getvalue()), end="")
    for line in _progress(queue, shlex.quote(str(path))):
        note(line)
    if queue.questions:
        sheet_name = shlex.quote(str(out)) if out else "SHEET"
        note(f"next: fill in each answer, then `cusp label {shlex.quote(str(path))} {sheet_name}`")


def _progress(queue: "LabellingQueue", run: str) -> Iterator[str]:
    labels = counted(queue.labels, "label")
    if queue.random:
        yield f"The run has {labels}, and these are drawn at random, as any part may count."
        yield f"When the sample is complete: `cusp calibrate {run} {queue.flags}`."
        return
    if queue.coverage:
        yield (
            f"With {labels}, {queue.coverage:.0%} of the questions are certified at a risk of "
            f"{queue.risk:g}. If that is enough, stop: `cusp calibrate {run} {queue.flags}`."
        )
    else:
        yield f"With {labels}, nothing is certified yet at a risk of {queue.risk:g}."
    if queue.next_coverage is None:
        yield "More labels are unlikely to certify more."
    else:
        yield f"About {queue.more_needed:,} more may certify {queue.next_coverage:.0%}."


def _print_rows(rows: list[dict[str, str]], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows(map(spreadsheet_cell, row) for row in [rows[0], *map(dict.values, rows)])
    else:
        note("note: there is nothing to list")
