import pytest

from cusp_agents.records import Question
from cusp_agents.replies.grading import grade, read_answer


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
