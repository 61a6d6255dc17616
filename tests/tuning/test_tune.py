"""`cusp tune`, on members of known skill and price."""

import csv
import json

import numpy as np
import pytest

from cusp_agents import Fit, Gate, pool, tune
from cusp_agents.calibration.questions import question_hashes
from cusp_agents.store import open_run
from cusp_agents.tuning.results import Tuning
from tests.calibration.teams import CHOICES, invoices, rows, scored, write

PRICES = {"guesser": 0.0001, "first": 0.1, "echo": 0.2, "second": 0.001}


def priced(count, seed):
    return [row | {"cost": PRICES} for row in rows(count, seed, skills=(2.6, 2.0))]


def tuned(cusp, run, *flags):
    status, printed, errors = cusp("tune", run, "--json", *flags)
    assert status == 0, errors
    return json.loads(printed)


def deployed(run, lines):
    """The coverage, the errors and the price of the files that `tune` wrote, on new questions."""
    fit, gate = Fit.load(run / "tuned.fit.json"), Gate.load(run / "tuned.gate.json")
    results = [pool(line["samples"], choices=CHOICES, fit=fit) for line in lines]
    accepted = np.array([gate.decide(each).action == "answer" for each in results])
    golds = [CHOICES["ABCD".index(line["answer"])] for line in lines]
    wrong = np.array([each.answer for each in results]) != golds
    price = np.mean([sum(map(PRICES.get, each.asked)) for each in results])
    return accepted.mean(), wrong[accepted].mean(), price


def test_a_coverage_is_certified_at_the_lowest_price_and_holds_on_new_questions(cusp, tmp_path):
    run, _ = scored(cusp, tmp_path / "run", priced(260, 1))
    found = tuned(cusp, run, "--risk", 0.1, "--coverage", 0.5)
    assert found["certified"]
    assert found["chosen"]["members"] == ["second"]
    assert found["fit"]["second_opinion"]["member"] == "first"
    assert found["price"] == pytest.approx(0.001 + 0.01 * 0.1)
    coverage, errors, _ = deployed(run, priced(300, 2))
    assert coverage >= 0.5
    assert errors <= 0.1
    stored = Tuning.load(run / "tuning.json")
    assert [each.price for each in stored.alone] == pytest.approx([*PRICES.values()])
    assert (run / "tuning.png").read_bytes().startswith(b"\x89PNG")

    # No label both chose the policy and tested it.
    seen = set(Fit.load(run / "tuned.fit.json").fitted_on.seen.split())
    source = open_run(run)
    chose = {t.question.id for t in source if question_hashes(t.question, source) & seen}
    tested = Gate.load(run / "tuned.gate.json").basis.golds.split()
    assert (chose, len(chose) + len(tested)) == (set(stored.design), 260)


def test_a_price_is_kept_and_another_goal_is_another_try(cusp, tmp_path):
    run, _ = scored(cusp, tmp_path / "run", lines := priced(200, 1))
    found = tuned(cusp, run, "--cost", 0.04)
    assert (found["certified"], found["tries"], found["chosen"]["cascade"]) == (True, 1, True)
    coverage, errors, price = deployed(run, priced(300, 2))
    assert found["coverage"]["low"] < coverage <= found["coverage"]["high"]
    assert (errors <= 0.1, price <= 0.04) == (True, True)
    assert tuned(cusp, run, "--cost", 0.04) == found
    assert "This is try 2" in cusp("tune", run, "--cost", 0.002)[1]

    design = Tuning.load(run / "tuning.json").design
    line = next(each for each in lines if each["id"] not in design)
    other = {"id": line["id"], "answer": "B" if line["answer"] == "A" else "A"}
    cusp("label", run, write(tmp_path / "fix.jsonl", [other]))
    assert "was corrected" in Gate.load(run / "tuned.gate.json").why_void()


