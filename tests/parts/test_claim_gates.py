"""Claims are labelled, evaluated, shown and gated as fields are."""

import csv
import io
import json

import pytest

from cusp_agents import Gate, ask, calibrate, check, claim_scores, evaluate, open_run, run
from cusp_agents.errors import DataError
from cusp_agents.evaluation import label
from cusp_agents.langchain import ChatCusp
from tests.graph.test_claims import REPLY, member, team
from tests.teams import write_questions

SAID = "A cat and a dog are on a couch."
OTHERS = {"a": ["A cat lies on a couch."], "b": ["There is a cat on a couch."]}


@pytest.fixture
def scored(cusp, tmp_path):
    def score(count, **labels):
        rows = [
            {"id": f"r{n}", "group": n, "reply": SAID, "samples": OTHERS, **labels}
            for n in range(count)
        ]
        (file := tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert cusp("score", file, "--claims", "--out", tmp_path / "run")[0] == 0
        return tmp_path / "run"

    return score


def grades(folder, id):
    return [claim.correct for claim in claim_scores(open_run(folder).trace(id))]


def test_a_gate_drops_or_marks_the_doubtful_claims(scored, cusp):
    folder = scored(40, false_claims=["dog"])
    assert grades(folder, "r0") == [True, False, True]
    status, out, _ = cusp("calibrate", folder, "--risk", "0.1")
    assert (status, "Claims: at most 10.0% are wrong" in out) == (0, True)
    result = check(SAID, samples=OTHERS)
    assert result.gated(folder / "gate.json").kept == "A cat and […] are on a couch."
    marked = result.gated(folder / "gate.json", mark=True)
    assert marked.kept == "A cat and [unverified: a dog] are on a couch."
    assert [claim.withheld is not None for claim in marked.claims] == [False, True, False]
    sure = check("A cat is on a couch.", samples=OTHERS).gated(folder / "gate.json")
    assert (sure.kept, sure.trace.decision.action) == (sure.reply, "abstain")
    assert check(SAID, samples=OTHERS | {"b": [None]}).gated(folder / "gate.json").kept == ""
    assert "No drift" in cusp("drift", folder / "gate.json", folder)[1]


def test_eval_and_show_count_claims(scored, cusp):
    folder = scored(12, false_claims=[[10, 15]])
    report = evaluate(folder, resamples=20)
    assert (report.questions, report.independent) == (36, 12)
    assert "36 claims of 12 replies" in cusp("eval", folder)[1]
    shown = cusp("show", folder, "r0")[1]
    assert ("is false" in shown, "10-15" in shown) == (True, False)


def test_a_sheet_has_a_row_for_each_claim_and_reads_back(scored, cusp):
    folder = scored(5)
    rows = [*csv.DictReader(io.StringIO(cusp("label", folder, "--next", "2")[1]))]
    assert (len(rows), rows[1]["claim"]) == (6, "A cat and ⟦a dog⟧ are on a couch.")
    answers = ["yes", "no", "yes", "", "no", ""]
    filled = [row | {"answer": answer} for row, answer in zip(rows, answers, strict=True)]
    assert label(folder, filled).added == 2
    assert grades(folder, rows[0]["id"]) == [True, False, True]
    id = rows[3]["id"]
    assert grades(folder, id) == [None, False, None]
    label(folder, [{"id": id, "field": "claims[0]", "answer": True}])
    assert grades(folder, id) == [True, False, None]
    label(folder, [{"id": id, "false_claims": "[]"}])
    trace = open_run(folder).trace(id)
    assert (trace.correct, trace.question.selected) == (True, False)
    assert id not in cusp("label", folder, "--next", "5")[1]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"false_claims": ["a horse"]}, "0 times: quote it exactly"),
        ({"false_claims": ["a "]}, "2 times: give more words"),
        ({"false_claims": [[5, 500]]}, "no place in the reply"),
        ({"false_claims": "a dog"}, "no list"),
        ({"field": "claims[7]", "answer": "no"}, "no claim 'claims"),
        ({"field": "claims[0]", "answer": "perhaps"}, "write yes or no"),
    ],
)
def test_a_bad_label_of_a_claim_changes_nothing(scored, row, cause):
    folder = scored(2)
    with pytest.raises(DataError, match=f"row 2: .*{cause}"):
        label(folder, [{"id": "r0", "false_claims": []}, {"id": "r1", **row}])
    assert open_run(folder).labels == {}


def test_a_teams_long_answers_pass_through_its_gate(tmp_path, cusp):
    def long(**settings):
        return team(member(), member(), long=True, **settings)

    data = write_questions(tmp_path, 20, choices=None, answer=None)
    folder = run(long(), data=data, out=tmp_path / "run").path
    label(folder, [{"id": each.question.id, "false_claims": ["dog"]} for each in open_run(folder)])
    calibrate(folder, 0.2).gate.save(file := str(tmp_path / "gate.json"))
    assert Gate.load(file).parts.whole_threshold is None
    trace = ask("What is there?", scenario=long(gate={"file": file}))
    assert (trace.answer.text, trace.team_answer.text) == ("Hello! A cat sits beside […].", REPLY)
    marking = ChatCusp(team=long(gate={"file": file, "claims": "mark"}))
    assert marking.invoke("What is there?").text.endswith("[unverified: a dog].")

    later = run(long(gate={"file": file}), data=data, out=tmp_path / "later").path
    first, *_ = csv.DictReader(
        io.StringIO(cusp("export", later, "--review", "-")[1].lstrip("\ufeff"))
    )
    assert (first["field"], first["proposed"]) == ("claims[1]", "There is a dog.")
    label(later, [first | {"confirmed": "no"}])
    assert open_run(later).trace(first["id"]).question.selected
