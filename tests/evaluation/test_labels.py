import datetime
import json

import pandas
import pytest

from cusp_agents import calibrate, evaluate, open_run, run
from cusp_agents.datasets import load_dataset
from cusp_agents.errors import InputError, RunError, StorageError
from cusp_agents.evaluation import label
from cusp_agents.evaluation.labelling import undo_labels
from cusp_agents.records import Answer, Question, Trace
from cusp_agents.store import Label, add_labels
from cusp_agents.viewer.source import ShownRun
from tests.evaluation.runs import static_traces, trajectories
from tests.released.protocols import team
from tests.teams import requests_of, write_questions


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", "ID;Answer;Ward\nq000;B;east\nq001;NA;west\nother;A;\n"),
        ("l.jsonl", '{"id": "q000", "answer": "fern", "ward": "east"}\n{"id": "other"}\n'),
        ("l.json", '{"q000": {"answer": "B", "ward": "east"}, "other": {}}'),
    ],
)
def test_a_correction_regrades_for_every_reader_and_keeps_the_former(
    store, cusp, tmp_path, name, text
):
    traces = trajectories(4, skill=1)
    folder, file = store(traces), tmp_path / name
    stored, shown = (folder / "traces.jsonl").read_bytes(), ShownRun(folder)
    assert shown.figures().accuracy.value == 1
    file.write_text(text)
    status, printed, notes = cusp("label", folder, file)
    assert (status, "q000: moss -> fern" in printed, "'other'" in notes) == (0, True, True)
    first = (opened := open_run(folder)).trace("q000")
    assert (first.correct, first.rounds[0].probe.correct) == (False, False)
    assert [summary.correct for summary in opened.summaries()] == [False, True, True, True]
    assert opened.summaries()[0].metadata == {"ward": "east"}
    assert evaluate(folder, resamples=5)["summary"]["team", "accuracy"].value == 0.75
    shown.listing()
    assert shown.figures().accuracy.value == 0.75
    assert json.loads(cusp("label", folder, file, "--json")[1])["corrected"] == []
    assert len(open_run(folder).labels["q000"]) == 1
    assert (folder / "traces.jsonl").read_bytes() == stored


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,answer\nq000,B\nq001,Z\n", "line 3: the answer 'Z'"),
        ("id,answer\nq000,B\nq000,C\n", "also at"),
        ("id,question,answer\nq000,Who?,B\n", "another text"),
        ("id,answer\nx,B\n", "no id in"),
        ("id,expected,answer\nq000,B,C\n", "as in an export"),
        ("id,answer\nq000,AB\n", "asked for one"),
        ("id,reply,correct\nq000,lichen,yes\n", "nobody gave"),
        ("name,answer\nq000,B\n", "column 'id'"),
    ],
)
def test_one_bad_row_changes_nothing(store, cusp, tmp_path, text, cause):
    folder, file = store(trajectories(2)), tmp_path / "l.csv"
    file.write_text(text)
    status, _, error = cusp("label", folder, file)
    assert (status, cause in error, open_run(folder).labels) == (2, True, {})


def test_a_gold_can_be_withdrawn_and_a_later_version_is_refused(store, cusp, tmp_path):
    folder, file = store(trajectories(2)), tmp_path / "l.json"
    file.write_text('{"q000": null}')
    assert cusp("label", folder, file, "--withdraw-blank")[0] == 0
    assert open_run(folder).trace("q000").correct is None
    for answer in (4, "B"):
        with pytest.raises(InputError, match="none of its 4 options"):
            add_labels(folder, [Label(id="q001", answer=answer)])
    (folder / "labels.jsonl").write_text('{"version": 2}\n')
    with pytest.raises(RunError, match="upgrade"):
        open_run(folder).summaries()


def test_labels_outlast_a_resume_and_may_come_before_their_question(tmp_path):
    data, out = write_questions(tmp_path / "data", 3), tmp_path / "run"
    begun = run(team("static"), data=data, out=out, limit=1)
    add_labels(begun, [Label(id=id, answer=1, fields={"group": "g"}) for id in ("q0", "q1")])
    resumed = run(going_on := team("static"), data=data, out=out, limit=2)
    assert {request.slot.item for request in requests_of(going_on)} == {"q1"}
    assert [(t.question.answer, t.question.group) for t in resumed] == [(1, "g")] * 2


