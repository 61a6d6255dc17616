"""A spreadsheet's cell is read as it is shown, or refused with the cause."""

import datetime as dt
import zipfile

import openpyxl
import pytest
import xlwt

from cusp_agents.datasets import load_dataset
from cusp_agents.datasets.number_formats import shown
from cusp_agents.errors import DataError, LimitError

HEADER = ["ID", "Question", "A", "B", "Answer", "Image"]
APRIL = dt.datetime(2021, 4, 1)
SHOWN = [
    (731, "00000", "00731"),
    (2 / 3, "0.00", "0.67"),
    (dt.time(10, 10), "h:mm", "10:10"),
    (APRIL, "mmm-yy", "Apr-21"),
    (0.25, "0%", "25%"),
    (1234567.5, "#,##0.00", "1,234,567.50"),
    (-45, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "($45.00)"),
    (1.5, "# ?/?", "1 1/2"),
    (True, "General", "TRUE"),
    (APRIL, "d/m/yyyy", "1/4/2021"),
]


def workbook(path, edit=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(sheet)
    book.save(path)
    return path


def golds(path):
    return [item.error or item.question.answer for item in load_dataset(path, text_only="keep")]


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        *SHOWN,
        (0.1 + 0.2, "General", "0.3"),
        (4006381333931, "General", "4006381333931"),
        (1e-5, "General", "0.00001"),
        (-3, "@", "-3"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (0.5, "#.0#", ".5"),
        (0, "0", "0"),
        (0.1234, "0.0%", "12.3%"),
        (-5, '0.0" kg"', "-5.0 kg"),
        (12, 'General" cm"', "12 cm"),
        (1299, "#,##0.00\\ [$€-407]", "1,299.00 €"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (5551234, "000\\-0000", "555-1234"),
        (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"_);_(@_)', "-"),
        (12345, "0.00E+00", "1.23E+04"),
        (0.75, "# ??/??", "3/4"),
        (0.5, "?/8", "4/8"),
        (APRIL, "mm-dd-yy", "2021-04-01"),
        (APRIL, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2021-04-01"),
        (APRIL, "[$-409]dddd, mmmm d, yyyy;@", "Thursday, April 1, 2021"),
        (APRIL, 'yyyy"年"m"月"d"日"', "2021年4月1日"),
        (APRIL.replace(hour=19, minute=5), "yyyy-mm-dd hh:mm:ss", "2021-04-01 19:05:00"),
        (dt.time(19, 30), "h:mm AM/PM", "7:30 PM"),
        (dt.time(0, 3, 45), "mm:ss", "03:45"),
        (dt.timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
    ],
)
def test_a_value_is_written_as_its_format_shows_it(value, code, text):
    assert shown(value, code) == text


def test_xlsx_and_xls_give_each_cell_as_it_is_shown(tmp_path):
    def set_formats(sheet):
        for row, (_, code, _) in enumerate(SHOWN, 2):
            sheet.cell(row, 2).number_format = code

    rows = [["question", "answer"], *(["What?", value] for value, _, _ in SHOWN)]
    old = xlwt.Workbook()
    sheet = old.add_sheet("q")
    for number, (row, code) in enumerate(zip(rows, ["@", *(s[1] for s in SHOWN)], strict=True)):
        sheet.write(number, 0, row[0])
        sheet.write(number, 1, row[1], xlwt.easyxf(num_format_str=code))
    old.save(tmp_path / "q.xls")
    new = workbook(tmp_path / "q.xlsx", set_formats, q=rows)
    assert golds(new) == golds(tmp_path / "q.xls") == [text for _, _, text in SHOWN]


def test_opendocument_gives_each_cell_as_it_is_shown(tmp_path):
    def cell(text, more=""):
        return f"<t:table-cell {more}><x:p>{text}</x:p></t:table-cell>"

    rest = '<t:table-cell t:number-columns-repeated="16000"/>'
    rows = [
        cell("question") + cell("answer") + rest,
        cell("What<x:s/>code?", 't:number-rows-spanned="2"') + cell("00731", 'value="731"'),
        "<t:covered-table-cell/>" + cell("Apr-21"),
    ]
    with zipfile.ZipFile(tmp_path / "q.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<d xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
            'xmlns:x="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><t:table t:name="q">'
            + "".join(f"<t:table-row>{row}</t:table-row>" for row in rows)
            + f'<t:table-row t:number-rows-repeated="1048000">{rest}</t:table-row></t:table></d>',
        )
    items = load_dataset(tmp_path / "q.ods", text_only="keep")
    assert [(i.question.text, i.question.answer) for i in items] == [
        ("What code?", "00731"),
        ("What code?", "Apr-21"),
    ]


def test_a_format_that_is_not_known_fails_its_row_only_where_it_is_read(tmp_path):
    def set_formats(sheet):
        sheet["B2"].number_format = sheet["C3"].number_format = "[>99]0.0;0"

    rows = [["question", "answer", "size"], ["What?", 120, 1], ["What?", 7, 120]]
    refused, read = golds(workbook(tmp_path / "q.xlsx", set_formats, q=rows))
    assert ("row 2: in 'answer', cannot tell how the format" in refused, read) == (True, "7")


def test_titles_merged_cells_and_dates(picture):
    rows = [["My quiz"], [], HEADER, [1, "How long?", 0.1 + 0.2, 12.0, 12, picture.name]]
    rows += [[2, "When?", dt.date(2020, 1, 2), "never", "A", None, "=1+1"]]
    merge = lambda sheet: sheet.merge_cells("F4:F5")  # noqa: E731
    dataset = load_dataset(workbook(picture.with_name("q.xlsx"), merge, notes=[["Hi"]], quiz=rows))
    assert [(i.question.id, i.question.choices, i.question.answer, i.images) for i in dataset] == [
        ("1", ["0.3", "12"], 1, (picture,)),
        ("2", ["2020-01-02", "never"], 0, (picture,)),
    ]
    assert ["quiz!G5 were never calculated" in note for note in dataset.notes] == [True]


def test_other_sheets_are_named_and_can_be_chosen(picture):
    sheets = {name: [HEADER, [name, "Which?", "x", "y", "A", picture.name]] for name in "pq"}
    path = workbook(picture.with_name("quiz.xlsx"), **sheets)
    first, second = load_dataset(path), load_dataset(path, sheet="q")
    assert [item.question.id for item in (*first, *second)] == ["p", "q"]
    assert "for 'q', set data.sheet" in first.notes[0]
    assert first.info.fingerprint != second.info.fingerprint


def test_one_long_text_on_many_rows_is_refused(tmp_path):
    small = workbook(tmp_path / "small.xlsx", q=[["question"]])
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    rows = '<row><c t="s"><v>1</v></c></row>' * 150_000
    with zipfile.ZipFile(small) as source, zipfile.ZipFile(tmp_path / "q.xlsx", "w") as copy:
        for name in set(source.namelist()) - {"xl/sharedStrings.xml"}:
            text = source.read(name).decode().replace("</Types>", listed)
            copy.writestr(name, text.replace("</row></sheetData>", f"</row>{rows}</sheetData>"))
        copy.writestr(
            "xl/sharedStrings.xml",
            '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
            f"<si><t>question</t></si><si><t>{'x' * 32_000}</t></si></sst>",
        )
    with pytest.raises(LimitError, match="shows over 67,108,864 characters"):
        load_dataset(tmp_path / "q.xlsx")


def test_a_workbook_that_is_damaged_or_vast_is_refused(tmp_path):
    def strays(sheet):
        for row in range(2, 400):
            sheet.cell(row, 16000, "x")

    path = workbook(tmp_path / "q.xlsx", strays, q=[HEADER])
    with pytest.raises(LimitError, match="stray cells"):
        load_dataset(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DataError, match="as a workbook"):
        load_dataset(path)
