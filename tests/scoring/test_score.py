import json

import pytest

from cusp_agents import evaluate, open_run
from cusp_agents.metrics import auroc
from cusp_agents.pooling import pool_counts
from cusp_agents.signals import signal_values

ROW = {"id": "q1", "choices": ["cat", "dog"], "answer": 0}
ROW["samples"] = {"model-a": ["A", "A cat.", "(B)"], "model-b": "A"}


def write(path, *rows):
    path.write_text("\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows))
    return path


def test_a_malformed_row_is_named_and_the_others_are_scored(cusp, tmp_path):
    unread = ROW | {"id": "q2", "samples": {"model-a": ["no idea", None]}}
    file = write(tmp_path / "s.jsonl", ROW, "{broken", unread, ROW)
    status, printed, errors = cusp("score", file, "--json")
    first, second = map(json.loads, printed.splitlines())
    assert (status, first["answer"], first["uncertainty"]) == (2, "cat", pytest.approx(0.650022))
    assert [second[key] for key in ("answer", "uncertainty", "conflict", "jsd_bits")] == [None] * 4
    assert all(f"s.jsonl, line {line}" in errors for line in (2, 4))


def test_out_makes_a_run_for_eval_and_show_and_prints_the_same(cusp, tmp_path):
    free = {"id": "q2", "answer": "7", "samples": {"model-a": ["7", "7", "8"], "model-b": ["7"]}}
    file, run = write(tmp_path / "s.jsonl", ROW, free), tmp_path / "run"
    printed = [cusp("score", file, "--json", *more)[1] for more in ([], *[["--out", run]] * 2)]
    assert printed[0] == printed[1] == printed[2]
    assert len(list(open_run(run).scan())) == 2
    assert evaluate(run)["summary"]["team", "accuracy"].value == 1
    assert signal_values(open_run(run).trace("q2"))["doubt"] == pytest.approx(1 / 6)
    assert "(A) cat" in cusp("show", run, "q1")[1]


def test_free_form_samples_use_the_judge_that_is_named(cusp, tmp_path, server):
    file = write(tmp_path / "s.jsonl", {"id": 1, "samples": {"a": "It is red", "b": "So red"}})
    judge = ["--judge", "llm", "--judge-model", "m", "--set", f"judge.url={server.url}"]
    judge += ["--set", "judge.compare=members"]
    found = [
        json.loads(cusp("score", file, "--json", *more)[1])["conflict"] for more in ([], judge)
    ]
    assert found == [1, 0]


@pytest.fixture
def scoop(shared_data):
    """Each question's gold option, and the two models' cluster ids."""
    logs = [json.loads((shared_data / f"samples/scoop/log{n}.json").read_text()) for n in (1, 2)]
    return [
        (int(entry["benchmark"]["label"]), [log[key]["uq"]["ans_cluster_idx_list"] for log in logs])
        for key, entry in logs[0].items()
        if key.isdecimal() and entry["uq"]
    ]


def test_scoops_published_result_is_reproduced(scoop):
    classes = [0, 1, 2, 3, 4, -1]  # that source counts "unreadable" as a class
    pooled = pool_counts([[[ids.count(c) for c in classes] for ids in both] for _, both in scoop])
    wrong = [
        classes[top] != gold for top, (gold, _) in zip(pooled.weighted_winner, scoop, strict=True)
    ]
    assert (len(scoop), 1 - sum(wrong) / 48) == (48, 0.6875)
    assert auroc(pooled.weighted_uncertainty, wrong) == pytest.approx(0.8697, abs=5e-5)


def test_uniform_pooling_of_the_same_draws_without_the_unreadable_ones(scoop, cusp, tmp_path):
    rows = [
        {"id": number, "choices": list("vwxyz"), "answer": gold}
        | {"samples": {f"m{m}": ["ABCDE?"[i] for i in ids] for m, ids in enumerate(both)}}
        for number, (gold, both) in enumerate(scoop)
    ]
    assert cusp("score", write(tmp_path / "s.jsonl", *rows), "--out", tmp_path / "run")[0] == 0
    table = evaluate(tmp_path / "run")["systems"]
    found = table["uncertainty", "accuracy"].value, table["uncertainty", "auroc"].value
    assert found == pytest.approx((0.7292, 0.8253), abs=5e-5)


def test_an_unsettled_grade_is_not_printed_as_wrong(cusp, tmp_path):
    row = {"id": "q", "answer": "sea lion", "samples": {"a": ["a seal"], "b": ["a seal"]}}
    (tmp_path / "s.jsonl").write_text(json.dumps(row))
    _, printed, notes = cusp("score", tmp_path / "s.jsonl")
    assert (
        "wrong" in printed,
        "Unsettled grades (?), which do not count as right: 1" in notes,
    ) == (False, True)
