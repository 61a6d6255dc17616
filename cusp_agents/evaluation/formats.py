"""Findings as CSV, Markdown and LaTeX. Names from users and models stay text in each."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import astuple

from cusp_agents.evaluation.report import Cell, Comparison, Findings, Form, Table
from cusp_agents.metrics.bootstrap import Estimate
from cusp_agents.support.text import one_line, printable, spreadsheet_cell

_PATTERNS = {
    "score": ".3f",
    "share": ".1%",
    "difference": "+.3f",
    "points": "+.1%",
    "count": ",.0f",
    "number": ",.2f",
}
_MARKDOWN = re.compile(
    r"(?P<interval>\[[\d.+-]{1,9}, [\d.+-]{1,9}\](?![(:]))|[\\`*\[\]<>|&!$~]|(?<!\w)_|_(?!\w)"
)
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "–": "--",
    "µ": r"$\mu$",
}


def cell_parts(cell: Cell, form: Form) -> tuple[str, str]:
    """Write a cell's figure, and its interval if it has one."""
    if cell is None or isinstance(cell, str):
        return printable(one_line(cell or "")), ""
    pattern = _PATTERNS.get("count" if isinstance(cell, int) and form == "score" else form, "g")
    if not isinstance(cell, Estimate):
        return format(cell, ".4f" if form == "number" and 0 < cell < 1 else pattern), ""
    if cell.value is None:
        return "undefined", ""
    ends = [format(end, pattern).rstrip("%") for end in (cell.low, cell.high) if end is not None]
    return format(cell.value, pattern), f"[{', '.join(ends)}]" if ends else ""


def written(cell: Cell, form: Form) -> str:
    """Write a cell's figure and interval as one text."""
    return " ".join(filter(None, cell_parts(cell, form)))


def basis(findings: Findings) -> str:
    """Say what the figures rest on."""
    independent = findings.independent or findings.questions
    return (
        f"{findings.questions:,} questions, {independent:,} independent, {findings.labelled:,} "
        f"labelled. In brackets: 95% intervals from {findings.resamples:,} bootstrap resamples of "
        "the independent questions."
    )


def tables_of(findings: Findings) -> list[Table]:
    """List every table, with a comparison's flipped questions as the last."""
    flips = [findings.flip_table()] if isinstance(findings, Comparison) else []
    return [*findings.tables, *flips]


def _grid(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    lines = [[table.heading, *(column.label for column in table.columns)]]
    for row in table.rows:
        cells = (written(row.cells.get(each.name), row.form_in(each)) for each in table.columns)
        lines.append([row.label, *cells])
    return [[escape(printable(one_line(text))) for text in line] for line in lines]


def _escaped(found: re.Match[str]) -> str:
    return found["interval"] or f"\\{found[0]}"


def _markdown_text(text: str) -> str:
    if re.fullmatch(r"[\d\s.,%+\[\]-]*", text):
        return text
    return _MARKDOWN.sub(_escaped, printable(one_line(text)))


def as_markdown(findings: Findings) -> str:
    """Write a page with every table."""
    headlines = "\n".join(f"- {_markdown_text(line)}" for line in findings.headlines)
    blocks = [f"# {_markdown_text(findings.title)}", _markdown_text(findings.verdict)]
    blocks += [headlines, basis(findings)]
    blocks += ["\n".join(f"- {_markdown_text(note)}" for note in findings.notes)]
    for table in tables_of(findings):
        head, *rows = _grid(table, _markdown_text)
        lines = (f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *rows])
        blocks += [f"## {_markdown_text(table.title)}", "\n".join(lines)]
        blocks += map(_markdown_text, table.notes)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in printable(one_line(text)))


def as_latex(findings: Findings) -> str:
    """Write a `table` environment for each table. They need the booktabs package."""
    opening = [*findings.headlines, basis(findings), *findings.notes]
    lines = [f"% {printable(one_line(line))}" for line in opening]
    for table in tables_of(findings):
        head, *rows = (" & ".join(line) + r" \\" for line in _grid(table, _latex_text))
        caption = _latex_text(" ".join([f"{table.title}.", *table.notes]))
        lines += ["", r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\toprule", head]
        lines += [r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def as_csv(findings: Findings) -> str:
    """Write a line for each cell of each table, unrounded."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["table", "row", "column", "value", "low", "high"])
    for table in tables_of(findings):
        for row in table.rows:
            for column, cell in row.cells.items():
                figures = astuple(cell) if isinstance(cell, Estimate) else (cell, None, None)
                line = [table.name, row.name, column, *figures]
                writer.writerow(spreadsheet_cell(v) if isinstance(v, str) else v for v in line)
    return text.getvalue()


def as_json(findings: Findings) -> str:
    """Write one line of JSON, with the data of the plots."""
    return findings.model_dump_json(ensure_ascii=True) + "\n"


FORMATS = {"json": as_json, "csv": as_csv, "markdown": as_markdown, "latex": as_latex}
