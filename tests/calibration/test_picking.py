"""`cusp label --next`, from the sheet to the gate, and a gate whose labels are corrected."""

import csv
import io
import json
import shutil

import numpy as np
import pytest

from cusp_agents import Gate, calibrate, next_to_label, open_run
from cusp_agents.errors import InputError, RunError
from cusp_agents.store import Label, add_labels
from tests.calibration.simulated import draws, traces_of
from tests.calibration.teams import write
from tests.evaluation.runs import write_run

GIVEN = draws(np.random.default_rng(0), 250)
SURE = traces_of(0 * GIVEN[:1])[0]


def written(folder, traces):
    return write_run(folder, traces, kind="static", agents=[*"abc"])


@pytest.fixture
def run(tmp_path):
    def unlabelled(trace):
        question = trace.question.model_copy(update={"answer": None})
        return trace.model_copy(update={"question": question})

    return written(tmp_path / "run", list(map(unlabelled, traces_of(GIVEN))))


def fill_in(sheet):
    rows = list(csv.DictReader(io.StringIO(sheet.read_text())))
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"answer": "A"} for row in rows)
    return [row["id"] for row in rows]


def test_sheets_lead_to_a_gate_with_few_labels(cusp, run, tmp_path):
    sheet, ids = tmp_path / "sheet.csv", []
    for _ in range(3):
        status, _, progress = cusp("label", run, "--next", 20, "--risk", 0.3, "--out", sheet)
        assert status == 0, progress
        ids += fill_in(sheet)
        assert cusp("label", run, "--next", 20, "--out", sheet)[0] == 2  # not read back yet
        assert "added: 20" in cusp("label", run, sheet)[1]
    assert len(set(ids)) == 60
    assert all(open_run(run).trace(id).question.selected for id in ids)
    assert open_run(run).trace(ids[0]).question.metadata == {}
    queue, found = (
        next_to_label(run, 0),
        json.loads(cusp("calibrate", run, "--risk", 0.3, "--json")[1]),
    )
    assert (found["aimed"], found["tries"], found["independent"]) == (True, 1, 60)
    assert found["coverage"]["count"] / 250 == pytest.approx(queue.coverage, abs=0.05)
    assert queue.coverage > 0.25
    with pytest.raises(InputError, match="picked for something else"):
        calibrate(run, signal="conflict")


def test_the_sheet_shows_the_options_and_no_answer_and_stays_until_it_is_labelled(cusp, run):
    first, second = (cusp("label", run, "--next", 3)[1] for _ in range(2))
    rows = list(csv.DictReader(io.StringIO(first)))
    assert (first, len(rows), rows[0]["answer"]) == (second, 3, "")
    assert rows[0]["asked"].endswith("?\nA. A\nB. B\nC. C\nD. D")


def test_random_labels_that_a_run_has_come_first_and_stay_random(run):
    add_labels(run, [Label(id=f"{n}-0", answer=0) for n in range(100)])
    queue = next_to_label(run, 5, 0.3)
    assert (queue.labels, queue.coverage > 0) == (100, True)
    add_labels(run, [Label(id=f"{n}-0", answer=0) for n in range(250)])
    assert not any(summary.selected for summary in open_run(run).summaries())


def test_a_damaged_record_of_the_picks_is_refused(run):
    next_to_label(run, 5)
    (run / "tries.jsonl").write_text("{\n")
    with pytest.raises(RunError, match=r"tries\.jsonl has a damaged line"):
        calibrate(run)


def test_a_corrected_label_stops_every_copy_of_the_gate_until_it_is_made_again(cusp, tmp_path):
    run = written(tmp_path / "run", traces_of(GIVEN[:150]))
    cusp("calibrate", run, "--risk", 0.3)
    copy = shutil.copy(run / "gate.json", tmp_path / "deployed.json")
    serving = Gate.load(copy)
    add_labels(run, [Label(id="0-0", answer=0, fields={"topic": "art"})])
    assert serving.decide(SURE).action == "answer"

    corrections = [{"id": f"{n}-0", "answer": "B"} for n in range(120)]
    assert "accepts nothing" in cusp("label", run, write(tmp_path / "new.jsonl", corrections))[2]
    for gate in (serving, Gate.load(copy), Gate.load(run / "gate.json")):
        assert "was corrected" in gate.decide(SURE).reason
    assert json.loads((run / "gate.json").read_text())["void"]
    assert "Cannot certify" in cusp("calibrate", run, "--risk", 0.3)[1]

    add_labels(run, [Label(id=row["id"], answer=0) for row in corrections])
    cusp("calibrate", run, "--risk", 0.3)
    assert Gate.load(run / "gate.json").decide(SURE).action == "answer"


def test_a_gate_follows_its_run_to_another_folder(tmp_path):
    run = written(tmp_path / "run", traces_of(GIVEN[:150]))
    calibrate(run, 0.3).gate.save(run / "gate.json")
    moved = run.rename(tmp_path / "moved")
    assert Gate.load(moved / "gate.json").decide(SURE).action == "answer"
    add_labels(moved, [Label(id="3-0", withdrawn=True)])
    assert Gate.load(moved / "gate.json").decide(SURE).action == "abstain"
