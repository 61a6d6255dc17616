"""Tables: a header under some title rows, and then records. CSV, and VLMEvalKit's kind of it."""

import csv
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cusp_agents import limits
from cusp_agents.backends.image_sources import is_inline
from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.fields import NAMES, is_known, named_columns, plain_name
from cusp_agents.datasets.text import TextLine, text_lines
from cusp_agents.errors import DataError, LimitError
from cusp_agents.scenario.specs import DataSpec

TITLE_ROWS = 50  # searched for the header
_DELIMITERS = ",;\t|"
_EXCEL_DELIMITER = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)

Rows = Callable[[], Iterator[Row]]


class NoHeader(DataError):
    """No row of a table can be its header."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} has no header with a column 'question': add one, or name yours in "
            "data.columns.question, or give every row one question in data.question"
        )


def header_names(cells: Sequence[str]) -> list[str]:
    """The plain names of a row's cells, if it were the header."""
    return [plain_name(cell) for cell in cells[: limits.COLUMNS + 1]]


def _mapped(spec: DataSpec) -> set[str]:
    return {name for names in named_columns(spec.columns).values() for name in names}


def is_read(name: str, spec: DataSpec) -> bool:
    """Whether the column of this plain name becomes part of a question."""
    return is_known(name) or name in _mapped(spec)


def header_score(names: Sequence[str], spec: DataSpec) -> int:
    """How many of `names` are read, or 0 if they cannot be the header."""
    needed = {*NAMES["question"], *_mapped(spec), *(NAMES["image"] if spec.question else ())}
    return 0 if needed.isdisjoint(names) else sum(is_read(name, spec) for name in set(names))


def check_header(source: object, names: Sequence[str], spec: DataSpec) -> None:
    """Refuse a header that is too wide, or that has a column which we read twice."""
    if len(names) > limits.COLUMNS:
        raise LimitError(f"{source} has over {limits.COLUMNS:,} columns: remove those not needed")
    for name in names:
        if is_read(name, spec) and names.count(name) > 1:
            raise DataError(f"{source} has two columns named {name!r}: keep one")


def table_row(
    place: str, names: list[str], cells: Sequence[str], problem: str | None = None
) -> Row | None:
    """A record's row; None if it is empty or repeats the header."""
    empty = not any(cell.strip() for cell in cells)
    if not problem and (empty or header_names(cells[: len(names)]) == names):
        return None
    return Row(
        place, {name: cell for name, cell in zip(names, cells, strict=False) if name}, problem
    )


def read_csv(path: Path, spec: DataSpec) -> Source:
    """Read one question from each record, under a header that has a column for the question."""
    notes: list[str] = []
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    head = list(islice(text_lines(path, spec.encoding, notes), TITLE_ROWS))
    number, delimiter, names = _header(path, head, spec)

    def rows() -> Iterator[Row]:
        lines = islice(text_lines(path, spec.encoding), number, None)
        for first, cells, problem in _records(path, lines, delimiter):
            if any(cell.strip() for cell in cells[len(names) :]):
                problem = problem or (
                    f"the row has {len(cells)} cells and the header {len(names)}: "
                    f"put quotes round a cell that holds {delimiter!r}"
                )
            if row := table_row(f"{path}, line {first}", names, cells, problem):
                yield row

    if "index" in names and _is_vlmevalkit(rows):
        return Source([path], lambda: _link_images(rows), path.parent, notes=notes)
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
            names = header_names(cells)
            if score := header_score(names, spec):
                found.append((score, -line.number, delimiter, names))
    if not found:
        raise NoHeader(path)
    _, number, delimiter, names = max(found, key=lambda option: option[:2])
    check_header(path, names, spec)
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


def _is_vlmevalkit(rows: Rows) -> bool:
    """Whether the first rows have an index, and an image in bare base64."""
    cells = (_cell(row, "image") for row in islice(rows(), 50) if "index" in row.fields)
    return any(is_inline(cell.lstrip("['\" ")) and "data:" not in cell[:9] for cell in cells)


def _link_images(rows: Rows) -> Iterator[Row]:
    """Give a row whose image is another row's index that image. Such rows form a group."""
    wanted = {cell for row in rows() if len(cell := _cell(row, "image")) <= 64} - {""}
    # SQLite's nameless database spills to a temporary file, so the images need not fit in memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as images:
        images.execute("CREATE TABLE images (id TEXT PRIMARY KEY, image TEXT)")
        for row in rows() if wanted else ():
            if (index := _cell(row, "index")) in wanted:
                pair = (index, _cell(row, "image"))
                images.execute("INSERT OR IGNORE INTO images VALUES (?, ?)", pair)
        for row in rows():
            fields, index, image = dict(row.fields), _cell(row, "index"), _cell(row, "image")
            if fields.keys().isdisjoint(NAMES["id"]):
                fields["id"] = index
            owner = image if image in wanted else index
            if found := images.execute(
                "SELECT image FROM images WHERE id = ?", (owner,)
            ).fetchone():
                fields = {"group": owner} | fields | {"image": found[0]}
            yield replace(row, fields=fields)


def _cell(row: Row, name: str) -> str:
    text = "" if row.problem else str(row.fields.get(name, ""))
    return text.strip().removesuffix(".0")
