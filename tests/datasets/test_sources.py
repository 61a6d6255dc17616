"""Workbooks, VLMEvalKit's tables, folders of images, and data that a program holds."""

import base64
import datetime
import io

import numpy as np
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from cusp_agents import doctor, run
from cusp_agents.backends.images import prepare_image
from cusp_agents.datasets import load_dataset
from cusp_agents.errors import DataError, LimitError, RunError
from tests.teams import requests_of, scripted_team

HEADER = ["ID", "Question", "A", "B", "Answer", "Image"]


def workbook(path, edit=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(sheet)
    book.save(path)
    return path


def test_a_workbook_is_read_as_its_cells_show(picture):
    rows = [["My quiz"], [], HEADER, [1, "How long?", 0.1 + 0.2, 12.0, 12, picture.name]]
    rows += [[2, "When?", datetime.date(2020, 1, 2), "never", "A"]]
    path = picture.with_name("quiz.xlsx")
    merge = lambda sheet: sheet.merge_cells("F4:F5")  # noqa: E731
    dataset = load_dataset(workbook(path, merge, notes=[["Read me"]], quiz=rows))
    assert [(i.question.id, i.question.choices, i.question.answer, i.images) for i in dataset] == [
        ("1", ["0.3", "12"], 1, (picture,)),
        ("2", ["2020-01-02", "never"], 0, (picture,)),
    ]
    assert ["sheet 'quiz', row 5: 'a' is a date" in note for note in dataset.notes] == [True]


def test_a_workbooks_other_sheets_are_named_and_can_be_chosen(picture):
    sheets = {name: [HEADER, [name, "Which?", "x", "y", "A", picture.name]] for name in "pq"}
    path = workbook(picture.with_name("quiz.xlsx"), **sheets)
    first, second = load_dataset(path), load_dataset(path, sheet="q")
    assert [item.question.id for item in (*first, *second)] == ["p", "q"]
    assert "for 'q', set data.sheet" in first.notes[0]
    assert first.info.fingerprint != second.info.fingerprint


def test_a_workbook_that_is_damaged_or_vast_is_refused(tmp_path):
    path = workbook(tmp_path / "q.xlsx", lambda sheet: sheet.cell(10**6, 16000, "x"), q=[HEADER])
    with pytest.raises(LimitError, match="stray cells"):
        load_dataset(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DataError, match="as a workbook"):
        load_dataset(path)


def test_vlmevalkits_images_are_base64_or_another_rows(read, picture):
    red, blue = (picture.with_name(f"{name}.png").read_bytes() for name in ("red", "blue"))
    one, two = (base64.b64encode(data).decode() for data in (red, blue))
    images = {"1000004": "4", "4": one, "9": [one, two], "12": "77"}
    rows = [f"{index}\tWhich?\tx\ty\t\tB\t{image}\tp.jpg" for index, image in images.items()]
    items = read("\n".join(["index\tquestion\tA\tB\tC\tanswer\timage\timage_path", *rows]), "q.tsv")
    assert [(item.question.id, item.images, item.question.group) for item in items[:3]] == [
        ("1000004", (red,), "4"),
        ("4", (red,), "4"),
        ("9", (red, blue), None),
    ]
    assert "the image '77'" in items[3].error


@pytest.mark.parametrize("fields", [{"image": "absent.png", "decoded_image": 0}, {"photo": 0}])
def test_a_picture_in_the_row_goes_before_a_path(tmp_path, picture, fields):
    embedded = {"bytes": picture.read_bytes(), "path": None}
    row = {"question": "How many?"} | {name: value or embedded for name, value in fields.items()}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "q.parquet")
    assert [item.images for item in load_dataset(tmp_path / "q.parquet")] == [(embedded["bytes"],)]


