"""`cusp label`: add or correct a run's golds and fields."""

import csv
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from cusp_agents.cli.options import AsJson, RunPath
from cusp_agents.cli.output import note, print_json
from cusp_agents.errors import InputError
from cusp_agents.support.text import one_line, printable, spreadsheet_cell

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
    """Add or correct gold answers and fields, with no model call. The former ones are kept."""
    from cusp_agents.evaluation.labelling import label, unsettled_rows

    if unsettled and file is None:
        _print_rows(list(unsettled_rows(run)), as_json)
        return
    if unsettled or file is None:
        raise InputError("give either a FILE of labels or --unsettled")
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


def _print_rows(rows: list[dict[str, str]], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows(map(spreadsheet_cell, row) for row in [rows[0], *map(dict.values, rows)])
    else:
        note("note: there is nothing to list")
