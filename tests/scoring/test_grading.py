import json

import pytest

from cusp_agents import evaluate, open_run
from cusp_agents.judges.grading import settle_grades
from cusp_agents.records import Question, Verdict


def score(cusp, tmp_path, rows, *flags):
    file = tmp_path / "s.jsonl"
    file.write_text("\n".join(json.dumps({"id": n} | row) for n, row in enumerate(rows)))
    return [json.loads(line) for line in cusp("score", file, "--json", *flags)[1].splitlines()]


@pytest.mark.parametrize("golds", [["lorry", "truck"], "['lorry', 'truck']"])
def test_any_gold_of_a_list_is_right(cusp, tmp_path, golds):
    rows = [{"answer": golds, "samples": {"a": said}} for said in ("Truck.", "van")]
    found = [(line["correct"], line["graded_by"]) for line in score(cusp, tmp_path, rows)]
    assert found == [(True, "words"), (False, "unsettled")]


def test_the_judge_grades_only_when_asked_and_the_report_follows_it(cusp, tmp_path, server):
    rows = [
        {"answer": gold, "samples": {"a": said}}
        for gold, said in [("red sofa", "red couch"), (3, 4)]
    ]
    judge = ["--judge", "llm", "--judge-model", "m", "--set", f"judge.url={server.url}"]
    assert [line["correct"] for line in score(cusp, tmp_path, rows, *judge)] == [False, False]
    for out in ([], ["--out", tmp_path / "run"]):
        lines = score(cusp, tmp_path, rows, *judge, "--set", "judge.grades=true", *out)
        assert [line["graded_by"] for line in lines] == ["judge", "value"]
    assert open_run(tmp_path / "run").trace("0").answer.correct
    assert evaluate(tmp_path / "run")["summary"]["team", "accuracy"].value == 0.5


async def test_a_failed_verdict_grades_nothing():
    class Down:
        async def entails(self, pairs, context=""):
            return [Verdict(premise=a, hypothesis=b, entails=None) for a, b in pairs]

    assert (await settle_grades(Question(id="q", answer="sofa"), ["couch"], Down())).judged == {}


def test_a_run_stored_without_the_rule_goes_on_under_the_literal_one(cusp, tmp_path):
    rows, run = [{"samples": {"a": "Yes", "b": "yes"}}], tmp_path / "run"
    score(cusp, tmp_path, rows, "--out", run, "--set", "judge.classes=literal")
    manifest = json.loads((run / "run.json").read_text())
    del manifest["scoring"]["judge"]["classes"], manifest["scoring"]["judge"]["grades"]
    for file in run.glob("*.jsonl"):
        file.write_text("")
    (run / "run.json").write_text(json.dumps(manifest))
    assert score(cusp, tmp_path, rows, "--out", run)[0]["uncertainty"] == 1
    assert score(cusp, tmp_path, rows)[0]["uncertainty"] == 0
    assert cusp("replay", run, "--out", tmp_path / "again")[0] == 0
    assert open_run(tmp_path / "again").trace("0").rounds[0].classes == ["Yes", "yes"]
