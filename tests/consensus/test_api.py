import pytest

from cusp_agents import pool
from cusp_agents.errors import InputError
from cusp_agents.testing import ScriptedJudge


def test_pool_gives_the_answer_and_its_scores():
    result = pool({"a": ["x", "x", "y"], "b": ["y", "y", "y"]})
    assert result.answer == "y"
    assert (result.uncertainty, result.jsd_bits) == pytest.approx((0.918296, 0.459148), abs=1e-6)


async def test_pool_works_inside_a_running_loop():
    judge = ScriptedJudge(lambda a, b: a.lower() == b.lower())
    assert pool({"a": ["x"], "b": ["X"]}, judge=judge).uncertainty == 0


def test_failed_draws_are_in_no_class_and_none_at_all_gives_no_score():
    assert pool({"a": ["x"] * 10, "b": ["y", "y", *[None] * 8]}).conflict == 1
    assert pool({"a": [None, " "], "b": []}).uncertainty is None


def test_distributions_pool_beside_samples():
    result = pool({"a": {"A": 0.25, "B": 0.75}, "b": ["cat", "(B)"]}, choices=["cat", "dog"])
    assert (result.answer, result.round.pool) == ("dog", [0.375, 0.625])


def test_weighting_follows_the_surest_model():
    samples = {"a": list("xxxy"), "b": list("xxxy"), "c": list("zzzz")}
    assert (pool(samples).answer, pool(samples, weighting="uncertainty").answer) == ("x", "z")


@pytest.mark.parametrize(
    ("samples", "pattern", "words"),
    [
        ({"a": "x" * 10, "b": "x" * 9 + "y"}, "agree", "agree"),
        ({"a": "xy" * 5, "b": "xy" * 5}, "unsure", "Each subagent is unsure"),
        ({"a": "1" * 10, "b": "1" * 10, "c": "2" * 10}, "conflict", "c dissents. D is above"),
        ({"a": "x" * 10, "b": "x" * 10, "c": "y" * 10}, "wording", "The wordings differ"),
        ({"a": "xxx", "b": "yyz"}, "unsure", "Too few samples to tell conflict from chance"),
        ({"a": "abcde", "b": "fghij"}, "saturated", "10 samples fall into 10 classes"),
    ],
)
def test_each_pattern_is_explained(samples, pattern, words):
    result = pool({agent: list(letters) for agent, letters in samples.items()})
    assert result.round.explanation.pattern == pattern
    assert words in result.explanation


@pytest.mark.parametrize("samples", [["x"], {"a": [1]}, {"a": 3}, {"a": {"x": -1}}])
def test_bad_samples_are_refused(samples):
    with pytest.raises(InputError):
        pool(samples)
