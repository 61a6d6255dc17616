import asyncio
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cusp_agents.consensus.clustering import cluster
from cusp_agents.testing import ScriptedJudge

TEXTS = ["x", "yy", "z", "a long one", "2 cats", "3 cats", "cats, 2"]
texts = st.sampled_from(TEXTS)


def as_written(statements, entails, representatives_only):
    def equivalent(a, b):
        ours, theirs = (set(re.findall(r"\d+", text)) for text in (a, b))
        differ = ours and theirs and ours != theirs
        return a == b or (not differ and entails(a, b) and entails(b, a))

    classes, labels = [], []
    for text in statements:
        rivals = [members[:1] if representatives_only else members for members in classes]
        fitting = (
            i for i, members in enumerate(rivals) if any(equivalent(text, m) for m in members)
        )
        labels.append(next(fitting, len(classes)))
        classes += [[]] * (labels[-1] == len(classes))
        classes[labels[-1]].append(text)
    return labels


@settings(max_examples=400)
@given(st.lists(texts, max_size=14), st.randoms(use_true_random=True), st.booleans())
def test_the_classes_are_the_literal_rules_for_any_judge(statements, chance, representatives_only):
    yes = {(a, b) for a in TEXTS for b in TEXTS if chance.random() < 0.6}
    judge = ScriptedJudge(lambda a, b: (a, b) in yes)
    comparing = "representatives" if representatives_only else "members"
    found = asyncio.run(cluster(statements, judge, comparing=comparing, rule="literal"))
    assert found.labels == as_written(statements, lambda *pair: pair in yes, representatives_only)
    assert len(set(judge.asked)) == len(judge.asked)
    assert all(a != b for a, b in judge.asked)


async def test_a_judge_need_not_be_transitive():
    found = await cluster(["x", "y", "z"], ScriptedJudge(lambda a, b: "z" in (a, b)))
    assert (found.labels, found.joined_by) == ([0, 1, 0], [None, None, "x"])


@pytest.mark.parametrize("pair", [["2 cats", "3 cats"], ["two cats", "3 cats"], ["-4 °C", "4 °C"]])
async def test_different_numbers_cost_no_verdict(pair):
    judge = ScriptedJudge(lambda a, b: True)
    assert ((await cluster(pair, judge)).labels, judge.asked) == ([0, 1], [])


async def test_one_no_settles_a_pair():
    judge = ScriptedJudge(lambda a, b: False)
    await cluster(["x", "y", "z"], judge)
    assert len(judge.asked) == 3


async def test_a_failed_verdict_is_not_read_as_different():
    found = await cluster(["x", "y", "x"], ScriptedJudge(lambda a, b: None))
    assert (found.labels, found.representatives, found.failed_verdicts) == ([None] * 3, [], 2)
