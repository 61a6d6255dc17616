import json

import pytest

from cusp_agents.records import Question
from cusp_agents.replies.grading import assess, grade, read_answer
from cusp_agents.replies.short_answers import short_answer


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (" Paris. ", "Paris"),
        ("<think>Lyon?</think>**Paris**", "Paris"),
        ("Answer: 3. No, wait. Answer: 4.5", "4.5"),
        ("The answer is 12. I counted twice.", "12"),
        ("The answer is 12 because I counted.", "12"),
        ("The answer is 12. This answer is based on a count.", "12"),
        ("Final answer:\nSt. Louis\nIt lies on the river.", "St. Louis"),
        (r"That gives $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ('{"answer": "red, then blue", "why": "order"}', "red, then blue"),
        ('{"answer": 7, "why": "count"}', "7"),
        ("答案是：五。", "五"),
        ("A red\nbus</s>", "A red bus"),
        ("", None),
        ("<think>It might be 4", None),
        ("Adding up, the answer is", None),
    ],
)
def test_read_answer(reply, expected):
    assert read_answer(reply) == expected


@pytest.mark.parametrize(
    ("value", "gold", "right"),
    [
        ("The Nile.", "nile", True),
        ("1,200", "1200.0", True),
        ("0.5", "1/2", True),
        (r"\frac{1}{2}", ".5", True),
        ("$15", "15", True),
        ("three", "3", True),
        ("12 cm", "12", True),
        ("[1,2]", "[1, 2]", True),
        ("7", 7, True),
        ("12 cm", "12 m", False),
        ("2 million", "2", False),
        ("2 or more", "2", False),
        ("-3", "3", False),
        ("1.5", "15", False),
        ("0.33", "1/3", False),
        ("1/0", "1", False),
        ("C", "C++", False),
        (None, "3", False),
    ],
)
def test_free_form(value, gold, right):
    assert grade(Question(id="q", answer=gold), choice=None, value=value) is right


@pytest.mark.parametrize("gold", [1, "dog"])
def test_multiple_choice(gold):
    question = Question(id="q", choices=["cat", "dog"], answer=gold)
    assert grade(question, choice=1, value="dog") is True
    assert grade(question, choice=0, value="cat") is False
    assert grade(question, choice=None, value=None) is False


def test_unlabelled():
    assert grade(Question(id="q"), choice=None, value="x") is None


@pytest.mark.parametrize(
    ("reply", "question", "expected"),
    [
        ("Three bags of 5 make 15.\n#### 15", "", "15"),
        ("First add, then halve:\n\n8.5", "", "8.5"),
        ("No, the left one is lower.", "", "No"),
        ("The area is 12 cm².", "", "12 cm²"),
        ("The kite is dark red.", "What colour is the kite?", "dark red"),
        ("I count 2 vans and five buses.", "How many buses are there?", "5"),
        ("She pays $4 + $3 = $7. Enjoy!", "How much does she pay?", "$7"),
        ("There are 3 or 4 buses.", "How many buses are there?", "3 or 4"),
        ("Die Antwort lautet 17.", "", "17"),
        ("There are no buses.", "How many buses are there?", "0"),
        ("No entry", "What does the sign say?", "No entry"),
    ],
)
def test_short_answer(reply, question, expected):
    assert short_answer(reply, question) == expected


@pytest.mark.parametrize(
    ("value", "gold", "right"),
    [
        ("It was painted by Frida Kahlo in 1939", "Frida Kahlo", True),
        ("Kahlo", "Frida Kahlo", True),
        ("Everest", "Mount Everest", True),
        ("tin", "tin (Sn)", True),
        ("It opened on 3 May 1937", "1937", True),
        ("The shop has 14 lamps", "14", True),
        ("9", "Two and seven make 2+7=9.\n#### 9", True),
        ("The kite is not green", "green", False),
        ("The kite is blue, not green", "green", False),
        ("green or blue", "green", False),
        ("red, green, blue", "green", False),
        ("West Virginia", "Virginia", False),
        ("York", "New York", False),
        ("Ocean", "Pacific Ocean", False),
        ("Guillermo Kahlo", "Frida Kahlo", False),
        ("There are not 14 lamps", "14", False),
        ("more than 14", "14", False),
        ("14 or 15", "14", False),
        ("14!", "14", True),
        ("14 squared", "14", False),
        ("±14", "14", False),
        ("14:3", "14", False),
        ("14x", "14", False),
        ("√14", "14", False),
        ("14 + y", "14", False),
        ("No, yes would be wrong", "yes", False),
        ("1937", "3 May 1937", False),
    ],
)
def test_a_gold_within_an_answer(value, gold, right):
    assert grade(Question(id="q", answer=gold), choice=None, value=value) is right


@pytest.mark.parametrize(
    ("value", "gold", "metadata", "right"),
    [
        ("120 mm", "12", {"unit": "cm"}, True),
        ("12 m", "12", {"unit": "cm"}, False),
        ("$1522.81", "1,522.81", {"unit": "$"}, True),
        ("€3.60", "3.60", {"unit": "$"}, False),
        ("-7 games per year", "-7", {"unit": "games per year"}, True),
        ("3 minutes", "3", {"unit": "minutes per year"}, True),
        ("$2 per day", "2", {"unit": "$, per day"}, True),
        ("0.214", "0.21", {"precision": 2}, True),
        ("2π", "6.3", {"precision": 1.0}, True),
        ("0.216", "0.21", {"precision": 2}, False),
        ("0.214", "0.21", {}, False),
    ],
)
def test_a_rows_unit_and_precision(value, gold, metadata, right):
    question = Question(id="q", answer=gold, metadata=metadata)
    assert grade(question, choice=None, value=value) is right


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Lorry", (True, "words")),
        ("two", (True, "value")),
        ("van", (False, "unsettled")),
        ("HGV", (True, "judge")),
        (None, (False, "no_answer")),
    ],
)
def test_a_grade_says_how_it_was_reached(value, expected):
    question = Question(id="q", answer="truck", accepted=["lorry", "2"], judged={"HGV": True})
    assert assess(question, choice=None, value=value) == expected


def test_every_tabmwp_gold_is_found_in_a_sentence_and_no_neighbour_is(shared_data):
    for line in (shared_data / "tabmwp/questions.jsonl").read_text().splitlines():
        if (row := json.loads(line)).get("choices"):
            continue
        gold, unit = row["answer"], row.get("unit") or ""
        question = Question(id="q", text=row["question"], answer=gold, metadata={"unit": unit})
        for number, right in [(gold.replace(",", ""), True), (f"{gold}1", False)]:
            said = f"${number}{unit[1:]}" if unit.startswith("$") else f"{number} {unit}"
            for reply in (said, f"So it is {said}."):
                value = short_answer(reply, question.text)
                assert grade(question, choice=None, value=value) is right, reply
