"""Printing a report or a comparison, for `cusp eval` and `cusp compare`."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from cusp_agents.cli.output import console, plain
from cusp_agents.support.text import one_line

if TYPE_CHECKING:
    from cusp_agents.evaluation import report


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


FormatOption = Annotated[Format, typer.Option("--format", help="What to print.")]
Resamples = Annotated[int, typer.Option(metavar="N", help="Bootstrap resamples.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the resamples.")]


def _drawn(table: "report.Table") -> Table:
    from cusp_agents.evaluation.formats import cell_parts

    drawn = Table(box=None, pad_edge=False, header_style="dim")
    drawn.add_column(plain(table.heading), overflow="fold")
    for column in table.columns:
        side = "left" if column.form == "text" else "right"
        drawn.add_column(plain(column.label), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        parts = (cell_parts(row.cells.get(column.name), column.form) for column in table.columns)
        # A narrow window breaks a cell before its interval, and never inside it.
        cells = (
            Text.assemble(figure, (f" {ends.replace(' ', '')}" if ends else "", "dim"))
            for figure, ends in parts
        )
        drawn.add_row(plain(one_line(row.label)), *cells)
    return drawn


def print_findings(findings: "report.Findings", form: Format) -> None:
    """Print to standard output."""
    from cusp_agents.evaluation.formats import FORMATS, basis, tables_of

    if form is not Format.table:
        sys.stdout.write(FORMATS[form.value](findings))
        return
    out = console()
    if not out.is_terminal:
        out.width = max(out.width, 140)
    out.print(plain(one_line(findings.title), "bold"), plain(basis(findings)), sep="\n")
    for note in findings.notes:
        out.print(plain(f"Note: {one_line(note)}", "yellow"), soft_wrap=True)
    for table in tables_of(findings):
        out.print("", plain(table.title, "bold"), sep="\n")
        out.print(_drawn(table))
        for note in table.notes:
            out.print(plain(note, "dim"), soft_wrap=True)
