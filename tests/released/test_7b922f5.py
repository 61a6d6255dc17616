"""Each kind of file that release 7b922f5 stores opens whole. `store_files.py` wrote them."""

import json
import shutil
from pathlib import Path

import pytest

from cusp_agents import AnswerSets, Fit, Gate, open_run
from cusp_agents.backends import BACKENDS
from cusp_agents.causes import cause_of
from cusp_agents.store.bills import bill_of
from tests.golden.study import cusp, scripted_model, write_inputs

STORED = Path(__file__).with_name("7b922f5")
RUNS = sorted(file.parent.name for file in STORED.glob("*/run.json"))


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    monkeypatch.setitem(BACKENDS._registered, "scripted", scripted_model)
    write_inputs()


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_keeps_its_classes_scores_answers_and_calls(name):
    run = open_run(name)
    for stored, trace in zip(lines_of(f"{name}/traces.jsonl"), run, strict=True):
        assert trace.answer.value == stored["answer"]["value"]
        if name != "static":  # whose labels were corrected
            assert trace.answer.correct == stored["answer"]["correct"]
        for old, new in zip(stored["rounds"], trace.rounds, strict=True):
            assert (new.classes, new.pool) == (old["classes"], old["pool"])
            assert len(new.opinions) == len(old["opinions"])
            if old["scores"]:
                assert new.scores.conflict == old["scores"]["conflict"]
    calls = sum(len(lines_of(file)) for file in Path(name).glob("calls/*/*.jsonl"))
    assert sum(len(run.events(trace.question.id)) for trace in run) == calls
    assert run.problems == []


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_shown_evaluated_and_exported(name):
    first = next(iter(open_run(name))).question.id
    assert "Result" in cusp(f"show {name} {first}")
    assert json.loads(cusp(f"eval {name} --json --no-plots --resamples 100"))["questions"]
    assert first in cusp(f"export {name} --html page.html --csv -")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("static", "static.toml --set cache=draws"),
        ("weighted", "weighted.toml"),
        ("trajectory", "trajectory.toml"),
        ("gated", "static.toml --set gate.file=calibrated/gate.json"),
        ("fitted", "static.toml --fit calibrated/fit.json"),
    ],
)
def test_a_run_resumes(name, flags):
    before = Path(name, "traces.jsonl").read_bytes()
    cusp(f"run {flags} --data questions.jsonl --limit 5 --out {name}")
    assert len(open_run(name)) == 5
    assert Path(name, "traces.jsonl").read_bytes().startswith(before)


def test_labels_stay_in_force():
    question = open_run("static").trace("q1").question
    assert (question.answer, question.metadata["subject"]) == (1, "art")


def test_counterfactuals_still_settle_causes():
    causes = [cause_of(trace) for trace in open_run("trajectory")]
    assert [cause.unasked for cause in causes if cause] == [(), (), ()]


def test_the_cache_serves_its_draws():
    cusp("run static.toml --data questions.jsonl --limit 2 --set cache=draws --out again")
    bill = bill_of(open_run("again"))
    assert (bill.spent.draws, bill.reused.draws) == (0, 30)


def test_a_gate_decides_as_it_did():
    gate = Gate.load("calibrated/gate.json")
    cusp("run static.toml --data questions.jsonl --limit 4 --out plain")
    for old, new in zip(lines_of("gated/traces.jsonl"), open_run("plain"), strict=True):
        decision = gate.decide(new)
        assert decision.action == old["decision"]["action"]
        assert decision.score == pytest.approx(old["decision"]["score"])


@pytest.mark.parametrize(
    ("kind", "name", "key"),
    [
        (Gate, "gate", "threshold"),
        (Gate, "fields-gate", "threshold"),
        (Gate, "free-form-gate", "threshold"),
        (AnswerSets, "sets", "threshold"),
        (Fit, "fit", "stop_at"),
    ],
)
def test_a_calibrated_file_opens(kind, name, key):
    path = Path(f"calibrated/{name}.json")
    assert getattr(kind.load(path), key) == json.loads(path.read_text())[key]


def test_answer_sets_are_given():
    flags = "--image red.png --choice red --choice green --choice blue --sets calibrated/sets.json"
    assert json.loads(cusp(f"ask Which? --scenario static.toml {flags} --json"))["options"]
