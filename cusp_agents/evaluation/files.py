"""Writing findings to a folder: the tables in every format, and the plots as PNG."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cusp_agents.evaluation.formats import FORMATS
from cusp_agents.evaluation.report import Findings, Line, Plot
from cusp_agents.store.files import replace_file
from cusp_agents.support.outputs import check_output
from cusp_agents.support.text import one_line, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUFFIXES = {"json": "json", "csv": "csv", "markdown": "md", "latex": "tex"}
# Okabe and Ito's colours, with a dash pattern each, so that colour alone carries nothing.
_STYLES = (("#0072B2", "-"), ("#D55E00", "--"), ("#009E73", "-."), ("#CC79A7", ":"), ("#000", "-"))
_MARKERS = "osD^vPX"


def _draw(axes: "Axes", line: Line, index: int, *, marked: bool) -> None:
    colour, dashes = ("#999", ":") if line.reference else _STYLES[index % len(_STYLES)]
    y, low, high = (np.array(v, np.float64) for v in (line.y, line.low, line.high))
    marker = _MARKERS[index % len(_MARKERS)] if marked and not line.reference else ""
    label = " " + printable(one_line(line.label))[:60].replace("$", r"\$")  # "_x" would be hidden
    (drawn,) = axes.plot(line.x, y, c=colour, marker=marker, markersize=5, label=label)
    drawn.set(linestyle=dashes if line.joined else "", zorder=2 + 1 / (1 + index))  # first on top
    if line.low and line.joined and len(line.x) > 1:
        axes.fill_between(line.x, low, high, color=colour, alpha=0.12, linewidth=0)
    elif line.low:
        axes.vlines(line.x, low, high, color=colour, alpha=0.5)


def plot_png(plot: Plot) -> bytes:
    """Draw a plot as a PNG."""
    from matplotlib.figure import Figure

    figure = Figure((5.2 * len(plot.panels), 4), dpi=130, layout="constrained")
    figure.suptitle(plot.title, parse_math=False)
    for axes, panel in zip(
        figure.subplots(1, len(plot.panels), squeeze=False)[0], plot.panels, strict=True
    ):
        for index, line in enumerate(panel.lines):
            _draw(axes, line, index, marked=panel.discrete or panel.marked)
        if panel.discrete:
            ticks = sorted({x for line in panel.lines for x in line.x})
            axes.set_xticks(ticks[:: 1 + len(ticks) // 14])
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
        if panel.log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        if all(line.joined for line in panel.lines):
            axes.legend(framealpha=0.9, edgecolor="none", fontsize="small")
        elif not figure.legends:  # among separate points, its markers would pass for data
            figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _is_in_a_report(path: Path) -> bool:
    try:
        values = json.loads(path.with_name("report.json").read_bytes())
    except ValueError:
        return False
    return isinstance(values, dict) and "tables" in values


def save(findings: Findings, folder: str | Path, *, plots: bool = True) -> list[Path]:
    """Write report.json, .csv, .md and .tex, and a picture of each plot, and return the paths."""
    contents = {f"report.{_SUFFIXES[n]}": write(findings).encode() for n, write in FORMATS.items()}
    contents |= {f"{plot.name}.png": plot_png(plot) for plot in findings.plots if plots}
    for name in contents:  # an earlier report.json vouches for the files beside it
        check_output(Path(folder, name), "report", _is_in_a_report)
    for name, data in contents.items():
        replace_file(Path(folder, name), data)
    return [Path(folder, name) for name in contents]
