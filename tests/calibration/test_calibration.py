import json

import numpy as np
import pytest

from cusp_agents import Gate, calibrate, open_run
from cusp_agents.errors import InputError
from cusp_agents.records import Branch
from cusp_agents.store import Label, add_labels
from tests.evaluation.runs import trajectories


@pytest.mark.parametrize("signal", ["uncertainty", "combined"])
def test_calibrate_writes_a_gate_and_reports_its_coverage(store, cusp, signal):
    traces = trajectories(400, skill=0.3)
    run = store(traces)
    status, printed, _ = cusp("calibrate", run, "--risk", 0.2, "--signal", signal, "--json")
    found, gate = json.loads(printed), Gate.load(run / "gate.json")
    assert (status, found["independent"], found["coverage"]["total"]) == (0, 400, 400)
    accepted = [trace for trace in traces if gate.decide(trace).action == "answer"]
    assert found["coverage"]["count"] == len(accepted) > 100
    assert np.mean([not trace.correct for trace in accepted]) <= 0.2
    assert gate.error_map.weights["uncertainty" if signal != "combined" else "entropy_bits"] > 0


def test_too_few_questions_certify_nothing_and_say_how_many_more(store, cusp):
    run = store(trajectories(30, skill=0.9))
    status, printed, _ = cusp("calibrate", run, "--risk", 0.05)
    assert (status, "Cannot certify" in printed, (run / "gate.json").exists()) == (0, True, False)
    assert f"about {calibrate(run, 0.05).more_needed} more questions" in printed
    assert calibrate(store(trajectories(30, skill=-1), "hopeless")).more_needed is None


@pytest.mark.parametrize(
    ("kind", "carried", "signal"),
    [
        ("static", False, "doubt"),
        ("trajectory", False, "uncertainty"),
        ("trajectory", True, "carried_doubt"),
    ],
)
def test_the_default_signal_suits_the_kind_of_run(store, kind, carried, signal):
    traces = []
    for trace in trajectories(10, rounds=1):
        answer = trace.answer.model_copy(update={"probabilities": [0.5, 0.3, 0.2]})
        branches = [Branch(class_index=trace.rounds[0].winner, answer=answer)] * carried
        rounds = [trace.rounds[0].model_copy(update={"branches": branches})]
        traces.append(trace.model_copy(update={"answer": answer, "rounds": rounds}))
    assert calibrate(store(traces, kind=kind)).signal == signal


def test_what_cannot_be_calibrated_is_named(store):
    with pytest.raises(InputError, match="no labelled question"):
        calibrate(store(trajectories(5, labelled=False)))
    with pytest.raises(InputError, match="no values of 'doubt'"):
        calibrate(store(trajectories(5), "b"), signal="doubt")
    with pytest.raises(InputError, match="between 0 and 1"):
        calibrate("anywhere", 10)


def test_further_tries_on_the_same_labels_share_delta(store, cusp):
    run = store(trajectories(200, skill=0.3))
    signals = ["uncertainty", "conflict", "uncertainty", "entropy_bits", "conflict"]
    found = [calibrate(run, 0.2, signal=signal) for signal in signals]
    assert [each.tries for each in found] == [1, 2, 1, 3, 2]
    assert sum({each.own_delta for each in found}) < 0.1
    assert found[0].gate == found[2].gate
    assert "try 2 on these labels" in cusp("calibrate", run, "--signal", "conflict")[1]


def test_a_larger_sample_is_another_try_unless_the_first_was_too_small_to_pass(store):
    run = store(trajectories(200, labelled=False))
    tries = []
    for size in (10, 100, 200):
        add_labels(run, [Label(id=s.id, answer=0) for s in open_run(run).summaries()[:size]])
        tries.append(calibrate(run).tries)
    assert tries == [1, 1, 2]


def test_the_seed_changes_no_gate(store, cusp):
    run = store(trajectories(200, skill=0.3))
    assert len({cusp("calibrate", run, "--risk", 0.2, "--seed", seed)[1] for seed in (0, 1)}) == 1
