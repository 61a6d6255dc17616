"""A user's own questions in a spreadsheet: Excel's formats and OpenDocument's."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from cusp_agents import limits
from cusp_agents.datasets import tables
from cusp_agents.datasets.base import Row, Source
from cusp_agents.errors import DataError, LimitError
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import suggest

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]{0,200}>')
_PERCENT_STYLE = re.compile(rb'<xf numFmtId="(?:9|10)"[^<>]{0,200}xfId|formatCode="[0#.,]{1,20} ?%')
_TOO_LARGE = "save the sheet as CSV, which may be of any size"


def read_workbook(path: Path, spec: DataSpec) -> Source:
    """The sheet `spec.sheet`, or else the first visible one with a header for questions."""
    try:
        notes = list(_inspect(path))
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [book.get_sheet_by_name(name) for name in _sheet_names(book, path, spec)]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        cause = one_line(str(error))[:160]
        raise DataError(f"cannot read {path} as a workbook ({cause}): save it again") from None
    headed = [(sheet, header) for sheet in sheets if (header := _header(sheet, spec))]
    if not headed:
        raise tables.no_header(path)
    (sheet, (number, names)), *others = headed
    if others:
        unread = ", ".join(repr(other.name) for other, _ in others)
        notes.append(f"Only the sheet {sheet.name!r} was read; for {unread}, set data.sheet")
    source = f"{path}, sheet {sheet.name!r}"
    tables.check_header(source, names, spec)
    rows: list[Row] = []
    dated: dict[str, str] = {}
    for line, values in enumerate(_values(sheet)[number:], number + 1):
        place = f"{source}, row {line}"
        if row := tables.table_row(place, names, [_text(value) for value in values]):
            rows.append(row)
        for name, value in zip(names, values, strict=False):
            if isinstance(value, date | time | timedelta) and tables.is_read(name, spec):
                dated.setdefault(name, f"{place}: {name!r} is a date or time, read as {value}")
    notes += [f"{note}; if it was typed otherwise, format it as text" for note in dated.values()]
    return Source([path], lambda: iter(rows), path.parent, notes=notes)


def _inspect(path: Path) -> Iterator[str]:
    """Refuse what would not fit in memory, and note what the cells' values leave out."""
    if path.stat().st_size > limits.DOCUMENT_BYTES:
        raise LimitError(f"{path} is over {limits.DOCUMENT_BYTES:,} bytes: {_TOO_LARGE}")
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.DOCUMENT_BYTES:
            raise LimitError(
                f"{path} unpacks to over {limits.DOCUMENT_BYTES:,} bytes: {_TOO_LARGE}"
            )
        for name in archive.namelist():
            if (
                name.startswith("xl/worksheets/")
                and _span(archive.read(name)) > limits.DOCUMENT_VALUES
            ):
                raise LimitError(
                    f"a sheet of {path} spans over {limits.DOCUMENT_VALUES:,} cells: "
                    f"delete stray cells far from the table, or {_TOO_LARGE}"
                )
            if name == "xl/styles.xml" and _PERCENT_STYLE.search(archive.read(name)):
                yield f"In {path} a number shown as 25% is read as 0.25, unless typed as text"
        if any(name.startswith(("xl/media/", "Pictures/")) for name in archive.namelist()):
            yield f"Pictures pasted into {path} are not read: name their files in a column 'image'"


def _span(sheet: bytes) -> int:
    """The cells from A1 to the furthest value, all of which the reader would allocate."""
    width = height = 0
    for cell in _FILLED_CELL.finditer(sheet):
        column = sum((letter - 64) * 26**place for place, letter in enumerate(cell[1][::-1]))
        width, height = max(width, column), max(height, int(cell[2]))
    return width * height


def _sheet_names(book: CalamineWorkbook, path: Path, spec: DataSpec) -> list[str]:
    if spec.sheet is None:
        return [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    if spec.sheet not in book.sheet_names:
        raise DataError(
            f"{path} has no sheet {spec.sheet!r}; {suggest(spec.sheet, book.sheet_names)}"
        )
    return [spec.sheet]


def _header(sheet: CalamineSheet, spec: DataSpec) -> tuple[int, list[str]] | None:
    """The number and the names of the row with the most names that we know."""
    head = sheet.to_python(skip_empty_area=False, nrows=tables.TITLE_ROWS)
    names = [tables.header_names([_text(value) for value in values]) for values in head]
    best = max(names, key=lambda row: tables.header_score(row, spec), default=[])
    return (names.index(best) + 1, best) if tables.header_score(best, spec) else None


def _values(sheet: CalamineSheet) -> list[list[object]]:
    """The sheet from A1, with a cell that is merged downwards given in each of its rows."""
    values: list[list[object]] = [[*row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in values[top + 1 : bottom + 1]:
            row[column : column + 1] = values[top][column : column + 1]
    return values


def _text(value: object) -> str:
    """A cell as CSV would have it. A sheet keeps every number as a float of 15 digits."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
