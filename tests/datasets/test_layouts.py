import pyarrow
import pyarrow.parquet
import pytest

from cusp_agents import run
from cusp_agents.datasets import load_dataset
from cusp_agents.errors import DataError
from cusp_agents.scenario import DataSpec
from tests.teams import requests_of, scripted_team


def load(path, **settings):
    return load_dataset(DataSpec(path=str(path), **settings))


def write_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def test_scienceqa_leaves_out_and_counts_questions_without_an_image(shared_data):
    dataset = load(shared_data / "scienceqa")
    assert (dataset.info.total, dataset.info.skipped) == (400, {"no image": 20})
    assert all(item.images and not item.error for item in dataset)
    assert not any({"lecture", "solution"} & set(item.question.metadata) for item in dataset)


def test_the_llava_layout_gives_the_official_questions(shared_data):
    official = {item.question.id: item.question for item in load(shared_data / "scienceqa")}
    items = list(load(shared_data / "layouts" / "llava" / "llava_test_CQM-A.json"))
    assert [(item.question.id, item.error) for item in items] == [("5", None), ("11", None)]
    for ours in (item.question for item in items):
        theirs = official[ours.id]
        assert (ours.text, ours.choices, ours.answer) == (
            theirs.text,
            theirs.choices,
            theirs.answer,
        )


def test_the_kaggle_layout_runs_unlabelled_and_names_missing_images(shared_data):
    folder = shared_data / "layouts" / "kaggle"
    assert [(i.error, i.question.answer) for i in load(folder / "test.csv")] == [(None, None)] * 5
    first = next(iter(load(folder / "val.csv")))
    assert (first.question.answer, len(first.question.choices)) == (0, 3)
    assert "val_00671.png" in first.error


def test_scienceqa_as_parquet_is_numbered_before_filtering(tmp_path, picture):
    row = {"question": "Which?", "choices": ["1", "0"], "answer": 1, "solution": "It is B."}
    image = {"bytes": picture.read_bytes(), "path": None}
    write_parquet(
        tmp_path / "hub/data/test-00000-of-00001-ab.parquet",
        [row | {"image": None}, row | {"image": image}],
    )
    write_parquet(tmp_path / "hub/data/train-00000-of-00001-cd.parquet", [row | {"image": image}])
    (item,) = load(tmp_path / "hub")
    assert (item.question.id, item.question.answer, item.question.metadata) == ("1", 1, {})


def test_mmmu_pro_in_its_three_configurations(tmp_path, picture):
    red, blue = ({"bytes": picture.with_name(f"{n}.png").read_bytes()} for n in ("red", "blue"))
    options = ["<image 2>", "<image 1>", *(f"it's {number}" for number in range(10))]
    common = {"id": "test_Art_1", "options": repr(options), "answer": "L", "subject": "Art"}
    standard = {"question": "Is <image 1> like <image 1>?", "explanation": "The secret is L."}
    standard |= {"image_1": red, "image_2": blue, "image_3": None}
    configs = {"standard (4 options)": standard, "standard (10 options)": standard}
    for number, (config, row) in enumerate((configs | {"vision": {"image": red}}).items()):
        write_parquet(tmp_path / "hub" / config / "test-00000-of-00001.parquet", [common | row])
        team = scripted_team(kind="static", data={"config": config})
        (trace,) = run(team, data=tmp_path / "hub", out=tmp_path / str(number))
        request = requests_of(team)[0]
        assert (trace.question.choices, trace.question.answer) == (options, 11)
        assert len(request.images) == (1 if config == "vision" else 2)
        assert ("L. it's 9" in request.prompt, "secret" in request.prompt) == (True, False)
    with pytest.raises(DataError, match=r"data\.config must name one"):
        load(tmp_path / "hub")


MATH = ["data/test-00000-of-00001-ab.parquet", "data/testmini-00000-of-00001-cd.parquet"]
CONFIGS = ["data/test-0.parquet", "vision/test/0000.parquet", "vision/train/0000.parquet"]


@pytest.mark.parametrize(
    ("files", "path", "settings", "fetched"),
    [
        (MATH, "", {}, 0),
        (MATH, "", {"split": "testmini", "config": "default"}, 1),
        (MATH[1:], "", {}, 0),
        (MATH, f"/{MATH[1]}", {}, 1),
        (CONFIGS, "", {}, 0),
        (CONFIGS, "@v1", {"config": "vision"}, 1),
        (CONFIGS, "/vision", {"split": "train"}, 2),
        (MATH, "", {"split": "val"}, "no split 'val'.*testmini"),
    ],
)
def test_a_hub_data_set_fetches_one_split_of_one_configuration(
    tmp_path, monkeypatch, picture, files, path, settings, fetched
):
    def download(name, allow_patterns, **_):
        assert name == "owner/name"
        for file in allow_patterns:
            write_parquet(tmp_path / "hub" / file, [{"image": picture.read_bytes(), "id": file}])
        return tmp_path / "hub"

    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: ["README.md", *files])
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    if isinstance(fetched, str):
        with pytest.raises(DataError, match=fetched):
            load(f"hf://datasets/owner/name{path}", **settings)
        return
    dataset = load(f"hf://datasets/owner/name{path}", **settings)
    assert [item.question.id for item in dataset] == [files[fetched]]
    assert len(list(tmp_path.rglob("*.parquet"))) == 1
