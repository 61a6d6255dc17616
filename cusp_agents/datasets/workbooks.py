"""A user's own questions in a spreadsheet, with each cell read as it is shown."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from cusp_agents import limits
from cusp_agents.datasets import tables
from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.number_formats import shown
from cusp_agents.errors import DataError, LimitError
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import suggest

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_UNCALCULATED = re.compile(rb'<c r="(\w{2,10})"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TOO_LARGE = "save the sheet as CSV, which may be of any size"

_Cell = tuple[object, str]  # a value and its format code


class _Sheet(NamedTuple):
    name: str
    visible: bool
    rows: Iterator[list[_Cell]]
    # The last row of each cell that is merged downwards, by its row and column, all from 0.
    # It is filled as the rows are read.
    merged: dict[tuple[int, int], int]


def read_workbook(path: Path, spec: DataSpec) -> Source:
    """Read the sheet `spec.sheet`, or else the first visible one with a header for questions."""
    notes: list[str] = []
    with _open_sheets(path, notes) as sheets:
        chosen = [s for s in sheets if (s.name == spec.sheet if spec.sheet else s.visible)]
        if spec.sheet and not chosen:
            remedy = suggest(spec.sheet, [sheet.name for sheet in sheets])
            raise DataError(f"{path} has no sheet {spec.sheet!r}; {remedy}")
        found = [(sheet.name, _questions(path, sheet, spec)) for sheet in chosen]
        headed = [(name, rows) for name, rows in found if rows is not None]
        if not headed:
            raise tables.NoHeader(path)
        rows = list(headed[0][1])
    if unread := ", ".join(repr(name) for name, _ in headed[1:]):
        notes.append(f"Only the sheet {headed[0][0]!r} was read; for {unread}, set data.sheet")
    return Source([path], lambda: iter(rows), path.parent, notes=notes)


def _questions(path: Path, sheet: _Sheet, spec: DataSpec) -> Iterator[Row] | None:
    """Find the row with the most names that we know, and give those under it; None without one."""
    source = f"{path}, sheet {sheet.name!r}"
    lines = _within_limits(_fill_merged(sheet), source)
    head = list(islice(lines, tables.TITLE_ROWS))
    headers = [tables.header_names([str(value or "") for value, _ in line]) for line in head]
    names = max(headers, key=lambda header: tables.header_score(header, spec), default=[])
    if not tables.header_score(names, spec):
        return None
    start = headers.index(names) + 1

    def rows() -> Iterator[Row]:
        tables.check_header(source, names, spec)
        for number, line in enumerate(chain(head[start:], lines), start + 1):
            cells, problem = [], None
            for name, (value, code) in zip(names, line, strict=False):
                try:
                    cells.append(shown(value, code))
                except DataError as error:
                    cells.append(
                        shown(value, "General") if isinstance(value, float) else str(value)
                    )
                    if tables.is_read(name, spec):
                        problem = problem or f"in {name!r}, {error}"
            if row := tables.table_row(f"{source}, row {number}", names, cells, problem):
                yield row

    return rows()


def _fill_merged(sheet: _Sheet) -> Iterator[list[_Cell]]:
    """Give a cell that is merged downwards in each of its rows."""
    running: dict[int, tuple[int, _Cell]] = {}
    for number, line in enumerate(sheet.rows):
        running = {column: run for column, run in running.items() if number <= run[0]}
        for column, (_, cell) in running.items():
            line += [(None, "")] * (column + 1 - len(line))
            line[column] = cell
        for column, cell in enumerate(line if sheet.merged else ()):
            if (number, column) in sheet.merged:
                running[column] = sheet.merged[number, column], cell
        yield line


def _within_limits(lines: Iterable[list[_Cell]], source: str) -> Iterator[list[_Cell]]:
    """Count the text as it is shown, since a file stores a repeated text only once."""
    cells = characters = 0
    for line in lines:
        cells += len(line) or 1
        characters += sum(len(value) for value, _ in line if isinstance(value, str))
        if cells > limits.DOCUMENT_VALUES:
            raise LimitError(
                f"{source} spans over {limits.DOCUMENT_VALUES:,} cells: "
                f"delete stray cells far from the table, or {_TOO_LARGE}"
            )
        if characters > limits.DOCUMENT_BYTES:
            raise LimitError(
                f"{source} shows over {limits.DOCUMENT_BYTES:,} characters: {_TOO_LARGE}"
            )
        yield line


@contextmanager
def _open_sheets(path: Path, notes: list[str]) -> Iterator[list[_Sheet]]:
    """Open a workbook by its content, whatever its suffix."""
    too_large = LimitError(f"{path} holds over {limits.DOCUMENT_BYTES:,} bytes: {_TOO_LARGE}")
    try:
        if path.stat().st_size > limits.DOCUMENT_BYTES:
            raise too_large
        if not zipfile.is_zipfile(path):
            yield _xls_sheets(path)
            return
        with zipfile.ZipFile(path) as archive, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in archive.infolist()) > limits.DOCUMENT_BYTES:
                raise too_large
            parts = archive.namelist()
            if "xl/workbook.bin" in parts:
                raise DataError(f"how {path} shows its cells cannot be read: save it as .xlsx")
            if any(part.startswith(("xl/media/", "Pictures/")) for part in parts):
                notes.append(
                    f"Pictures pasted into {path} are not read: name their files under 'image'"
                )
            if "content.xml" in parts:
                yield _ods_sheets(archive)
                return
            import openpyxl

            with (
                path.open("rb") as file,
                closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
            ):
                yield [_xlsx_sheet(sheet, archive, notes) for sheet in book.worksheets]
    except DataError:
        raise
    except Exception as error:  # a damaged file raises errors of every kind in these libraries
        cause = one_line(str(error))[:160]
        raise DataError(f"cannot read {path} as a workbook ({cause}): save it again") from None


def _xlsx_sheet(sheet: Any, archive: zipfile.ZipFile, notes: list[str]) -> _Sheet:
    from openpyxl.utils import column_index_from_string

    merged = {}

    def rows() -> Iterator[list[_Cell]]:
        xml = archive.read(sheet._worksheet_path)  # openpyxl streams the cells and nothing else
        for column, top, bottom in _MERGED.findall(xml):
            merged[int(top) - 1, column_index_from_string(column.decode()) - 1] = int(bottom) - 1
        if formula := _UNCALCULATED.search(xml):
            notes.append(
                f"Formulas such as {sheet.title}!{formula[1].decode()} were never calculated, and "
                "were read as empty: open the workbook in a spreadsheet and save it"
            )
        sheet.reset_dimensions()  # which some programs write wrongly
        for line in sheet.iter_rows():
            yield [(cell.value, cell.number_format or "General") for cell in line]

    return _Sheet(sheet.title, sheet.sheet_state == "visible", rows(), merged)


def _xls_sheets(path: Path) -> list[_Sheet]:
    import xlrd
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    book = xlrd.open_workbook(path, io.StringIO(), formatting_info=True, ragged_rows=True)
    epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH

    def read(cell: Any) -> _Cell:
        key = book.xf_list[cell.xf_index].format_key
        code = book.format_map[key].format_str or "General"
        if cell.ctype == xlrd.XL_CELL_DATE:
            return from_excel(cell.value, epoch, timedelta="[h" in code), (
                "mm-dd-yy" if key == 14 else code
            )
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value], code
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value, code

    return [
        _Sheet(
            sheet.name,
            not sheet.visibility,
            ([*map(read, line)] for line in sheet.get_rows()),
            {(top, left): below - 1 for top, below, left, _ in sheet.merged_cells},
        )
        for sheet in book.sheets()
    ]


def _ods_sheets(archive: zipfile.ZipFile) -> list[_Sheet]:
    """OpenDocument stores each cell's text as it is shown."""
    content = ElementTree.fromstring(archive.read("content.xml"))
    hidden = {
        name
        for style in content.iterfind(".//{*}style")
        if any(part.get(f"{_TABLE}display") == "false" for part in style)
        for name in style.attrib.values()
    }
    sheets = []
    for table in content.iter(f"{_TABLE}table"):
        merged: dict[tuple[int, int], int] = {}
        visible = table.get(f"{_TABLE}style-name") not in hidden
        sheets.append(
            _Sheet(table.get(f"{_TABLE}name", ""), visible, _ods_rows(table, merged), merged)
        )
    return sheets


def _ods_rows(
    table: ElementTree.Element, merged: dict[tuple[int, int], int]
) -> Iterator[list[_Cell]]:
    number = blank = 0
    for row in table.iter(f"{_TABLE}table-row"):
        line: list[_Cell] = []
        for cell in row:
            text = "\n".join(map(_ods_text, cell.iterfind(f"{_TEXT}p")))
            if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merged[number, len(line)] = number + span - 1
            times = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            line += [(text, "")] * min(times, limits.COLUMNS + 1 - len(line))
        while line and not line[-1][0]:
            line.pop()
        times = int(row.get(f"{_TABLE}number-rows-repeated", 1))
        number += times
        if line:  # a sheet ends in a million blank rows, which are never given
            yield from map(list, chain(repeat([], blank), repeat(line, times)))
        blank = 0 if line else blank + times


def _ods_text(element: ElementTree.Element) -> str:
    spacing = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
    inner = "".join(_ods_text(child) + (child.tail or "") for child in element)
    return spacing.get(element.tag) or (element.text or "") + inner
