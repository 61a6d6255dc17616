"""One change that alters an answer, inside any sentence, never goes unnoticed."""

import random
import string

import pytest

from cusp_agents.parts.grading import grade
from cusp_agents.records import Question
from cusp_agents.replies.comparison import group_same
from cusp_agents.replies.short_answers import short_answer

QUESTIONS = [
    "",
    "What does the sign say?",
    "How many ducks are in the picture?",
    "How much did sales change?",
    "What is the serial number?",
    "What is the total?",
    "Where is the cat?",
    "Is the total shown?",
    "When was it built?",
]
SENTENCES = [
    "{}",
    "It is {}.",
    "The answer is {}.",
    "**{}**",
    "The total is {}.",
    "There are {} ducks in the picture.",
    "Sales changed by {} last year.",
    "The serial number is {}, printed in red.",
    "I see 3 labels. The second one reads {}. It is clear.",
    "{} is what the sign says",
    "Der Wert beträgt {}.",
    "答案是{}。",
]
NOUNS = ["cat", "dog", "egg", "larva", "Paris", "Rome", "Alice", "Bob", "red", "blue"]
OPPOSITES = [
    ("rose by", "fell by"),
    ("up", "down"),
    ("above", "below"),
    ("before", "after"),
    ("left of", "right of"),
    ("more than", "less than"),
    (">", "<"),
    ("to", "from"),
]
FORMS = [
    "#",
    "##",
    "#.#",
    "#,###",
    "$##.##",
    "##%",
    "# kg",
    "#/##",
    "1#:3#",
    "19##",
    "#.#.#",
    "#,## €",
]


def filled(form, rng):
    return "".join(rng.choice("123456789") if sign == "#" else sign for sign in form)


def replaced(text, alphabet, rng):
    place = rng.choice([n for n, sign in enumerate(text) if sign in alphabet])
    return text[:place] + rng.choice(alphabet.replace(text[place], "")) + text[place + 1 :]


def digit(rng):
    number = filled(rng.choice(FORMS), rng)
    return number, replaced(number, string.digits, rng)


def sign(rng):
    number = filled(rng.choice(FORMS[:8]), rng)
    return number, rng.choice(["-{}", "−{}", "–{}", "{}-", "({})", "±{}", "<{}", "{}+"]).format(
        number
    )


def negation(rng):
    thing = rng.choice([rng.choice(NOUNS), filled("##", rng)])
    return thing, rng.choice(["not {}", "never {}", "anything but {}", "{} ruled out"]).format(
        thing
    )


def direction(rng):
    number = filled(rng.choice(FORMS), rng)
    return tuple(f"{word} {number}" for word in rng.choice(OPPOSITES))


def order(rng):
    items = rng.sample(rng.choice([NOUNS, "ABCD", "1234"]), rng.choice([2, 3]))
    between = rng.choice([", ", " and ", " then ", " > ", " chases "])
    return between.join(items), between.join(items[1:] + items[:1])


def letter(rng):
    letters = "".join(rng.choices(string.ascii_uppercase, k=rng.randint(1, 3)))
    code = filled(rng.choice(["{} ###", "{}-####", "##{}", "#{}#", "type {}"]), rng).format(letters)
    return code, replaced(code, string.ascii_uppercase, rng)


@pytest.mark.parametrize("change", [digit, sign, negation, direction, order, letter])
def test_a_changed_answer_is_never_the_same_class_and_never_right(change):
    rng = random.Random(23)
    for _ in range(500):
        text, sentence = rng.choice(QUESTIONS), rng.choice(SENTENCES)
        before, after = change(rng)
        original, changed = sentence.format(before), sentence.format(after)
        for a, b in [(original, changed), (short_answer(r, text) for r in (original, changed))]:
            assert group_same([a, b], text) == {a: a, b: b}, text
            for gold, value in [(before, b), (original, b), (after, a), (changed, a)]:
                question = Question(id="q", text=text, answer=gold)
                assert not grade(question, choice=None, value=value), (text, gold, value)
            assert grade(Question(id="q", text=text, answer=original), choice=None, value=a)
