import pytest
from hypothesis import given
from hypothesis import strategies as st

from cusp_agents.errors import InputError
from cusp_agents.replies import LETTERS, read_choice

PLANTS = ["moss", "fern", "pine", "oak"]


def plant(reply, **settings):
    index = read_choice(reply, PLANTS, **settings)
    return None if index is None else PLANTS[index]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("B", "fern"),
        (" (b). ", "fern"),
        ("**C**", "pine"),
        ("D</s>", "oak"),
        ("Ｂ", "fern"),
        ("A moss.", "moss"),
        ("A fern.", "fern"),
        ("B) fern", "fern"),
        ("B. A plant with fronds", "fern"),
        ("B\n\nA moss has no fronds.", "fern"),
        ("Judging by the needles, the correct answer is (C).", "pine"),
        ("A tree like this must be an oak.", "oak"),
        ("Answer: A tree like this must be an oak.", "oak"),
        ("The answer is A because it is soft.", "moss"),
        ("the answer is a fern", "fern"),
        ("the answer is a.", "moss"),
        ("Answer: B, I think.", "fern"),
        ("<think>Maybe A.</think> **Answer: b**", "fern"),
        ("Maybe A.</think>\nC", "pine"),
        ("<answer>D</answer>", "oak"),
        ('{"reason": "no oak has these", "answer": "C"}', "pine"),
        (r"So we get $\boxed{\text{C}}$.", "pine"),
        ("## Final Answer\nD", "oak"),
        ("Answer: A. No, wait. Answer: D", "oak"),
        ("Answer: A. No, wait, it's D.", "oak"),
        ("The answer is B. This answer is based on the fronds.", "fern"),
        ("The answer is B. The answer is not A.", "fern"),
        ("The answer is B, and C is wrong.", "fern"),
        ("The answer is (A) moss. (B) fern is wrong.", "moss"),
        ("I would go with option C here.", "pine"),
        ("I think it's B.", "fern"),
        ("C is the correct answer.", "pine"),
        ("Not A, but B.", "fern"),
        ("It is not a moss. It is a fern.", "fern"),
        ("It is a pine rather than an oak.", "pine"),
        ("(A) is wrong. (B) is not it. (D) fits.", "oak"),
        ("A. moss\nB. fern\nC. pine\nD. oak\n\nAnswer: C", "pine"),
        ("A. moss\nB. fern\nC. pine\nD. oak\nIt has acorns, so it is an oak.", "oak"),
        ("A. moss: incorrect\nB. fern: correct\nC. pine: incorrect", "fern"),
        ("The options are moss, fern, pine and oak. This is a pine.", "pine"),
        ("A pine has needles and an oak has leaves. Therefore, this is an oak.", "oak"),
        ("It has needles and cones.\n\nC", "pine"),
        ("答案是B。", "fern"),
        ("根据图片，正确答案为：（C）", "pine"),
        ("不是A，故选D", "oak"),
    ],
)
def test_reads_the_option(reply, expected):
    assert plant(reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot tell.",
        "Either A or B",
        "Answer: F",
        "Answer: B. No, wait. Answer: F",
        "Answer: A or B",
        "Answer: A, C",
        "Answer: A/B",
        "The answer is (A) and (B).",
        "A\nC",
        "not A",
        "The answer is not A.",
        "It is not an oak.",
        "It is neither a moss nor a fern.",
        "I cannot tell whether it is an oak.",
        "Is it an oak?",
        "A moss or a fern.",
        "(A) fern",
        "A plant.",
        "Vitamin C is in it.",
        "A cloak of pineapple.",
        "It resembles an oak. Answer: none of these",
        "<think>The answer is B",
        "A. moss\nB. fern\nC. pine\nD. oak",
        "Answer:\n(A) moss\n(B) fern",
        "(A) moss (B) fern (C) pine (D) oak",
        "1",
        "无法确定",
    ],
)
def test_never_guesses(reply):
    assert plant(reply) is None


@pytest.mark.parametrize(
    ("reply", "first", "expected"),
    [
        ("1", 0, "fern"),
        ("1", 1, "moss"),
        ("[3]", 0, "oak"),
        ("0", 1, None),
        ("4", 0, None),
        ("1.5", 0, None),
        ("-1", 0, None),
        ("B", 0, None),
        ("2. pine", 0, "pine"),
        ("2. pine", 1, None),
        ("Option 2 fits.", 1, "fern"),
        ("It has 3 acorns, so it is an oak.", 1, "oak"),
        ("1. Look at it.\n2. Count the needles.\nThe answer is 3.", 1, "pine"),
        ("1. Look at it.\n2. Count the needles.", 1, None),
        ("[选项]：moss|fern|pine|oak\n[答案]：2", 0, "pine"),
        ("1 or 2", 0, None),
    ],
)
def test_numbered_options(reply, first, expected):
    assert plant(reply, numbered_from=first) == expected


@pytest.mark.parametrize(
    ("reply", "choices", "expected"),
    [
        ("A", ["D", "B", "A", "C"], 0),
        ("Answer: C. A", ["D", "B", "A", "C"], 2),
        ("Y", ["X", "Y"], 1),
        ("The answer is Y.", ["X", "Y"], 1),
        ("Answer: A and B", ["A only", "B only", "A and B"], 2),
        ("It is sample A.", ["sample B", "sample A"], 1),
        ("C. elegans", ["C. elegans", "E. coli", "yeast"], 0),
        ("It is West Virginia.", ["Virginia", "West Virginia"], 1),
        ("It is Virginia.", ["Virginia", "West Virginia"], 0),
        ("It does not change.", ["change", "does not change"], 1),
        ("The genotype is Bb.", ["BB", "Bb", "bb"], 1),
        ("cat", ["cat", "cat", "dog"], 0),
        ("The length is 15.", ["5", "15", "1.5"], 1),
        ("The length is 2.5.", ["2", "5"], None),
        ("The answer is -5.", ["5", "-5"], 1),
        ("Answer: 0.50", ["1/4", "1/2"], 1),
        ("The angle is 30 degrees.", ["30°", "60°"], 0),
        ("We take 3 from 10 and get 7.", ["3", "4"], None),
        ("No, it is smaller.", ["yes", "no"], 1),
        ("Yes, a is larger.", ["yes", "no"], 0),
        ("There is no way to tell.", ["yes", "no"], None),
        ("Answer: I", list("qrstuvwxyz"), 8),
        ("I think so.", list("qrstuvwxyz"), None),
        ("这是一只猫。", ["狗", "一只猫"], 1),
        ("A", [], None),
        ("", ["", "x"], None),
    ],
)
def test_awkward_options(reply, choices, expected):
    assert read_choice(reply, choices) == expected


@pytest.mark.parametrize("index", range(26))
def test_every_letter(index):
    choices = [f"word{n}" for n in range(26)]
    assert read_choice(f"The answer is {LETTERS[index]}.", choices) == index


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="numbered_from"):
        read_choice("2", PLANTS, numbered_from=2)
    with pytest.raises(InputError, match="not one string"):
        read_choice("A", "moss")


PIECES = st.sampled_from([*"ABab12 .,()\n{}İ²", "Answer:", "not ", "oak", "<think>", "\\boxed{"])
TEXTS = st.text() | st.lists(PIECES).map("".join)


@given(TEXTS, st.lists(TEXTS, max_size=5), st.sampled_from([None, 0, 1]))
def test_any_text_gives_an_option_or_none(reply, choices, first):
    assert read_choice(reply, choices, numbered_from=first) in (None, *range(len(choices)))
