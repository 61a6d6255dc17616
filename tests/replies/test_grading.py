import json

import pytest

from cusp_agents.parts.grading import assess, grade
from cusp_agents.records import Question
from cusp_agents.replies.short_answers import read_answer, short_answer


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
        ("No, the left one is lower.", "Is the left bar higher?", "No"),
        ("No, wait. Yes.", "Is the left bar higher?", "No, wait. Yes"),
        ("The area is 12 cm².", "What is the area of the square?", "12 cm²"),
        ("The width is 12 cm.", "What is the height?", "The width is 12 cm"),
        ("The kite is dark red.", "What colour is the kite?", "dark red"),
        ("Paris is the capital of France.", "What is the capital of France?", "Paris"),
        ("2 vans and five buses.", "How many buses are there?", "2 vans and five buses"),
        ("She pays $4 + $3 = $7.", "How much does she pay?", "$7"),
        ("Each side is 3.\nTherefore, the area is 9.", "What is the area?", "9"),
        ("2 on the left and 4 on the right, 6 in total.", "How many cars are there?", "6"),
        ("There are 3 or 4 buses.", "How many buses are there?", "3 or 4 buses"),
        ("Answer: 5. Wait, it is 6.", "", "5. Wait, it is 6"),
        ("Answer:\n1. egg\n2. larva", "", "1. egg 2. larva"),
        (r"\boxed{2} or \boxed{3}", "", "Answer: 2 or Answer: 3"),
        ("Gate\n12", "", "Gate 12"),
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
        ("It is a cat, not a fox", "cat", True),
        ("It is a cat, not sure", "cat", False),
        ("On 3 May 1937", "1937", True),
        ("before 1937", "1937", False),
        ("The total is about 14", "14", True),
        ("Le total est de 18,90 €", "18.9", True),
        ("Yes, both are round", "yes", True),
        ("Yes", "1", True),
        ("Yes", "0", False),
        ("lion", "sea lion", False),
        ("Paris Hilton", "Paris", False),
        ("fracture ruled out", "fracture", False),
        ("C", "A, C", False),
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
        ("14!", "14", False),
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


@pytest.mark.parametrize(
    ("kind", "gold", "value", "expected"),
    [
        ("set", "A, C", "C and A", (True, "value")),
        ("set", "A, C", "AC", (True, "value")),
        ("set", "A, C", "The answer is (A), (C).", (True, "value")),
        ("set", "A, C", "C", (False, "value")),
        ("set", "A, C", "A, B, C", (False, "value")),
        ("set", "A, C", "A, but not C", (False, "unsettled")),
        ("sequence", "egg, larva, adult", "Egg → larva → adult", (True, "value")),
        ("sequence", "egg, larva, adult", "larva, egg, adult", (False, "value")),
        ("sequence", "egg, larva, adult", "egg, grub, adult", (False, "unsettled")),
        ("box", "10, 20, 110, 220", "[12, 18, 108, 225]", (True, "value")),
        ("box", "10, 20, 110, 220", "(60, 20), (160, 220)", (False, "value")),
        ("box", "10, 20, 110, 220", "20", (False, "value")),
        ("box", "10, 20, 110, 220", "at the top left", (False, "unsettled")),
    ],
)
def test_a_gold_of_several_items(kind, gold, value, expected):
    question = Question(id="q", answer=gold, gold_kind=kind)
    assert assess(question, choice=None, value=value) == expected


@pytest.mark.parametrize(
    ("value", "right"),
    [("June 2, 2021", True), ("06/02/21", True), ("6 February 2021", False), ("2/6/2021", False)],
)
def test_dates_are_read_in_the_order_of_their_column(value, right):
    question = Question(id="q", answer="6/2/2021", metadata={"date_order": "month_first"})
    assert assess(question, choice=None, value=value) == (right, "value")


@pytest.mark.parametrize(
    ("value", "right"),
    [
        ("The old mill is owned by Sea Foods.", True),
        ("Sea Foods is the old mill's landlord.", False),
        ("The old mill is not owned by Sea Foods.", False),
        ("The old mill was never owned by Sea Foods.", False),
        ("The old mill is owned by North Sea Foods.", False),
        ("The dam is owned by Sea Foods.", False),
    ],
)
def test_a_sentence_may_restate_the_question_around_the_gold(value, right):
    question = Question(id="q", text="Who owns the old mill by the north dam?", answer="Sea Foods")
    assert grade(question, choice=None, value=value) is right


def test_a_short_answer_may_keep_the_questions_verb():
    question = Question(id="q", text="Where was the film shot at first?", answer="Utah")
    value = short_answer("The film was shot in Utah.", question.text)
    assert grade(question, choice=None, value=value) is True


def test_a_yes_is_no_count():
    question = Question(id="q", text="How many doors are open?", answer="1")
    assert grade(question, choice=None, value="Yes") is False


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