def test_a_folder_of_images_is_asked_one_question(tmp_path, picture):
    folder = tmp_path / "pets"
    for name in ("cat/a;b.PNG", "dog/b.png", ".hidden/c.png", "dog/c.heic"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture.read_bytes())
    with pytest.raises(DataError, match=r"data\.question"):
        load_dataset(folder)
    asked = {"question": "Which pet?", "choices": ["dog", "cat"], "columns": {"answer": "folder"}}
    dataset = load_dataset(folder, **asked)
    assert [(i.question.id, i.question.text, i.question.answer, i.error) for i in dataset] == [
        ("cat/a;b.PNG", "Which pet?", 1, None),
        ("dog/b.png", "Which pet?", 0, None),
    ]
    assert "c.heic" in dataset.notes[0]
    (folder / "metadata.csv").write_text("file_name,label\ndog/b.png,a pug\n")
    assert [i.question.answer for i in load_dataset(folder, question="Which pet?")] == ["a pug"]


@pytest.mark.parametrize("hold", [list, iter, pandas.DataFrame])
def test_a_programs_own_rows_are_a_data_set(picture, hold):
    images = [picture, Image.open(picture), io.BytesIO(picture.read_bytes())]
    rows = [{"question": "How many?", "image": image} for image in images]
    rows[0] |= {"answer": np.int64(7)}
    rows[1] |= {"choices": np.array(["one", "two"]), "answer": np.int64(0)}
    items = list(load_dataset(hold(rows)))
    assert [(item.question.answer, item.error) for item in items] == [
        ("7", None),
        (0, None),
        (None, None),
    ]
    assert {prepare_image(item.images[0]) for item in items} == {prepare_image(picture)}


def test_a_hugging_face_data_set_gives_its_labels_by_name(picture):
    class Labels:
        names, int2str = ["cat", "dog"], None

    class Split:  # the part of datasets.Dataset that is used
        features = {"label": Labels()}
        rows = [{"img": {"bytes": picture.read_bytes()}, "label": label} for label in (1, -1)]

        def __len__(self):
            return 2

        def with_format(self, _):
            return self

        def iter(self, batch_size):
            yield pyarrow.Table.from_pylist(self.rows)

    dataset = load_dataset({"test": Split()}, question="Which pet?")
    assert [(item.question.answer, len(item.images)) for item in dataset] == [("dog", 1), (None, 1)]


def test_class_labels_in_parquet_are_read_by_name(tmp_path, picture):
    table = pyarrow.Table.from_pylist([{"image": {"bytes": picture.read_bytes()}, "label": 1}])
    described = '{"info": {"features": {"label": {"names": ["cat", "dog"]}}}}'
    table = table.replace_schema_metadata({"huggingface": described})
    pyarrow.parquet.write_table(table, tmp_path / "pets.parquet")
    [item] = load_dataset(tmp_path / "pets.parquet", question="Which pet?", choices=["dog", "cat"])
    assert item.question.answer == 0


def test_a_list_is_run_and_resumed_only_with_the_same_rows(tmp_path, picture):
    row = {"ask": "Which?", "choices": ["red", "blue"], "image": picture, "table": "secret"}
    team = scripted_team(kind="static", data={"columns": {"question": "ask"}})
    for _ in range(2):
        (trace,) = run(team, data=[row], out=tmp_path / "run")
    assert (trace.question.text, trace.error) == ("Which?", None)
    assert not any("secret" in request.prompt for request in requests_of(team))
    with pytest.raises(RunError, match="other data"):
        run(team, data=[row | {"ask": "Why?"}], out=tmp_path / "run")


def test_doctor_shows_the_first_question_as_it_was_read(picture):
    path = picture.with_name("quiz.csv")
    path.write_text(f"question,opa,opb,answer,image\nWhich?,rook,wren,B,{picture.name}\n")
    detail = doctor(scripted_team(data={"path": str(path)}))[-1].detail
    assert all(part in detail for part in ("Which?", "A. rook", "answer: B. wren", picture.name))
