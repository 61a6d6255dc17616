"""Files as people save them, and files that must be refused."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cusp_agents.datasets import load_dataset
from cusp_agents.errors import DataError, InputError
from cusp_agents.scenario import DataSpec, load_scenario
from cusp_agents.scoring import SamplesFile

CSV = (
    "id,question,choices,answer,image\n"
    '1,"Is the café\'s sign red, or blue?",red|blue,A,pictures/a.png\n'
    '2,"Two\nlines?",yes|no|maybe,C,pictures/a.png\n'
)


@pytest.mark.parametrize(
    "saved",
    [
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("utf-16-be"),
        CSV.encode("cp1252"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", ";").replace("; or", ", or"),
        "sep=\t\n" + CSV.replace(",", "\t").replace("\t or", ", or"),
        CSV.replace(
            "id,question,choices,answer,image", "ID, Question ,Options,Correct Answer,Image Path"
        ),
        "My quiz,,,,\n\n" + CSV.replace("\n2,", "\n,,,,\n\n2,") + "\n\n",
        CSV.replace("pictures/", "pictures\\"),
        CSV.replace(",A,", ",red,").replace(",C,", ",Maybe,"),
        CSV.replace(",A,", ",0,").replace(",C,", ",2,"),
        CSV.replace(",A,", ",1,").replace(",C,", ",3,"),
        CSV.replace("red|blue", "\"['red', 'blue']\""),
    ],
)
def test_a_csv_as_people_save_it_reads_as_the_clean_one(read, saved):
    clean = read(CSV)
    assert [(item.question.answer, item.error) for item in clean] == [(0, None), (2, None)]
    assert read(saved) == clean


def test_json_and_json_lines_read_as_the_csv_does(read):
    clean = read(CSV)
    rows = [
        {
            "id": q.id,
            "question": q.text,
            "choices": q.choices,
            "answer": q.answer,
            "image": "pictures/a.png",
        }
        for q in (item.question for item in clean)
    ]
    lines = "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    assert read(lines.encode("utf-16"), "quiz.jsonl") == read(lines, "quiz.json") == clean
    assert (
        read(json.dumps(rows, indent=2), "quiz.json") == read(json.dumps(rows), "a.jsonl") == clean
    )


def test_a_rows_group_is_kept_however_it_is_typed(read):
    rows = [{"question": "Which?", "Group": group} for group in ("7", 7, 7.0, " ", None)]
    items = read(json.dumps(rows), "quiz.json", text_only="keep")
    assert [item.question.group for item in items] == ["7", "7", "7", None, None]


def test_what_had_to_be_assumed_is_said(read):
    read(CSV.replace(",A,", ",1,").replace(",C,", ",1,").encode("cp1252"))
    assert "cp1252" in read.notes[0]
    assert "counted from 0, though as many fit counting from 1" in read.notes[1]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Které zvíře na obrázku je větší než kočka?"),
        ("cp1250", "Który ptak ma dłuższą szyję?"),
        ("cp1254", "Resimdeki hangi ağaç diğerinden daha yaşlı görünüyor?"),
        ("cp1252", "Où est la fenêtre près du château ?"),
        ("cp1252", "Is it 5 °C – “cold” – or £3?"),
        ("cp1251", "Какое дерево на картинке выше?"),
        ("cp932", "どの木が一番高いですか？"),
    ],
)
def test_a_code_page_is_found_and_its_reading_shown(read, encoding, text):
    [item] = read(f"question,image\n{text},pictures/a.png\n".encode(encoding))
    assert item.question.text == text
    assert encoding in read.notes[0]
    assert max((word for word in text.split() if not word.isascii()), key=len)[1:4] in read.notes[0]


def test_a_bad_row_names_its_line_and_the_others_are_read(read):
    rows = [
        "1,Again?,a|b,A,pictures/a.png",
        "4,Who, me?,a|b,A,pictures/a.png",
        "5,Why?,a|b,F,pictures/a.png",
    ]
    errors = [item.error for item in read(CSV + "\n".join(rows))]
    assert errors[:2] == [None, None]
    for error, words in zip(
        errors[2:], ["5: the id '1'", "6: the row has 6 cells", "7: the answer 'F'"], strict=True
    ):
        assert f"quiz.csv, line {words}" in error


def test_an_open_quote_is_named_and_swallows_no_row_in_silence(read):
    with pytest.raises(DataError, match="line 5: a quote is out of place"):
        read(CSV + '3,"Open,a|b,A,pictures/a.png\n4,Next,a|b,A,pictures/a.png\n')


def test_a_file_cannot_reach_outside_its_folder_unless_allowed(read, tmp_path, picture):
    (tmp_path / "own" / "link.png").symlink_to(picture)
    for path in ("../data/red.png", "..\\data\\red.png", str(picture), "link.png"):
        content = CSV.replace("pictures/a.png", path)
        assert all("outside" in item.error and not item.images for item in read(content))
        assert not any(item.error for item in read(content, allow_outside=True))


def test_a_sample_is_seeded_and_recorded(questions):
    def ids(seed):
        dataset = load_dataset(DataSpec(path=str(questions), sample=3, seed=seed))
        assert (dataset.info.seed, dataset.info.sample) == (seed, 3)
        return [item.question.id for item in dataset]

    assert ids(1) == ids(1) != ids(2)


WORDS = "question choices answer image id samples conversations extends subagents"
ODDITIES = r"1 -1 1e999 null true A \ud800 é <image2>"
PIECES = st.sampled_from([*'{}[]",;:|\n\r\t\\\x00=.', *WORDS.split(), *ODDITIES.split()])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | PIECES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(PIECES, inner, max_size=3),
    max_leaves=6,
)
FIELDS = ("choices", "answer", "image", "hint", "samples", "conversations")
ROWS = st.fixed_dictionaries(
    {"id": PIECES, "question": PIECES}, optional=dict.fromkeys(FIELDS, VALUES)
)
NOISE = st.lists(PIECES, max_size=30).map("".join)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    st.binary(max_size=60) | (NOISE | NOISE.map(CSV.__add__) | ROWS.map(json.dumps)).map(str.encode)
)
def test_any_bytes_give_questions_or_an_input_error(read, tmp_path, content):
    for name in ("fuzz.csv", "fuzz.jsonl", "fuzz.json"):
        with suppress(InputError):
            assert all(i.question.model_dump_json() for i in read(content, name, text_only="keep"))
    for parse in (load_scenario, lambda path: list(SamplesFile(path))):
        with suppress(InputError):
            parse(tmp_path / "own" / "fuzz.json")
