"""The golds that benchmarks have are read as they were meant."""

import datetime

import pandas
import pytest

from cusp_agents.datasets import load_dataset

PLANTS = ["moss", "fern", "pine", "oak"]


def questions(*rows, **settings):
    dataset = load_dataset(
        [{"question": "What?"} | row for row in rows], text_only="keep", **settings
    )
    questions.notes = " ".join(dataset.notes)
    return [item.error or item.question for item in dataset]


@pytest.mark.parametrize(
    "gold", ["A, C", "AC", "C and A", "A C", ["A", "C"], [0, 2], "moss|pine", "['A', 'C']"]
)
def test_several_options_are_asked_for_without_giving_away_how_many(gold):
    several, one = questions(
        {"choices": PLANTS, "answer": gold}, {"choices": PLANTS, "answer": "B"}
    )
    assert [(q.answer, q.gold_kind, q.choices) for q in (several, one)] == [
        ("A, C", "set", []),
        ("B", "set", []),
    ]
    assert several.text == one.text
    assert "\nD. oak\nGive the letters of all" in one.text


def test_a_rare_gold_of_several_options_leaves_the_other_questions_alone():
    rows = [{"choices": PLANTS, "answer": gold} for gold in ["BD", *"ABCD" * 10]]
    assert [q.answer for q in questions(*rows)][:3] == ["B, D", 0, 1]


def test_an_option_with_a_comma_is_one_option():
    [question] = questions({"choices": ["A", "C", "A, C"], "answer": "A, C"})
    assert (question.answer, question.gold_kind) == (2, None)


@pytest.mark.parametrize(
    ("text", "gold", "read"),
    [
        ("Is it shut?", ["yes"] * 9 + ["no"], ["yes", [], None]),
        ("Is it shut?", ["no"] * 4 + ["yes"] * 6, ["yes", [], None]),
        (
            "What?",
            [{"answer": a} for a in ["sofa"] * 5 + ["couch"] * 4 + ["bed"]],
            ["sofa", ["couch"], None],
        ),
        ("How many?", [2, 2, 3, 2, 2], ["2", [], None]),
        ("Which city?", ["New York", "NYC"], ["New York", ["NYC"], None]),
        ("What is the order number?", ["123", "#123"], ["123", ["#123"], None]),
        ("What slope?", "0.75<OR>3/4", ["0.75", ["3/4"], None]),
        ("Which two?", "cat<AND>dog", ["cat, dog", [], "set"]),
        ("Give its box.", [10, 20, 110, 220], ["10, 20, 110, 220", [], "box"]),
        ("The bounding box?", "[0.1, 0.1, 0.5, 0.9]", ["0.1, 0.1, 0.5, 0.9", [], "box"]),
        ("Which numbers are shown?", [1, 2, 3, 4], ["1, 2, 3, 4", [], "sequence"]),
        ("Put the stages in order.", ["egg", "larva"], ["egg, larva", [], "sequence"]),
        ("Sort the frames.", "C, B, D", ["C, B, D", [], "sequence"]),
        ("Select all that apply.", "A, C", ["A, C", [], "set"]),
        ("Where is it?", "Paris, Texas", ["Paris, Texas", [], None]),
    ],
)
def test_a_free_form_gold_has_its_kind(text, gold, read):
    [question] = questions({"question": text, "answer": gold})
    assert [question.answer, question.accepted, question.gold_kind] == read


def test_a_column_of_boxes_needs_no_word_in_its_questions():
    rows = [{"answer": [n, 5, n + 40, 90]} for n in range(10)]
    assert {q.gold_kind for q in questions(*rows)} == {"box"}
    assert "was read as a box" in questions.notes
    assert "no box" in questions({"answer": [50, 5, 40, 90]}, answer_format="box")[0]


def test_1_and_0_are_yes_and_no_where_they_cannot_be_places():
    rows = [{"answer": 1}, {"answer": 0}]
    assert [q.answer for q in questions(*rows, choices=["yes", "no"])] == [0, 1]
    listed = [row | {"choices": ["Yes", "No"]} for row in rows]
    assert [q.answer for q in questions(*listed)] == [1, 0]
    assert "set it to yes_no" in questions.notes
    assert [q.answer for q in questions(*listed, answer_format="yes_no")] == [0, 1]
    assert questions({"choices": ["no", "yes"], "answer": True})[0].answer == 1


@pytest.mark.parametrize(
    ("other", "order"), [("4/23/2021", "month_first"), ("23.4.21", "day_first"), ("1/3/2021", None)]
)
def test_a_column_shows_the_order_of_its_dates(other, order):
    first, _ = questions({"answer": "6/2/2021"}, {"answer": other})
    assert (first.answer, first.metadata.get("date_order")) == ("6/2/2021", order)
    assert "month" in questions.notes or "day first" in questions.notes


def test_a_date_in_a_data_frame_is_a_gold():
    frame = pandas.DataFrame({"question": ["When?"], "answer": [datetime.datetime(2021, 4, 1)]})
    assert [item.question.answer for item in load_dataset(frame, text_only="keep")] == [
        "2021-04-01"
    ]
