"""An answer whose grade nothing could settle is never right, and is never called wrong."""

import csv
import json

import pytest

from cusp_agents import compare, evaluate, open_run
from cusp_agents.evaluation import tabulate
from cusp_agents.records import Answer, Question, Trace
from cusp_agents.viewer.source import ShownRun
from tests.evaluation.runs import make_round

GRADES = {
    "right": ("a sofa", True, "words"),
    "wrong": ("no sofa", False, "judge"),
    "unsettled": ("a long seat", False, "unsettled"),
}


def traces_graded(*grades):
    """Free-form questions that both members answer alike, stored with these grades."""
    traces = []
    for number, grade in enumerate(grades):
        text, correct, graded_by = GRADES[grade]
        question = Question(id=f"q{number}", text=f"What is in room {number}?", answer="couch")
        round_ = make_round({"a": [0, 0], "b": [0, 0]}, [text], multiple_choice=False)
        answer = Answer(value=text, correct=correct, graded_by=graded_by, probabilities=[1.0])
        traces.append(Trace(question=question, rounds=[round_], answer=answer))
    return traces


@pytest.fixture
def run(store):
    return store(traces_graded("right", "wrong", "unsettled", "unsettled"), kind="static")


def test_eval_counts_unsettled_answers_apart(run):
    report = evaluate(run, resamples=20, by="cause")
    team = report["summary"].rows[0].cells
    assert (team["accuracy"].value, team["wrong"], team["unsettled"]) == (0.25, 1, 2)
    assert any("2 of 4 answers are unsettled" in h and "75.0%" in h for h in report.headlines)
    assert report["best_member"]["unsettled", "member"] == report["models"]["a", "unsettled"] == 2
    for name in ("causes", "by_cause"):
        cells = [row.cells for row in report[name].rows]
        assert [sum(each[count] for each in cells) for count in ("wrong", "unsettled")] == [1, 2]


def test_a_member_gets_the_grade_that_the_run_stores_for_the_same_answer(run):
    # No rule of today knows that a sofa is a couch.
    assert evaluate(run, resamples=20)["models"]["a", "accuracy"].value == 0.25


def test_an_unsettled_answer_neither_breaks_nor_fixes_a_question(store, run):
    other = store(traces_graded("unsettled", "right", "right", "wrong"), "other", kind="static")
    found = compare(run, other, resamples=20)
    changes = [(flip.id, flip.change) for flip in found.flips]
    assert changes == [("q0", "unsettled"), ("q1", "fixed"), ("q2", "unsettled")]
    assert (found["paired"]["unsettled", "a"], found["paired"]["unsettled", "b"]) == (2, 1)
    assert tabulate([run, other], resamples=20)["runs"]["other", "unsettled"] == 1


def test_frames_and_the_csv_mark_unsettled_answers(run, cusp, tmp_path):
    expected = [False, False, True, True]
    for by in ("question", "round"):
        frame = open_run(run).to_pandas(by)
        assert (frame.unsettled.tolist(), frame.correct.sum()) == (expected, 1)
    assert cusp("export", run, "--csv", tmp_path / "run.csv")[0] == 0
    lines = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines()))
    assert [json.loads(line["unsettled"]) for line in lines] == expected


def test_the_viewer_and_the_terminal_mark_unsettled_answers(run, cusp):
    shown = ShownRun(run)
    assert [row.unsettled for row in shown.listing().rows] == [False, False, True, True]
    assert (shown.figures().unsettled, shown.question("q2").unsettled) == (2, True)
    _, listed, remarks = cusp("show", run)
    assert (listed.count("✗"), "1 of 4 labelled right and 2 unsettled" in remarks) == (1, True)
    assert "? unsettled" in cusp("show", run, "q2")[1]
