import json
import random as plain_random

import numpy as np
import pytest

from cusp_agents import Gate, calibrate, drift, open_run, pool
from cusp_agents.records import Answer, Branch, Sample
from cusp_agents.support.seeds import fingerprint
from tests.calibration.simulated import draws, struck, trace_of, traces_of
from tests.evaluation.runs import write_run

NEW = draws(np.random.default_rng(1), 500)


def written(folder, given, copies=1):
    return write_run(folder, traces_of(given, copies), kind="static", agents=[*"abc"])


def accepted(gate, given):
    return sum(gate.decide(trace_of(row)).action == "answer" for row in given)


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return calibrate(
        written(tmp_path_factory.mktemp("run"), draws(np.random.default_rng(0), 400))
    ).gate


@pytest.fixture(params=["line-ups", "as f7b3846 wrote it"])
def any_gate(request, gate):
    return gate if request.param == "line-ups" else gate.model_copy(update={"lineups": []})


def test_no_pattern_of_failures_is_accepted_outside_the_calibrated_health(any_gate):
    lenient, chance, outcomes = (
        any_gate.model_copy(update={"threshold": 1.0}),
        plain_random.Random(0),
        set(),
    )
    for row in NEW.copy():
        lost = [chance.choice([0, 0, 0, 0, 1, 2, chance.randrange(11), 10]) for _ in row]
        for samples, count in zip(row, lost, strict=True):
            samples[chance.sample(range(10), count)] = -1
        trace, (unjudged, cut_off, omitted) = trace_of(row), (chance.random() < 0.1 for _ in "abc")
        [round_] = trace.rounds
        first, *others = round_.opinions
        if unjudged:
            first = first.model_copy(
                update={"samples": [*first.samples, Sample(status="unjudged")]}
            )
        branch = Branch(class_index=0, answer=Answer(status="cut_off" if cut_off else "ok"))
        changes = {
            "opinions": [first, *others[omitted:]],
            "failed_verdicts": int(unjudged),
            "branches": [branch],
        }
        trace = trace.model_copy(update={"rounds": [round_.model_copy(update=changes)]})
        within = sum(lost) <= 3 and not (unjudged or cut_off or omitted)
        decision = lenient.decide(trace)
        assert (decision.action == "answer") == within == (not trace.health.degraded)
        assert within or decision.reason.startswith("outside the gate's calibration")
        outcomes.add(within)
    assert outcomes == {True, False}


def test_one_draw_in_a_hundred_costs_little_coverage(any_gate):
    whole = accepted(any_gate, NEW)
    assert whole > 200
    assert accepted(any_gate, struck(NEW, np.random.default_rng(2), "1% of draws")) >= 0.9 * whole


@pytest.mark.parametrize("fault", ["two down", "one sample"])
def test_an_outage_during_the_calibration_does_not_license_one(fault, tmp_path):
    random = np.random.default_rng(3)
    found = calibrate(written(tmp_path, struck(draws(random, 300), random, fault, 0.3)), 0.15)
    assert 60 < found.outside < 120
    assert (
        accepted(found.gate, struck(NEW[:50], random, fault)) == 0 < accepted(found.gate, NEW[:50])
    )


def test_copies_certify_no_more_than_their_originals(tmp_path):
    given = draws(np.random.default_rng(4), 20)
    found = calibrate(written(tmp_path, given, copies=20))
    assert (found.questions, found.independent, found.certified) == (400, 20, False)


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        ({name: ["A"] * 10 for name in "abc"}, None),
        ({"a": ["A"] * 10}, "no opinion from b and c"),
        ({name: ["A"] for name in "abc"}, "a has 1 of 10 samples"),
        ({name: ["A"] * 10 for name in "abcd"}, "d had no part"),
        ({name: {"A": 1.0} for name in "abc"}, "a gave probabilities"),
        ({name: [name.upper()] * 10 for name in "abc"}, "above the threshold"),
    ],
)
def test_a_gate_decides_on_a_pool_and_knows_its_members(gate, samples, reason):
    decision = gate.decide(pool(samples, choices=[*"wxyz"]))
    assert decision.action == ("abstain" if reason else "answer")
    assert reason is None or reason in decision.reason


def test_fields_that_a_gate_file_lacks_do_not_change_its_hash(gate, tmp_path):
    old = gate.model_dump(mode="json", include={*[*Gate.model_fields][:10]})
    assert Gate.model_validate(old).digest == fingerprint(old) != gate.digest
    assert not drift(Gate.model_validate(old), written(tmp_path, NEW[:2])).drifted


@pytest.mark.parametrize("change", [None, "two down", "harder"])
def test_drift_is_found_without_labels(gate, change, tmp_path, cusp):
    given = struck(NEW[:120], np.random.default_rng(5), change, 0.5)
    if change == "harder":
        given[::2, 0] = 3
    gate.save(tmp_path / "gate.json")
    run = written(tmp_path / "run", given, copies=2)
    status, printed, _ = cusp("drift", tmp_path / "gate.json", run, "--json")
    found = json.loads(printed)
    assert (status, found["drifted"], found["accepted_now"]["total"]) == (0, bool(change), 120)
    assert (
        (found["outside"] > 0)
        == (change == "two down")
        == any(s.degraded for s in open_run(run).scan())
    )
    assert cusp("drift", tmp_path / "gate.json", run)[1].startswith("Drift" if change else "No")
