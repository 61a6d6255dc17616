"""Causes of fields, and the advice that `eval` gives."""

import json

from cusp_agents import evaluate, open_run
from cusp_agents.causes import cause_of
from cusp_agents.parts.scores import field_traces


def scored(cusp, tmp_path, rows):
    lines = (json.dumps({"id": f"q{number}"} | row) for number, row in enumerate(rows))
    (tmp_path / "samples.jsonl").write_text("\n".join(lines))
    assert cusp("score", tmp_path / "samples.jsonl", "--out", tmp_path / "run")[0] == 0
    return open_run(tmp_path / "run")


def test_a_wrong_field_is_outvoted_unseen_or_a_missing_item(cusp, tmp_path):
    gold = {"shop": "Corner", "total": 5, "tax": 1, "lines": [{"price": 1}, {"price": 4}]}
    poor = {"shop": "Market", "total": 7, "tax": 2, "lines": [{"price": 1}]}
    samples = {"a": [gold | {"tax": 2}], "b": [poor], "c": [poor]}
    [trace] = scored(cusp, tmp_path, [{"answer": gold, "samples": samples}])
    causes = {name: cause_of(field) for name, field in field_traces(trace).items()}
    kinds = {name: cause.kind for name, cause in causes.items() if cause}
    assert kinds == {"shop": "outvoted", "total": "outvoted", "tax": "unseen", "lines": "missing"}
    assert causes["lines"].sentence == "The list has 1 of 2 items, though a had 2."
    assert causes["shop"].sentence.startswith("If the answer is wrong")


def advice(cusp, tmp_path, *samples):
    question = {"choices": ["x", "y"], "answer": 0}
    rows = [
        question | {"question": f"Which is {n}?", "samples": samples[n % len(samples)]}
        for n in range(60)
    ]
    return evaluate(scored(cusp, tmp_path, rows), resamples=200)["causes"]["outvoted", "advice"]


def test_the_member_to_drop_is_one_without_whom_the_pool_gains(cusp, tmp_path):
    samples = {"a": [*"AAAB"], "b": [*"AABB"], "c": [*"BBBB"]}
    assert "drop c: the pool gains +100.0%" in advice(cusp, tmp_path, samples)


def test_no_member_is_to_be_dropped_where_that_gains_nothing(cusp, tmp_path):
    samples = {"a": [*"AAAB"], "b": [*"BBBB"], "c": [*"BBBB"]}
    assert "drop" not in advice(cusp, tmp_path, samples)
