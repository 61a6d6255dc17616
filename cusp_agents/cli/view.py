"""`cusp view` and `cusp export`: a run in the browser, or as a file to send."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from cusp_agents.cli.options import RunPath
from cusp_agents.cli.output import note
from cusp_agents.errors import InputError
from cusp_agents.support.outputs import check_output, replacing, starts_with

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
) -> None:
    """Write a run as one HTML file that opens from disk, or as CSV."""
    from rich.filesize import decimal

    from cusp_agents.evaluation.frames import CSV_START, write_csv
    from cusp_agents.store import open_run
    from cusp_agents.viewer.export import open_for_export, write_html
    from cusp_agents.viewer.page import HTML_START

    _check_arguments(other, html, csv)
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


def _check_arguments(other: Path | None, html: Path | None, csv: Path | None) -> None:
    if html is None and csv is None:
        raise InputError("nothing to write: give --html FILE, --csv FILE or both")
    if html == _STDOUT:
        raise InputError("--html writes a file: name one")
    if html is not None and csv is not None and html.resolve() == csv.resolve():
        raise InputError("--html and --csv name the same file: give each its own")
    if other is not None and csv is not None:
        raise InputError("--csv takes one run: export each by itself")
