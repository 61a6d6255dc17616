"""The fields of a structured answer, as a table for the terminal."""

from collections.abc import Mapping

from rich.table import Table
from rich.text import Text

from cusp_agents.replies.fielded import FieldScore
from cusp_agents.support.text import listed, one_line, printable


def remarks(score: FieldScore) -> str:
    """All that should be known of a field beside its scores."""
    found = {
        f"wrong: expected {score.expected}": score.correct is False,
        "held back": score.withheld,
        "degraded": score.degraded and not score.error,
        f"{listed(score.dissenters)} dissent{'s' * (len(score.dissenters) == 1)}": score.dissenters,
        str(score.error): score.error,
    }
    return "; ".join(remark for remark, holds in found.items() if holds)


def render_fields(fields: Mapping[str, FieldScore]) -> Table:
    """A row for each field."""
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    for label in ("Field", "Answer", "Doubt", "U", "D", ""):
        table.add_column(label, overflow="fold", no_wrap=label in ("Doubt", "U", "D"))
    for name, score in fields.items():
        signals = score.doubt, score.uncertainty, score.conflict
        figures = ("-" if value is None else f"{value:.2f}" for value in signals)
        cells = name, score.answer or "-", *figures, remarks(score)
        style = "red" if score.correct is False or score.error else "yellow" * bool(score.withheld)
        table.add_row(*(Text(printable(one_line(cell))) for cell in cells), style=style)
    return table
