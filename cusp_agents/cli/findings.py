"""Printing a report or a comparison, for `cusp eval` and `cusp compare`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Table
from rich.text import Text

from cusp_agents.cli.output import console, note, plain
from cusp_agents.support.text import one_line, printable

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
_LOG_EVERY = 5.0  # seconds between lines, where there is no terminal for a bar


@contextmanager
def stages() -> Iterator[Callable[[str, int, int], None]]:
    """Shows how far an evaluation is: a bar in a terminal, and an occasional line in a log."""
    errors, logged = console(stderr=True), time.monotonic()
    parts = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(24)
    bar = Progress(*parts, MofNCompleteColumn(), console=errors, transient=True)
    task = bar.add_task("", total=None)

    def show(stage: str, done: int, total: int) -> None:
        nonlocal logged
        if errors.is_terminal:
            bar.update(task, description=printable(stage), completed=done, total=total)
        elif time.monotonic() - logged >= _LOG_EVERY:
            logged = time.monotonic()
            note(f"{stage}: {done:,} of {total:,}")

    with bar if errors.is_terminal else nullcontext():
        yield show


def _drawn(table: "report.Table") -> Table:
    from cusp_agents.evaluation.formats import cell_parts

    drawn = Table(box=None, pad_edge=False, header_style="dim")
    longest = max((len(word) for row in table.rows for word in row.label.split()), default=0)
    drawn.add_column(plain(table.heading), overflow="fold", min_width=min(longest, 24))
    for column in table.columns:
        side = "left" if column.form == "text" else "right"
        drawn.add_column(plain(column.label), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        parts = (cell_parts(row.cells.get(each.name), row.form_in(each)) for each in table.columns)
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
        out.width = max(out.width, 180)
    out.print(plain(one_line(findings.title), "bold"))
    for line in [*findings.headlines, *[""] * bool(findings.headlines), basis(findings)]:
        out.print(plain(one_line(line)), soft_wrap=True)
    for line in findings.notes:
        out.print(plain(f"Note: {one_line(line)}", "yellow"), soft_wrap=True)
    for table in tables_of(findings):
        out.print("", plain(one_line(table.title), "bold"), sep="\n")
        out.print(_drawn(table))
        for line in table.notes:
            out.print(plain(one_line(line), "dim"), soft_wrap=True)
