"""`cusp eval`, `cusp compare` and `cusp counterfactuals`: how good a run is, and why."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Table
from rich.text import Text

from cusp_agents.cli.options import AllowChanges, AsJson, Overrides, RunPath, parse_overrides
from cusp_agents.cli.output import console, note, plain, print_json
from cusp_agents.errors import InputError, StorageError
from cusp_agents.support.text import one_line, printable

if TYPE_CHECKING:
    from cusp_agents.causes import Cause
    from cusp_agents.evaluation import report
    from cusp_agents.store import Run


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
    """Show how far an evaluation is: a bar in a terminal, and an occasional line in a log."""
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


def _rich_table(table: "report.Table") -> Table:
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


def _print_table(out: Console, table: "report.Table") -> None:
    out.print("", plain(one_line(table.title), "bold"), sep="\n")
    out.print(_rich_table(table))
    for line in table.notes:
        out.print(plain(one_line(line), "dim"), soft_wrap=True)


def print_findings(
    findings: "report.Findings", form: Format, only: Collection[str] | None = None
) -> None:
    """Print the findings. In a terminal's form, `only` names the tables to show."""
    from cusp_agents.evaluation.formats import FORMATS, basis, tables_of

    if form is not Format.table:
        sys.stdout.write(FORMATS[form.value](findings))
        return
    out = console()
    if not out.is_terminal:
        out.width = max(out.width, 180)
    out.print(plain(one_line(findings.title), "bold"))
    if findings.verdict:
        out.print(plain(findings.verdict), "", sep="\n", soft_wrap=True)
    headlines = findings.headlines if only is None else findings.warnings
    for line in [*headlines, basis(findings)]:
        out.print(plain(one_line(line)), soft_wrap=True)
    for line in findings.notes:
        out.print(plain(f"Note: {one_line(line)}", "yellow"), soft_wrap=True)
    for table in tables_of(findings):
        if only is None or table.name in only:
            _print_table(out, table)
    if only is not None:
        others = ", ".join(table.name for table in findings.tables if table.name not in only)
        out.print("", plain(f"More with --table NAME or --all: {others}", "dim"), sep="\n")
    if findings.next_command:
        out.print(plain(f"Next: {findings.next_command}"), soft_wrap=True)


def _chosen_tables(findings: "report.Findings", names: list[str], by: list[str]) -> list[str]:
    """Name the tables to print: the main one unless others are named, and those asked for."""
    main = "best_member" if "best_member" in findings else "summary"
    chosen = [findings[name].name for name in names or [main]]
    return [*chosen, "ablation", *(f"by_{field}" for field in by)]


def eval_command(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="A run's folder, or several to set side by side."),
    ],
    ablation: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The same questions, with the other hand_back."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For the files; for one run, by default RUN/report."),
    ] = None,
    plots: Annotated[bool, typer.Option("--plots/--no-plots", help="Draw the plots.")] = True,
    form: FormatOption = Format.table,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Add the figures by a field's values. Repeatable."),
    ] = None,
    risk: Annotated[
        float, typer.Option(metavar="A", help="The share of errors at which coverage is given.")
    ] = 0.1,
    tables: Annotated[
        list[str] | None,
        typer.Option("--table", metavar="NAME", help="Print this table. Repeatable."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every table.")] = False,
    paper: Annotated[
        bool,
        typer.Option("--paper", help="Print the paper's tables, with its figures beside ours."),
    ] = False,
) -> None:
    """Say how good a team is, against its best member.

    Every table is also written as JSON, CSV, Markdown and LaTeX, with plots.
    Several runs give one table, with each run's paired gains over the first.
    """
    from cusp_agents.evaluation import evaluate, save, tabulate

    first, *others = runs
    if others and (ablation or paper):
        flag = "--ablation" if ablation else "--paper"
        raise InputError(f"{flag} goes with one run: name only that one")
    with stages() as progress:
        one_run = partial(evaluate, first, ablation=ablation, paper=paper)
        measure = partial(tabulate, runs) if others else one_run
        findings = measure(
            resamples=resamples, seed=seed, by=by or (), risk=risk, progress=progress
        )
    named = [*(tables or []), *(t.name for t in findings.tables if t.name.startswith("paper_"))]
    only = None if everything or others else _chosen_tables(findings, named, by or [])
    print_findings(findings, Format.json if as_json else form, only)
    if others and not out:
        note("note: --out FOLDER also writes this table, and a plot of accuracy against cost")
        return
    try:
        paths = save(findings, out or first / "report", plots=plots)
    except StorageError:
        if out:
            raise
        note(f"note: {first} cannot be written, so there are no files: name a folder with --out")
    else:
        note(f"wrote {', '.join(path.name for path in paths)} in {paths[0].parent}")


def compare_command(
    a: Annotated[Path, typer.Argument(metavar="RUN_A", help="The run to compare with.")],
    b: Annotated[Path, typer.Argument(metavar="RUN_B", help="The run that is judged.")],
    form: FormatOption = Format.table,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compare two runs with paired intervals, and list the questions that flipped."""
    from cusp_agents.evaluation import compare

    print_findings(compare(a, b, resamples=resamples, seed=seed), Format.json if as_json else form)


def _causes(run: "Run") -> list["Cause"]:
    from cusp_agents.causes import cause_of

    return [*filter(None, map(cause_of, run))]


def counterfactuals_command(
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
    if allow_changes:
        changes["allow_changes"] = True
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
    more = f"; the same command takes up the {left:,} that are unsettled" if left else ""
    note(f"counterfactuals stored: {new:,}; wrong answers: {len(causes):,}{more}")
