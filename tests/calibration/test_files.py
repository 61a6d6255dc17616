"""Damaged runs, files that must not be overwritten, and gates that have lost their guarantee."""

import json
from pathlib import Path

import pytest

from cusp_agents import Gate, calibrate, calibrate_sets, fit, pool
from cusp_agents.calibration.gate import gate_identity
from cusp_agents.errors import InputError, ScenarioError
from cusp_agents.records import Answer
from cusp_agents.scenario import load_scenario
from tests.calibration.teams import rows, scored, write
from tests.evaluation.runs import trajectories

RELEASED = Path(__file__).parents[1] / "released" / "7b922f5"
COMMANDS = [["calibrate", "--risk", 0.5], ["calibrate", "--sets"], ["fit"]]


@pytest.fixture
def run(cusp, tmp_path):
    return scored(cusp, tmp_path / "run", rows(40, 1))[0]


@pytest.mark.parametrize("name", ["labels.jsonl", "traces.jsonl"])
def test_nothing_is_learnt_from_a_damaged_run(cusp, run, name):
    golds = [{"id": f"1-{n}-0", "answer": "ABCD"[n]} for n in range(4)]
    assert cusp("label", run, write(run.with_name("golds.jsonl"), golds))[0] == 0
    whole = (run / name).read_bytes()
    (run / name).write_bytes(whole[:40] + b"\0" * 8 + whole[48:])
    for command, *flags in COMMANDS:
        status, printed, errors = cusp(command, run, *flags)
        assert (status, printed, "damaged" in errors) == (2, "", True)
    assert [file.name for file in run.glob("*.json")] == ["run.json"]


@pytest.mark.parametrize("arguments", COMMANDS)
def test_out_replaces_an_earlier_output_and_nothing_else(cusp, run, tmp_path, arguments):
    command, *flags = arguments
    other = write(tmp_path / "other.json", [{"format_version": 1, "rows": []}])
    for precious in (run.with_suffix(".jsonl"), run / "run.json", other):
        before = precious.read_bytes()
        status, _, errors = cusp(command, run, *flags, "--out", precious)
        assert (status, "is not an earlier" in errors) == (2, True)
        assert precious.read_bytes() == before
    for _ in range(2):
        assert cusp(command, run, *flags, "--out", tmp_path / "new.json")[0] == 0
    assert json.loads((tmp_path / "new.json").read_text())["format_version"]


def test_a_fit_is_not_saved_over_answer_sets(run):
    calibrate_sets(run).sets.save(run / "sets.json")
    with pytest.raises(InputError, match="not an earlier fit"):
        fit(run).save(run / "sets.json")


def test_a_report_spares_a_file_of_its_name(cusp, run, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "report.csv").write_text("id,answer\n")
    flags = "--out", folder, "--no-plots", "--resamples", 20
    assert cusp("eval", run, *flags)[0] == 2
    assert (folder / "report.csv").read_text() == "id,answer\n"
    (folder / "report.csv").unlink()
    assert [cusp("eval", run, *flags)[0] for _ in range(2)] == [0, 0]


def test_a_free_form_gate_of_other_rules_opens_and_accepts_nothing():
    gate = Gate.load(RELEASED / "calibrated" / "free-form-gate.json")
    agreed = {name: ["a cat"] * 5 for name in "abc"}
    decision = gate.decide(pool(agreed))
    assert (decision.action, decision.error_probability) == ("abstain", None)
    assert "must be made again" in decision.reason
    assert gate.decide(pool(agreed, choices=["a cat", "a dog"])).action == "answer"


def test_a_replay_makes_the_gate_again(cusp, tmp_path):
    def row(n):
        samples = {name: [str(n)] * 5 for name in "abc"}
        return {"id": n, "question": f"What is {n}?", "answer": str(n), "samples": samples}

    old, _ = scored(cusp, tmp_path / "old", map(row, range(60)))
    manifest = json.loads((old / "run.json").read_text())
    del manifest["comparison_rules"]
    (old / "run.json").write_text(json.dumps(manifest))
    status, _, errors = cusp("calibrate", old)
    assert (status, "cusp replay RUN --out NEW" in errors) == (2, True)
    assert cusp("replay", old, "--out", tmp_path / "new")[0] == 0
    gate = calibrate(tmp_path / "new").gate
    assert gate.decide(pool(row(99)["samples"])).action == "answer"


def test_a_changed_prompt_voids_a_gate_and_a_changed_setting_is_refused():
    scenario = load_scenario("demo")
    tied = {"scenario": gate_identity(scenario, {"subagent": "aaa"})}
    gate = Gate.load(RELEASED / "calibrated" / "gate.json").model_copy(update=tied)
    assert gate.under(scenario, {"subagent": "aaa"}) == gate
    void = gate.under(scenario, {"subagent": "bbb"})
    reason = void.decide(pool({"a": ["x"]}, choices=["x", "y"])).reason
    assert "must be made again, since the prompt subagent was aaa" in reason
    assert void.digest == gate.digest
    with pytest.raises(ScenarioError, match="samples was"):
        gate.under(load_scenario("demo", {"samples": 7}), {"subagent": "aaa"})


def test_an_unsettled_answer_never_counts_as_right(store):
    unsettled = Answer(value="perhaps", correct=False, graded_by="unsettled")
    traces = [trace.model_copy(update={"answer": unsettled}) for trace in trajectories(100)]
    assert not calibrate(store(traces), 0.5).certified
