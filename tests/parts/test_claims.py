"""Claims without a chat model: splitting by rule, and support from other replies."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cusp_agents import check, claim_scores, open_run, replay
from cusp_agents.errors import InputError, LimitError
from cusp_agents.parts.claims import split_by_rule
from cusp_agents.testing import ScriptedJudge

WORDS = ["a", "no", "cat", "3.5", "$4", "is", "on", "it", "猫", ".", ",", "!", "\n", "-", "é", " "]


def doubts(reply, *others, **options):
    samples = {f"m{number}": other for number, other in enumerate(others)}
    return {claim.text: claim.doubt for claim in check(reply, samples=samples, **options).claims}


def test_a_sentence_is_split_into_its_things_and_what_is_said_of_them():
    reply = "The image shows a man riding a red bike.\n\nThere are two dogs, but no cat."
    claims = split_by_rule(reply)
    assert [each.text for each in claims] == ["a man", "riding", "a red bike", "two dogs", "no cat"]
    assert (claims[2].statement, claims[2].opposite) == (
        "There is a red bike.",
        "There is no red bike.",
    )
    assert claims[1].statement == "The image shows a man riding."


@given(st.lists(st.sampled_from(WORDS)))
def test_every_claim_is_at_its_place_and_no_figure_is_left_out(words):
    reply = " ".join(words)
    claims = split_by_rule(reply)
    assert all(each.text and reply[each.start : each.end] == each.text for each in claims)
    covered = {place for each in claims for place in range(each.start, each.end)}
    assert all(place in covered for place, letter in enumerate(reply) if letter.isdigit())


def test_a_reply_supports_itself_and_an_absent_thing_stands_out():
    reply = "A cat sleeps on a couch. There are two cups on a table."
    assert set(doubts(reply, reply, reply).values()) == {0}
    result = check(reply, samples={"a": "A cat sleeps on a couch near a table.", "b": reply})
    worst = max(result.claims, key=lambda claim: claim.doubt)
    assert (worst.text, worst.dissenters, result.doubt) == ("two cups", ["a"], worst.doubt)
    assert worst.uncertainty > 0
    assert worst.conflict > 0


@pytest.mark.parametrize(
    ("reply", "other"),
    [
        ("Sales rose by 12%.", "Sales fell by 12%."),
        ("Sales rose by 12.", "Sales rose to 12."),
        ("It is due on 4 May.", "It is due on 4 March."),
        ("It is hepatitis A.", "It is hepatitis B."),
        ("x > 3", "x < 3"),
        ("All cats sleep.", "Some cats sleep."),
        ("No, it is red.", "Yes, it is red."),
        ("No", "I know that it is"),
        ("It costs $500.", "It costs $50."),
        ("It was -4 degrees.", "It was 4 degrees."),
        ("There are three cats.", "There are two cats."),
        ("There is a dog.", "There is no dog."),
        ("The tumour is not benign.", "The tumour is benign."),
        ("A cat is on the box.", "A cat is in the box."),
        ("A red car waits.", "A blue car waits."),
        ("A red car and a blue van.", "A blue car and a red van."),
        ("The car is red.", "The car is blue. A shirt is red."),
        ("It looks benign at first, but it is really malignant.", "It is benign."),
        ("The cat chases the dog.", "The dog chases the cat."),
        ("The man is left of the tree.", "The tree is left of the man."),
        ("Anna paid Bob.", "Bob paid Anna."),
        ("A cat is black and a dog is white.", "A cat is white and a dog is black."),
        ("它是一只猫。", "它是一只狗。"),
    ],
)
def test_a_changed_fact_is_never_supported(reply, other):
    assert check(other, samples={"a": other, "b": other}).supported
    assert not check(reply, samples={"a": other, "b": other}).supported


def test_an_even_split_is_no_support():
    result = check("There is a dog.", samples={"a": "There is a dog.", "b": "There is no dog."})
    assert (result.doubt, result.supported, result.claims[0].dissenters) == (0.5, False, ["b"])


def test_a_judge_finds_support_in_other_words():
    judge = ScriptedJudge(lambda other, sentence: "sofa" in sentence)
    found = doubts("There is a sofa. There is a dog.", "There is a couch.", judge=judge)
    assert found["a sofa"] == 0
    assert found["a dog"] > 0.5


@pytest.mark.parametrize("lost", [[None, None], ["I'm sorry, I can't help with that."]])
def test_lost_replies_never_read_as_support(lost):
    result = check("A cat.", samples={"a": ["A cat."], "b": lost})
    assert (result.degraded, result.supported) == (True, False)
    nobody = check("A cat.", samples={"b": lost})
    assert (nobody.doubt, nobody.claims[0].doubt, nobody.supported) == (None, None, False)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (" .", InputError),
        (None, InputError),
        ("a" * 100_001, LimitError),
        ("x, " * 2000, LimitError),
    ],
    ids=["no word", "no text", "too long", "too many claims"],
)
def test_a_reply_that_cannot_be_checked_is_refused(reply, error):
    with pytest.raises(error):
        check(reply, samples={"a": "A cat."})


def test_score_checks_each_rows_reply_and_keeps_a_run(cusp, tmp_path):
    reply, file, out = "A cat and a dog.", tmp_path / "rows.jsonl", tmp_path / "run"
    samples = {"a": ["A cat."], "b": ["A cat and a dog."]}
    rows = [{"id": "q", "reply": reply, "samples": samples}, {"id": "r", "samples": samples}]
    file.write_text("\n".join(map(json.dumps, rows)))
    status, printed, errors = cusp("score", file, "--claims", "--json", "--out", out)
    assert (status, "no reply to check" in errors) == (2, True)
    cat, dog = json.loads(printed)["claims"]
    assert (reply[dog["start"] : dog["end"]], dog["text"], cat["doubt"]) == ("a dog", "a dog", 0)
    assert claim_scores(open_run(out).trace("q"))[1].doubt == dog["doubt"] > 0
    alone = replay(out, tmp_path / "alone", models=["a"]).trace("q")
    assert claim_scores(alone)[1].doubt > 0.5 > dog["doubt"]