def test_calibrate_leaves_out_golds_that_are_no_random_sample(store, cusp):
    folder = store(static_traces(30, models=2, labelled=False), kind="static")
    add_labels(folder, [Label(id=f"q{n:03}", answer=0) for n in range(20)])
    add_labels(folder, [Label(id=f"q{n:03}", answer=1, source="interrupt") for n in range(15, 28)])
    found = calibrate(folder)
    assert (found.questions, found.selected) == (20, 8)
    assert "8 labelled questions are left out" in cusp("calibrate", folder)[1]


def test_a_free_form_question_takes_several_golds_from_a_frame(store):
    folder = store([Trace(question=Question(id="7"), answer=Answer(value="a sofa"))])
    done = label(folder, pandas.DataFrame({"id": [7], "answer": [["couch", "sofa"]]}))
    assert (done.added, open_run(folder).trace("7").correct) == (1, True)
    [change] = label(folder, [{"id": 7, "answer": "couch"}]).corrected
    assert (change.was, open_run(folder).trace("7").correct) == ("couch or sofa", False)


def test_a_person_settles_a_grade_until_the_gold_changes(store, cusp, tmp_path):
    answer = Answer(value="-a long seat", correct=False, graded_by="unsettled")
    folder = store([Trace(question=Question(id="-7", answer="couch"), answer=answer)])
    listed = cusp("label", folder, "--unsettled")[1]
    assert listed == "id,asked,expected,reply,correct\n'-7,,couch,'-a long seat,\n"
    (tmp_path / "grades.csv").write_text(f"{listed.rstrip()}Yes\n")
    assert "Grades settled: 1." in cusp("label", folder, tmp_path / "grades.csv")[1]
    trace = open_run(folder).trace("-7")
    assert (trace.correct, trace.answer.graded_by, trace.question.metadata) == (True, "person", {})
    label(folder, [{"id": "-7", "answer": "lamp"}])
    assert open_run(folder).trace("-7").correct is False


def test_dates_are_read_as_in_a_data_file(store):
    answer = Answer(value="June 2, 2021")
    folder = store([Trace(question=Question(id=id), answer=answer) for id in "abc"])
    golds = {"a": "6/2/2021", "b": "4/23/2021", "c": datetime.date(2021, 6, 2)}
    label(folder, [{"id": id, "answer": gold} for id, gold in golds.items()])
    assert [trace.correct for trace in open_run(folder)] == [True, False, True]
    label(folder, [{"id": "b", "answer": "6/2/2021"}])
    assert open_run(folder).trace("b").correct is True


def test_a_question_with_several_right_options_is_labelled_as_in_its_data(store):
    row = {"id": "a", "question": "Which?", "choices": ["moss", "fern", "oak"], "answer": "AB"}
    [item] = load_dataset([row], text_only="keep")
    folder = store([Trace(question=item.question, answer=Answer(value="A, C"))])
    assert label(folder, [row]).unchanged == 1
    label(folder, [{"id": "a", "answer": ["oak", "moss"]}])
    assert open_run(folder).trace("a").correct is True


def test_a_full_disk_stores_no_label(store):
    resource = pytest.importorskip("resource")
    folder = store(trajectories(30))
    add_labels(folder, [Label(id="q000", answer=3)])
    before = (folder / "labels.jsonl").read_bytes()
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limit[1]))
    try:
        with pytest.raises(StorageError, match="none was stored"):
            label(folder, [{"id": f"q{n:03}", "ward": "east"} for n in range(30)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert (folder / "labels.jsonl").read_bytes() == before
    assert not list(folder.glob("*.partial"))


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-9], lambda text: text.replace('"answer"', '"answe"')]
)
def test_damaged_labels_are_reported(store, damage):
    folder = store(trajectories(2))
    add_labels(folder, [Label(id="q000", answer=3)])
    (folder / "labels.jsonl").write_text(damage((folder / "labels.jsonl").read_text()))
    with pytest.raises(RunError, match=r"line 1 of labels\.jsonl is damaged"):
        open_run(folder).require_intact()


def test_labels_that_are_undone_leave_the_question_as_it_was(store):
    path = store(static_traces(3), kind="static")
    before = open_run(path).trace("q000")
    label(path, [{"id": "q000", "answer": "B", "ward": "east"}], origin="a slip")
    assert open_run(path).trace("q000").question.answer == 1
    for _ in range(2):
        undo_labels(path, "q000", "a slip")
    assert open_run(path).trace("q000") == before
    assert len(open_run(path).labels["q000"]) == 2