@pytest.mark.parametrize(
    ("goal", "picked_first"), [([], False), (["--coverage", 0.6], False), ([], True)]
)
def test_it_asks_for_the_labels_that_it_needs(cusp, tmp_path, goal, picked_first):
    lines = priced(220, 3)
    golds = {line["id"]: line.pop("answer") for line in lines}
    run, _ = scored(cusp, tmp_path / "run", lines)

    def label(sheet):
        ids = [row["id"] for row in csv.DictReader(sheet.splitlines(keepends=True))]
        answers = [{"id": id, "answer": golds[id]} for id in ids]
        assert cusp("label", run, write(tmp_path / "labels.jsonl", answers))[0] == 0

    if picked_first:
        label(cusp("label", run, "--next", 30)[1])
    for _ in range(4):
        if (found := tuned(cusp, run, "--risk", 0.15, *goal))["certified"]:
            break
        assert not (run / "tuned.toml").exists()
        label((run / "to-label.csv").read_text())
    assert found["certified"]
    assert found["design_labels"] + found["test_labels"] <= 180


def test_documents_are_tuned_field_by_field(cusp, tmp_path):
    run, _ = scored(cusp, tmp_path / "run", invoices(140, 1))
    found = tune(run, 0.15, cost=0.004)
    assert found.tuning.chosen.price <= 0.004
    lines = list(invoices(400, 2))
    wrong = []
    for line in lines:
        result = pool(line["samples"], fit=found.fit)
        decided = found.gate.decide(result).fields
        passed = [name for name in decided if decided[name].action == "answer"]
        assert "date" not in passed  # which all members misread alike
        wrong += [result.value[name] != line["answer"][name] for name in passed]
    assert len(wrong) > len(lines)
    assert np.mean(wrong) <= 0.15


def test_a_risk_out_of_reach_leaves_no_scenario_and_harms_no_file(cusp, tmp_path):
    run, _ = scored(cusp, tmp_path / "run", rows(90, 1, skills=(0.2, 0.2)))
    status, printed, _ = cusp("tune", run, "--risk", 0.05)
    assert (status, "Nothing is certified" in printed) == (0, True)
    assert not (run / "tuned.toml").exists()
    (mine := tmp_path / "team.toml").write_text("samples = 3")
    for flags, words in [
        (["--out", mine], "not an earlier tuned scenario"),
        (["--cost", 1], "has no price"),
        (["--coverage", 70], "such as 0.7"),
        (["--coverage", 0.5, "--cost", 1], "not both"),
    ]:
        status, _, errors = cusp("tune", run, *flags)
        assert (status, words in errors) == (2, True)
    assert mine.read_text() == "samples = 3"


def test_without_a_goal_a_small_gain_does_not_buy_a_far_dearer_team(cusp, tmp_path):
    prices = {"guesser": 0.0001, "first": 10.0, "echo": 10.0, "second": 0.001}
    lines = [row | {"cost": prices} for row in rows(260, 1, skills=(2.6, 2.4))]
    found = tuned(cusp, scored(cusp, tmp_path / "run", lines)[0], "--risk", 0.1)
    assert found["policies"][-1]["price"] > 1
    assert found["chosen"]["members"] == ["second"]


def test_the_command_that_eval_names_never_spends_a_second_try(cusp, tmp_path):
    lines = [{key: row[key] for key in row if key != "answer"} for row in priced(120, 3)]
    run, _ = scored(cusp, tmp_path / "run", lines)
    assert f"Next: cusp tune {run} --next 100 --risk 0.1" in cusp("eval", run)[1]
    cusp("label", run, "--next", 5)
    assert f"Next: cusp label {run} --next 100 --risk 0.1" in cusp("eval", run)[1]


def test_a_price_is_kept_when_a_member_runs_away_only_on_the_tested_questions(cusp, tmp_path):
    lines = [row | {"cost": PRICES | {"first": 0.002}} for row in priced(200, 1)]
    run, _ = scored(cusp, tmp_path / "run", lines)
    assert "first" in tuned(cusp, run, "--cost", 0.004)["chosen"]["members"]
    design = Tuning.load(run / "tuning.json").design
    runaway = next(line for line in lines if line["id"] not in design)
    runaway["cost"]["first"] = 5.0
    found = tuned(cusp, scored(cusp, tmp_path / "again", lines)[0], "--cost", 0.004)
    assert found["price"] <= 0.004
