import json

import numpy as np
import pytest

from cusp_agents import Gate, calibrate, drift
from cusp_agents.errors import InputError
from cusp_agents.store import Label, add_labels
from tests.calibration.simulated import draws, traces_of
from tests.evaluation.runs import write_run

LATER = draws(np.random.default_rng(1), 200)


def written(folder, given, labelled=False):
    traces = []
    for number, trace in enumerate(traces_of(given)):
        question = trace.question.model_copy(update={"answer": 0 if labelled else None})
        recorded = f"2026-01-{1 + number // 10:02}T12:00:00+00:00"
        changes = {"question": question, "position": number, "recorded": recorded}
        traces.append(trace.model_copy(update=changes))
    return write_run(folder, traces, kind="static", agents=[*"abc"])


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    given = draws(np.random.default_rng(0), 300)
    return calibrate(written(tmp_path_factory.mktemp("run"), given, labelled=True)).gate


@pytest.fixture
def gate(calibrated, tmp_path):
    calibrated.save(tmp_path / "gate.json")
    return tmp_path / "gate.json"


@pytest.mark.parametrize("fault", [3, -1], ids=["one wrong option", "no reply"])
def test_the_member_that_changed_is_named_with_a_gate_or_without(cusp, gate, tmp_path, fault):
    given = LATER.copy()
    given[100:, 1] = fault
    run = written(tmp_path / "run", given)
    for paths in ([gate, run], [run]):
        status, printed, _ = cusp("drift", *paths, "--json", "--check")
        found = json.loads(printed)
        [alarm] = [alarm for alarm in found["alarms"] if alarm["kind"] == "member"]
        assert (status, found["members"]) == (1, ["b"])
        assert 100 < int(alarm["found"].split("-")[0]) < 130
    status, printed, _ = cusp("drift", gate, run)
    assert (status, "b has changed" in printed) == (0, True)
    assert not Gate.load(gate).void


def test_since_leaves_a_fault_that_was_mended_behind(cusp, gate, tmp_path):
    given = LATER.copy()
    given[:60, 1] = 3
    run = written(tmp_path / "run", given)
    assert cusp("drift", gate, run, "--check")[0] == 1
    assert cusp("drift", gate, run, "--check", "--since", "60-0")[0] == 0
    assert drift(gate, run, since="2026-01-07T00:00+00:00") == drift(gate, run, since="60-0")
    assert drift(gate, run, since="2030-01-01").questions == 0
    with pytest.raises(InputError, match="no question of"):
        drift(gate, run, since="yesterday")


@pytest.mark.parametrize("source", ["file", "selected"])
def test_random_labels_refute_a_guarantee_and_stop_the_gate(gate, tmp_path, source):
    run, serving = written(tmp_path / "run", LATER), Gate.load(gate)
    [sure] = traces_of(0 * LATER[:1])
    assert serving.decide(sure).action == "answer"
    golds = [Label(id=f"{n}-0", answer=int(n % 3 == 0), source=source) for n in range(120)]
    add_labels(run, golds)
    found = drift(gate, run)
    assert found.refuted == found.drifted == (source == "file")
    for each in (serving, Gate.load(gate)):
        assert ("an audit refuted it" in (each.decide(sure).reason or "")) == found.refuted


def test_labels_within_the_risk_raise_no_alarm(gate, tmp_path):
    found = drift(gate, written(tmp_path / "run", LATER, labelled=True))
    assert (found.drifted, found.errors.total) == (False, found.accepted_now.count)


def test_a_growing_run_only_adds_to_the_evidence(gate, tmp_path):
    given = LATER[:120].copy()
    given[60:, 1] = 3
    found = [drift(gate, written(tmp_path / str(size), given[:size])) for size in (60, 100, 120)]
    assert found[0].p_value > 0.05 > found[1].p_value >= found[2].p_value
    assert found[1].alarms[-1].found == found[2].alarms[-1].found


def test_a_file_that_is_only_sorted_has_not_drifted_from_its_gate(gate, tmp_path):
    agreeing = (LATER[:, :1, :1] == LATER).mean((1, 2))
    order = np.argsort(-agreeing)
    run = written(tmp_path / "run", LATER[order])
    assert "scores" in [alarm.kind for alarm in drift(None, run).alarms]
    assert "scores" not in [alarm.kind for alarm in drift(gate, run).alarms]
