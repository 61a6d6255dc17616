"""VLMEvalKit's tables, folders of images, and data that a program holds."""

import base64
import io

import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from cusp_agents import doctor, run
from cusp_agents.backends.images import prepare_image
from cusp_agents.datasets import load_dataset
from cusp_agents.errors import DataError, RunError
from tests.teams import requests_of, scripted_team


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
    for name in ("cat/a;b.PNG", "dog/b.png", ".hidden/c.png", "dog/c.docx"):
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
    assert "c.docx" in dataset.notes[0]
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


@pytest.mark.parametrize(
    ("fields", "shown", "unshown"),
    [
        ({"image_path": "a.png", "image_path_2": "b.png"}, 2, None),
        ({"image": "a.png", "reference_image": "b.png"}, 1, "reference_image"),
        ({"image": "a.png", "image_path": "b.png"}, 1, "image_path"),
        ({"image": "a.png", "frames": ["b.png"]}, 1, "frames"),
        ({"image": "a.png", "mask": Image.new("L", (2, 2))}, 1, "mask"),
        ({"image": "dir/a.png", "name": "a.png"}, 1, None),
    ],
)
def test_no_second_image_is_dropped_in_silence(tmp_path, monkeypatch, fields, shown, unshown):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dir").mkdir()
    for name in ("a.png", "b.png", "dir/a.png"):
        (tmp_path / name).touch()
    [item] = dataset = load_dataset([{"question": "Alike?", "answer": "yes"} | fields])
    assert len(item.images) == shown
    assert [f"'{unshown}' has a picture" in note for note in dataset.notes] == [True] * bool(
        unshown
    )


def test_a_gap_does_not_renumber_the_images(read):
    row = {"image_1": "pictures/a.png", "image_2": "", "image_3": "pictures/a.png"}
    numbered, plain = read([row | {"question": text} for text in ("Is <image 2> red?", "Red?")])
    assert ("image 2 is empty" in numbered.error, len(plain.images)) == (True, 2)


def test_the_remedy_for_repeated_ids_works(read):
    content = "id,question,image\n7,Red?,pictures/a.png\n7,Round?,pictures/a.png\n"
    assert "data.columns.id=[]" in read(content)[1].error
    items = read(content, columns={"id": [], "group": "id"})
    assert [(i.question.id, i.question.group, i.error) for i in items] == [
        ("row-1", "7", None),
        ("row-2", "7", None),
    ]
