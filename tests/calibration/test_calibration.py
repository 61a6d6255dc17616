import json

import numpy as np
import pytest
from scipy.stats import binomtest

from cusp_agents import Gate, calibrate
from cusp_agents.calibration import thresholds
from cusp_agents.errors import InputError
from cusp_agents.records import Branch
from tests.evaluation.runs import trajectories

GRID = (np.arange(2000) + 0.5) / 2000


@pytest.mark.parametrize(("errors", "accepted"), [(0, 22), (1, 38), (2, 52)])
def test_the_fewest_accepted_answers_that_pass(errors, accepted):
    p_values = [thresholds.p_value(count, errors, 0.1) for count in (accepted, accepted - 1)]
    assert p_values[0] <= 0.1 < p_values[1]


@pytest.mark.parametrize(
    ("error_rate", "least_coverage"),
    [
        (lambda score: 0.6 * score**2, 0.45),
        (lambda score: np.where(score < 0.05, 0.3, 0.5 * score**3), 0.3),
        (lambda score: 0.101 + 0 * score, 0),
    ],
    ids=["rising", "wrong when surest", "just above the risk"],
)
def test_the_guarantee_holds_over_a_thousand_calibrations(error_rate, least_coverage):
    random, breaches, coverage = np.random.default_rng(0), 0, []
    for _ in range(1000):
        scores = random.random((800, 1))
        outcomes = thresholds.Outcomes(scores, random.random((800, 1)) < error_rate(scores))
        found = thresholds.certify(
            thresholds.plan(outcomes[:200], 600, 0.1), outcomes[200:], 0.1, 0.1
        )
        coverage.append(found or 0)
        breaches += found is not None and error_rate(GRID * found).mean() > 0.1
    print(f"breaches {breaches}, mean coverage {np.mean(coverage):.3f}")
    assert binomtest(breaches, 1000, 0.1, alternative="greater").pvalue > 0.01
    assert np.mean(coverage) >= least_coverage


def test_an_adaptive_policy_is_judged_at_the_round_where_it_stops():
    scores = np.array([[0.1, 0.9], [0.9, 0.2], [0.9, np.inf]])
    outcomes = thresholds.Outcomes(scores, np.array([[True, False], [True, False], [False, False]]))
    assert (outcomes.stops(0.5).tolist(), outcomes.tally(0.5)) == ([0, 1, -1], (2, 1))


@pytest.mark.parametrize("signal", ["uncertainty", "combined"])
def test_calibrate_writes_a_gate_and_reports_held_back_coverage(store, cusp, signal):
    traces = trajectories(400, skill=0.3)
    run = store(traces)
    status, printed, _ = cusp("calibrate", run, "--risk", 0.2, "--signal", signal, "--json")
    found, gate = json.loads(printed), Gate.load(run / "gate.json")
    assert (status, found["held_back"], found["coverage"]["total"]) == (0, 80, 80)
    assert found["coverage"]["count"] > 15
    accepted = [trace for trace in traces if gate.decide(trace).action == "answer"]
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
