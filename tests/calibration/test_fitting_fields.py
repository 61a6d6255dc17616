"""Fits within a price, and fits on the fields of structured answers."""

import json

import numpy as np
import pytest

from cusp_agents import Fit, fit, pool
from tests.calibration.teams import invoices, rows, scored, write


def test_a_fit_on_fields_keeps_its_price_and_learns_where_everyone_is_wrong(cusp, tmp_path):
    run, _ = scored(cusp, tmp_path / "run", invoices(90, 1))
    found = json.loads(cusp("fit", run, "--cost", 0.004, "--json")[1])
    expected = found["expected"]
    assert (found["dearest_member"], expected["dearest member"]["cost"]) == (
        "dear",
        pytest.approx(0.05),
    )
    assert expected["fit"]["cost"] <= 0.004
    assert {"cheap", "fair"} <= set(Fit.load(run / "fit.json").members) <= {"cheap", "fair", "dear"}

    _, lines = scored(cusp, tmp_path / "new", invoices(80, 2), "--fit", run / "fit.json")
    fields = [field for line in lines for field in line["fields"].values()]
    accuracy = np.mean([field["correct"] for field in fields])
    assert expected["fit"]["accuracy"]["low"] < accuracy < expected["fit"]["accuracy"]["high"]
    assert np.mean([field["doubt"] for field in fields]) == pytest.approx(1 - accuracy, abs=0.06)
    assert not any(line["degraded"] for line in lines)

    agreed = [{"number": 1, "date": 2, "total": 3}]
    samples = dict.fromkeys(["cheap", "fair", "dear"], agreed)
    doubts = {n: f.doubt for n, f in pool(samples, fit=run / "fit.json").fields.items()}
    assert doubts["number"] < 0.12 < 0.2 < doubts["date"]


def test_a_model_that_is_always_wrong_is_not_chosen_though_it_is_easy_to_predict(cusp, tmp_path):
    run, _ = scored(cusp, tmp_path / "run", invoices(40, 1))
    assert fit(run, cost=0.0011).fit.members == ["cheap"]
    assert "blind" not in fit(run, size=3).fit.members


def test_the_heavier_member_shapes_a_list_and_a_second_opinion_has_no_say():
    weights = Fit(
        stages=[{"weights": {"a": 3, "b": 1, "c": 1}}], second_opinion={"member": "d", "share": 1}
    )
    short, long = [{"items": ["x"]}], [{"items": ["x", "y"]}]
    found = pool({"a": long, "b": short, "c": short, "d": [{"other": 1}], "e": short}, fit=weights)
    assert (found.value, found.asked, found.degraded) == (long[0], ["a", "b", "c"], False)
    assert found.fields["items"].dissenters[:2] == ["b", "c"]


def test_a_cascade_of_objects_stops_on_its_worst_field_and_a_needed_failure_degrades():
    first = {"weights": {"a": 3}, "fields": {"hard": {"unseen": 3}}}
    cascade = Fit(stages=[first, {"weights": {"a": 1, "b": 2}}], stop_at=0.1)
    easy = pool({"a": [{"easy": 1}], "b": [None]}, fit=cascade)
    assert (easy.asked, easy.degraded, easy.doubt) == (["a"], False, pytest.approx(1 / 28))
    hard = pool({"a": [{"easy": 1, "hard": 1}], "b": [{"easy": 1, "hard": 2}]}, fit=cascade)
    assert (hard.asked, hard.value) == (["a", "b"], {"easy": 1, "hard": 2})
    assert pool({"a": [{"easy": 1, "hard": 1}], "b": [None]}, fit=cascade).degraded


def test_a_cascade_asks_the_cheap_member_first_and_keeps_its_price(cusp, tmp_path):
    prices = {"guesser": 0.0001, "first": 0.1, "echo": 0.2, "second": 0.001}
    run, _ = scored(cusp, tmp_path / "run", (row | {"cost": prices} for row in rows(200, 1)))
    found = fit(run, cost=0.05).fit
    assert [list(stage.weights) for stage in found.stages] == [["second"], ["second", "first"]]
    asked = [pool(r["samples"], choices=r["choices"], fit=found).asked for r in rows(200, 2)]
    assert 0.03 < np.mean([sum(map(prices.get, names)) for names in asked]) <= 0.05


@pytest.mark.parametrize(
    ("cost", "flags", "words"),
    [
        ({"first": 1}, ["--cost", 1], "'guesser' has no price"),
        (3, ["--cost", 1], "has no price"),
        (dict.fromkeys(["guesser", "first", "echo", "second"], 2), ["--cost", 1], "raise --cost"),
        (None, ["--cost", 1, "--calls", 2], "one budget"),
    ],
)
def test_a_price_that_cannot_be_kept_is_refused(cusp, tmp_path, cost, flags, words):
    run, _ = scored(cusp, tmp_path / "run", (row | {"cost": cost} for row in rows(25, 1)))
    status, _, errors = cusp("fit", run, *flags)
    assert (status, words in errors) == (2, True)


@pytest.mark.parametrize("cost", ["$0.01", -1, True, [1]])
def test_a_cost_that_is_no_price_names_its_line(cusp, tmp_path, cost):
    file = write(tmp_path / "s.jsonl", (row | {"cost": {"first": cost}} for row in rows(1, 1)))
    status, _, errors = cusp("score", file)
    assert (status, "line 1: the cost of 'first' is no price" in errors) == (2, True)
