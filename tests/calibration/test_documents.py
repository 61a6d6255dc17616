"""A gate on fields promises something of what passes: each kind, named fields, and documents."""

import json
import random

import numpy as np
import pytest

from benchmarks.part_gates import simulated
from cusp_agents import Gate, calibrate, open_run, pool
from cusp_agents.calibration.monitor import drift
from cusp_agents.calibration.part_bounds import PartSample, certify_parts
from cusp_agents.errors import InputError
from cusp_agents.evaluation import finished_objects, label

KINDS = ("number", "shop", "total")


def invoice(number):
    return {"number": 1000 + number, "shop": f"S{number}", "total": number}


def agreed(value):
    return {member: [value] for member in "ab"}


@pytest.fixture
def invoices(cusp, tmp_path):
    def score(name, count, misread=lambda number: {}, disputed=lambda number: {}):
        rows = []
        for number in range(count):
            read = invoice(number) | misread(number)
            samples = {"a": [read], "b": [read | disputed(number)]}
            rows.append(
                {"id": number, "group": number, "answer": invoice(number), "samples": samples}
            )
        (file := tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert cusp("score", file, "--out", tmp_path / name)[0] == 0
        return tmp_path / name

    return score


def actions(gate, value):
    decision = gate.decide(pool(agreed(value)))
    return decision.action, [name for name, each in decision.fields.items() if each.reason]


def test_a_shared_misreading_holds_back_its_field_and_every_document(invoices, cusp):
    folder = invoices("run", 110, lambda n: {"number": 7} if n % 2 else {})
    out = cusp("calibrate", folder, "--risk", "0.05")[1]
    assert "55 of 110 (50.0%)  held back: wrong too often" in out
    assert "Whole documents have no certificate" in out
    assert actions(Gate.load(folder / "gate.json"), invoice(1)) == ("abstain", ["number"])
    done = [*finished_objects(folder, folder / "gate.json")]
    assert {(each.status, *each.object) for each in done} == {("pending", "shop", "total")}


def test_fields_that_pass_make_no_whole_document_without_its_certificate(invoices):
    folder = invoices("run", 100, lambda n: {KINDS[n % 3]: 7} if n % 7 == 0 else {})
    found = calibrate(folder, 0.15)
    assert (found.errors.count, found.parts.complete.count, found.parts.whole.total) == (15, 15, 0)
    assert actions(found.gate, invoice(1)) == ("abstain", [])
    first, *_ = finished_objects(folder, found.gate)
    assert (first.status, first.pending, [*first.object]) == ("pending", [""], [*KINDS])
    label(folder, [{"id": "0", "field": "", "correction": "", "confirmed": "yes"}])
    assert next(finished_objects(folder, found.gate)).status == "corrected"
    for risk in (0.35, 1):
        assert actions(calibrate(folder, 0.15, document_risk=risk).gate, invoice(1))[0] == "answer"


def test_a_gate_of_an_earlier_release_accepts_fields_but_no_document(invoices):
    gate = calibrate(invoices("run", 30), 0.2).gate
    assert actions(gate, invoice(1)) == ("answer", [])
    earlier = Gate.model_validate(gate.model_dump(exclude={"parts"}))
    assert actions(earlier, invoice(1)) == ("abstain", [])
    assert earlier.digest != gate.digest


def test_a_named_field_has_its_own_risk(invoices, cusp):
    folder = invoices("run", 60, lambda n: {"total": -1} if n % 20 == 0 else {})
    flags = "--risk", "0.2", "--field-risk", "total=0.02", "--field-risk", "number=0.15"
    out = cusp("calibrate", folder, *flags)[1]
    assert ("held back: not certified" in out, "number: at most 15.0%" in out) == (True, True)
    assert actions(Gate.load(folder / "gate.json"), invoice(1)) == ("abstain", ["total"])
    found = calibrate(folder, 0.2, field_risks={"shop": 0})
    assert (found.parts.kinds["shop"].held, found.tries) == ("by request", 2)
    with pytest.raises(InputError, match="did you mean 'total'"):
        calibrate(folder, field_risks={"totl": 0.1})
    assert cusp("calibrate", folder, "--field-risk", "total")[0] == 2


def test_drift_follows_documents_and_audits_each_promise(invoices):
    gate = calibrate(invoices("then", 60), 0.1).gate
    found = drift(gate, invoices("same", 40))
    assert (found.drifted, found.accepted_now.count, found.errors.total) == (False, 120, 120)
    found = drift(gate, invoices("disputed", 40, disputed=lambda _: {"total": -1}))
    assert ("scores" in {alarm.kind for alarm in found.alarms}, found.refuted) == (True, False)
    # Under a tenth of the fields are wrong, but a quarter of the documents that pass whole.
    chance = random.Random(0)
    later = invoices("misread", 150, lambda _: {"total": -1} if chance.random() < 0.28 else {})
    assert [alarm.name for alarm in drift(gate, later).alarms] == ["whole answers"]
    assert actions(gate, open_run(later).trace("1").team_answer.data)[1] == [*KINDS]


@pytest.mark.parametrize("together", [0, 1])
def test_kinds_just_over_the_risk_are_seldom_certified(together):
    chance = np.random.default_rng(0)
    samples = (simulated(chance, 300, [0.105] * 6, together) for _ in range(60))
    assert sum(bool(certify_parts(each, 0.1, 0.1).thresholds) for each in samples) <= 6


def test_long_documents_cannot_hide_their_errors():
    document = np.repeat(np.arange(300), np.where(np.arange(300) % 10, 2, 60))
    wrong = (document % 10 == 0) & (np.arange(len(document)) % 6 == 0)
    kind, scores = np.full(len(document), "lines[].price"), np.zeros(len(document))
    sample = PartSample(
        document, kind, scores, wrong * 1.0, np.bincount(document, wrong).clip(0, 1)
    )
    assert certify_parts(sample, 0.05, 0.1).thresholds == {}


def test_too_few_documents_say_how_many_more_it_takes():
    chance = np.random.default_rng(0)
    more = certify_parts(simulated(chance, 20, [0] * 4), 0.05, 0.1).more_needed
    assert 25 < more < 40
    assert certify_parts(simulated(chance, 20 + more, [0] * 4), 0.05, 0.1).thresholds
