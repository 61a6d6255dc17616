"""A user's own questions as CSV, however a spreadsheet saved them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cusp_agents import limits
from cusp_agents.datasets import tables
from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.text import TextLine, text_lines
from cusp_agents.datasets.vlmevalkit import is_vlmevalkit, linked
from cusp_agents.errors import DataError, LimitError
from cusp_agents.scenario.specs import DataSpec

_DELIMITERS = ",;\t|"
_EXCEL_DELIMITER = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


def read_csv(path: Path, spec: DataSpec) -> Source:
    """One question a record, under a header that has a column for the question."""
    notes: list[str] = []
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    head = list(islice(text_lines(path, spec.encoding, notes), tables.TITLE_ROWS))
    number, delimiter, names = _header(path, head, spec)

    def rows() -> Iterator[Row]:
        lines = islice(text_lines(path, spec.encoding), number, None)
        for first, cells, problem in _records(path, lines, delimiter):
            if any(cell.strip() for cell in cells[len(names) :]):
                problem = problem or (
                    f"the row has {len(cells)} cells and the header {len(names)}: "
                    f"put quotes round a cell that holds {delimiter!r}"
                )
            if row := tables.table_row(f"{path}, line {first}", names, cells, problem):
                yield row

    if "index" in names and is_vlmevalkit(rows):
        return Source([path], lambda: linked(rows), path.parent, notes=notes)
    return Source([path], rows, path.parent, notes=notes)


def _header(path: Path, head: list[TextLine], spec: DataSpec) -> tuple[int, str, list[str]]:
    """The header's line, the delimiter and the columns' names: the line with most known names."""
    stated = _EXCEL_DELIMITER.fullmatch(head[0].text) if head else None
    found = []
    for line in head:
        if line.problem and not line.text:
            raise LimitError(f"{path}, line {line.number}: {line.problem}")
        for delimiter in stated[1] if stated else _DELIMITERS:
            cells = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True), [])
            names = tables.header_names(cells)
            if score := tables.header_score(names, spec):
                found.append((score, -line.number, delimiter, names))
    if not found:
        raise tables.no_header(path)
    _, number, delimiter, names = max(found, key=lambda option: option[:2])
    tables.check_header(path, names, spec)
    return -number, delimiter, names


def _records(
    path: Path, lines: Iterator[TextLine], delimiter: str
) -> Iterator[tuple[int, list[str], str | None]]:
    """Each record's first line, its cells, and why it cannot be used."""
    taken: list[TextLine] = []

    def texts() -> Iterator[str]:
        for line in lines:
            taken.append(line._replace(text=""))
            yield line.text

    reader = csv.reader(texts(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader)
            problem = next((line.problem for line in taken if line.problem), None)
        except StopIteration:
            return
        except csv.Error as error:
            cells, problem = [], f"a quote is out of place ({error}): close it, or double it"
            if len(taken) > 1:  # it has swallowed other rows, which cannot be told apart
                raise DataError(f"{path}, line {taken[0].number}: {problem}") from None
        yield taken[0].number, cells, problem
        taken.clear()
