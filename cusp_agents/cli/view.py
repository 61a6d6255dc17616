"""`cusp view` and `cusp export`: a run in the browser, or as a file to send."""

import os
import sys
from collections import Counter
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from threading import Thread
from typing import Annotated, TextIO

import typer

from cusp_agents.cli.options import RunPath
from cusp_agents.cli.output import note
from cusp_agents.errors import InputError
from cusp_agents.support.outputs import check_output, replacing, starts_with
from cusp_agents.support.text import counted

OtherRun = Annotated[
    Path | None,
    typer.Argument(metavar="[OTHER]", help="A second run to compare with.", show_default=False),
]


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this very terminal."""
    return sys.platform in ("darwin", "win32") or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )


def view_command(
    run: RunPath,
    other: OtherRun = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Listen on this port; 0 is any free one."),
    ] = None,
    open_: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the page in your browser.")
    ] = True,
) -> None:
    """See a run, or two side by side, in the browser. It follows a run that is still going."""
    import webbrowser

    from cusp_agents.viewer.server import Viewer
    from cusp_agents.viewer.source import ShownRun

    sources = [ShownRun(path) for path in (run, other) if path is not None]
    with Viewer(sources, port) as viewer, suppress(KeyboardInterrupt):
        print(viewer.url, flush=True)
        note("The viewer is at that address; Ctrl-C stops it.")
        if open_ and _has_desktop():
            Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
        viewer.serve_forever()


_STDOUT = Path("-")


def export_command(
    run: RunPath,
    other: OtherRun = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the viewer and the run as one file."),
    ] = None,
    csv: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row per question and round; - prints them."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column of the data to put in the page. Repeatable."),
    ] = None,
    review: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write a CSV row for each held-back field or answer, for cusp label.",
        ),
    ] = None,
    objects: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write the finished objects: a table if .csv, else JSON Lines; - prints them.",
        ),
    ] = None,
    gate: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The gate for --review and --objects, in place of the run's."
        ),
    ] = None,
) -> None:
    """Write a run as one HTML file or as CSV, or what a person must review, or its objects."""
    from rich.filesize import decimal

    from cusp_agents.evaluation.frames import CSV_START, write_csv
    from cusp_agents.store import open_run
    from cusp_agents.viewer.export import open_for_export, write_html
    from cusp_agents.viewer.page import HTML_START

    _check_arguments(other, gate, {"html": html, "csv": csv, "review": review, "objects": objects})
    if review is not None:
        _export_review(run, review, gate)
    if objects is not None:
        _export_objects(run, objects, gate)
    sources = open_for_export([run, other] if other else [run], column or ())
    starts = {html: HTML_START, csv: CSV_START}
    targets = [path for path in starts if path is not None and path != _STDOUT]
    for path in targets:
        check_output(path, "export", starts_with(starts[path]))
    if html is not None:
        with replacing(html) as file:
            write_html(sources, file)
    if csv == _STDOUT:
        write_csv(open_run(run), sys.stdout)
    elif csv is not None:
        with replacing(csv) as file:
            write_csv(open_run(run), file)
    for path in targets:
        note(f"wrote {path} ({decimal(path.stat().st_size)})")
    for line in (line for source in sources for line in source.run.shortfalls()):
        note(f"note: {line}")


def _output(path: Path) -> AbstractContextManager[TextIO]:
    return nullcontext(sys.stdout) if path == _STDOUT else replacing(path)


def _export_review(run: Path, path: Path, gate: Path | None) -> None:
    from cusp_agents.evaluation.review import is_blank_review, write_review

    check_output(path, "sheet with nothing filled in", is_blank_review)
    with _output(path) as file:
        count = write_review(run, file, gate)
    note(f"wrote {path}: {counted(count, 'row')} to review")
    if count:
        note(f"next: give each a correction, or yes under confirmed, then cusp label {run} {path}")


def _export_objects(run: Path, path: Path, gate: Path | None) -> None:
    from cusp_agents.evaluation import review

    check_output(path, "export of objects", review.is_objects_file)
    objects = list(review.finished_objects(run, gate))
    write = review.write_table if path.suffix.lower() == ".csv" else review.write_lines
    with _output(path) as file:
        write(objects, file)
    counts = Counter(each.status for each in objects)
    note(f"wrote {path}: " + ", ".join(f"{count:,} {status}" for status, count in counts.items()))


def _check_arguments(other: Path | None, gate: Path | None, files: dict[str, Path | None]) -> None:
    given = {flag: path.resolve() for flag, path in files.items() if path is not None}
    if not given:
        raise InputError("nothing to write: give --html, --csv, --review or --objects a FILE")
    if files["html"] == _STDOUT:
        raise InputError("--html writes a file: name one")
    if len(set(given.values())) < len(given):
        raise InputError("two outputs name the same file: give each its own")
    if other is not None and (alone := given.keys() - {"html"}):
        raise InputError(f"--{min(alone)} takes one run: export each by itself")
    if gate is not None and given.keys().isdisjoint(("review", "objects")):
        raise InputError("--gate is for --review and --objects: give one of them")
