import math

import pytest

from cusp_agents.backends.messages import label_draw, logprob_places

LABELS = ("A", "B", "C")
SPLIT = {"B": 0.6, "C": 0.2, "Hm": 0.2}


def read(*tokens):
    """A token is a string, which is then certain, or a token and its alternatives."""
    pairs = [(t, [(t, 1.0)]) if isinstance(t, str) else (t[0], t[1]) for t in tokens]
    content = [
        {
            "token": token,
            "top_logprobs": [
                {"token": other, "logprob": p and math.log(p)}
                for other, p in (top.items() if isinstance(top, dict) else top)
            ],
        }
        for token, top in pairs
    ]
    return label_draw(LABELS, logprob_places({"content": content}))


@pytest.mark.parametrize(
    "tokens",
    [
        [("B", SPLIT), ".", " Not", " C"],
        ["**", ("B", SPLIT), "**"],
        ["A", " fern", ".", " The", " answer", " is", " (", ("B", SPLIT), ")"],
        ["C", "acti", "?", " Answer", (":B", {":B": 0.3, ":C": 0.1})],
        [("ĠB", {"ĠB": 0.3, "▁B": 0.2, "b": 0.1, " C": 0.2, "A": None}), "<|im_end|>"],
        [("B", [("B", 0.4), ("C", 0.2), ("B", 0.2), ("B", 0.4)])],
        ["◁think▷", "Answer", ":", " A", "◁/think▷", "\n", ("B", SPLIT)],
        [
            "<|channel|>",
            "analysis",
            "<|message|>",
            "C",
            "<|channel|>final",
            "<|message|>",
            ("B", SPLIT),
        ],
        ["答案", "：", ("B", SPLIT)],
    ],
)
def test_probabilities_are_read_at_the_token_that_is_the_answer(tokens):
    assert read(*tokens).probabilities == pytest.approx({"A": 0, "B": 0.75, "C": 0.25})


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ([("It", {"It": 0.7, "A": 0.3}), " is", " blurred"], "no option letter"),
        (["A", " leaf", " hides", " it"], "no option letter"),
        (["Not", " B"], "no option letter"),
        (["<think>", "B"], "no option letter"),
        ([("B", {"B": 0.02, "The": 0.9})], "no option letter"),
        ([("B", {})], "no probabilities"),
        ([("B", {"B": 0.6})], "no probabilities"),
        ([("Answer", {"Answer": 0.9, "It": 0.1}), ":", " B"], "no probabilities"),  # speculative
        ([], "no probabilities"),
    ],
)
def test_a_draw_without_probabilities_says_why(tokens, cause):
    draw = read(*tokens)
    assert (draw.status, draw.probabilities, cause in draw.error) == ("failed", None, True)


def test_the_older_layout_is_read():
    places = logprob_places({"tokens": ["B"], "top_logprobs": [{"B": -1.0, "A": -1.0}]})
    assert label_draw(LABELS, places).probabilities == {"A": 0.5, "B": 0.5, "C": 0}
