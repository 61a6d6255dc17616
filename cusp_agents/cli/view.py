"""`cusp view`: a run in the browser."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from cusp_agents.cli.options import RunPath
from cusp_agents.cli.output import note

OtherRun = Annotated[
    Path | None,
    typer.Argument(metavar="[OTHER]", help="A second run to compare with.", show_default=False),
]


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this very terminal."""
    return sys.platform in ("darwin", "win32") or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )


def command(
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
