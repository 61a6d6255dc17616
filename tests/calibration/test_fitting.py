import json
import math

import numpy as np
import pytest

from cusp_agents import Fit, evaluate, fit, pool
from cusp_agents.errors import InputError
from tests.calibration.teams import CHOICES, rows, scored, write


@pytest.fixture
def run(cusp, tmp_path):
    return scored(cusp, tmp_path / "run", rows(300, 1))[0]


def test_the_pool_is_the_weighted_product_of_smoothed_opinions():
    weights = Fit(stages=[{"weights": {"a": 2.0, "b": 0.5}}])
    samples = {"a": ["ant", "ant", "bee"], "b": {"bee": 1.0}, "c": ["ant"] * 3}
    found, plain = (pool(samples, choices=CHOICES[:2], fit=each) for each in (weights, None))
    ant, bee = 2.5**2 * math.sqrt(0.001), 1.5**2 * math.sqrt(1.001)
    assert (found.answer, found.doubt) == ("bee", pytest.approx(ant / (ant + bee)))
    assert (plain.answer, plain.doubt) == ("ant", pytest.approx(4 / 9))
    assert (found.uncertainty, found.conflict) == (plain.uncertainty, plain.conflict)
    assert (found.asked, plain.asked) == (["a", "b"], ["a", "b", "c"])


def test_a_fit_beats_the_best_member_on_unseen_questions_as_it_expects(cusp, run, tmp_path):
    status, printed, _ = cusp("fit", run, "--size", 2, "--json")
    found = json.loads(printed)
    assert (status, found["better_buy"]) == (0, "fit")
    assert [*found["fit"]["stages"][0]["weights"]] == ["first", "second"]
    fresh = write(tmp_path / "fresh.jsonl", rows(500, 2))
    printed = cusp("score", fresh, "--fit", run / "fit.json", "--json")[1]
    lines = [json.loads(line) for line in printed.splitlines()]
    accuracy, expected = np.mean([line["correct"] for line in lines]), found["expected"]
    assert expected["fit"]["accuracy"]["low"] < accuracy < expected["fit"]["accuracy"]["high"]
    assert accuracy > expected["best member"]["accuracy"]["high"]
    assert np.mean([line["doubt"] for line in lines]) == pytest.approx(1 - accuracy, abs=0.04)
    assert scored(cusp, tmp_path / "kept", rows(30, 2), "--fit", run / "fit.json")[1] == lines[:30]


def test_a_cascade_keeps_its_budget_and_needs_only_those_it_asked(run):
    cascade = fit(run, calls=1.5).fit
    calls = []
    for row in rows(150, 2):
        whole = pool(row["samples"], choices=CHOICES, fit=cascade)
        part = pool({n: row["samples"][n] for n in whole.asked}, choices=CHOICES, fit=cascade)
        assert (part.answer, part.doubt, part.degraded) == (whole.answer, whole.doubt, False)
        calls.append(len(whole.asked))
    assert 1.2 < np.mean(calls) <= 1.55


def test_it_says_when_one_member_is_the_better_buy_and_copies_add_no_evidence(cusp, tmp_path):
    found = []
    for copies in (1, 4):
        run, _ = scored(cusp, tmp_path / f"run{copies}", rows(60, 3, copies, skills=(2, 0)))
        assert "One member alone is the better buy" in cusp("fit", run)[1]
        found.append(Fit.load(run / "fit.json"))
    assert found[0].stages == found[1].stages
    assert (found[1].fitted_on.questions, found[1].fitted_on.groups) == (240, 60)


def test_free_form_answers_are_fitted_and_agreement_leaves_some_doubt(cusp, tmp_path):
    def row(n):
        samples = {"sage": str(n + (n % 10 == 0)), "fool": "-1", "twin": "-1"}
        return {"id": n, "question": f"What is {n}?", "answer": str(n), "samples": samples}

    found = fit(scored(cusp, tmp_path / "run", map(row, range(60)))[0]).fit
    result = pool({"sage": "7", "fool": "-1", "twin": "-1"}, fit=found)
    assert (result.answer, result.asked) == ("7", ["sage"])
    assert 0.05 < result.doubt < 0.25


def test_a_failed_member_is_never_a_reason_to_stop():
    cascade = Fit(stages=[{"weights": {"a": 1}}, {"weights": {"a": 1, "b": 1}}], stop_at=1)
    found = pool({"a": [None], "b": "bee"}, choices=CHOICES, fit=cascade)
    assert (found.answer, found.asked, found.degraded) == ("bee", ["a", "b"], True)
    lost = pool({"a": [None], "b": [None], "c": "bee"}, choices=CHOICES, fit=cascade)
    assert (lost.answer, lost.doubt) == (None, None)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[1", "is not a fit"),
        ('{"format_version": 2, "new": 1}', "later release"),
        ('{"format_version": 1, "stages": [{"weights": {"first": -1}}]}', "greater than 0"),
        ('{"format_version": 1, "stages": [{"weights": {"other": 1}}]}', "needs 'other'"),
    ],
)
def test_a_bad_fit_is_refused_in_one_line(cusp, tmp_path, content, words):
    (path := tmp_path / "fit.json").write_text(content)
    status, printed, errors = cusp("score", write(tmp_path / "s.jsonl", rows(3, 1)), "--fit", path)
    assert (status, printed, len(errors.splitlines())) == (2, "", 1)
    assert words in errors


def test_too_few_groups_are_refused(cusp, tmp_path):
    with pytest.raises(InputError, match="has 5 independent"):
        fit(scored(cusp, tmp_path / "run", rows(5, 1, copies=6))[0])


@pytest.mark.parametrize("flags", [[], ["--sets"]])
def test_no_guarantee_rests_on_the_labels_of_the_fit(cusp, tmp_path, flags):
    cusp(
        "fit", scored(cusp, tmp_path / "run", rows(40, 1))[0], "--out", file := tmp_path / "f.json"
    )
    same, _ = scored(cusp, tmp_path / "same", rows(40, 1, copies=2), "--fit", file)
    status, _, errors = cusp("calibrate", same, *flags)
    assert (status, "fitted on" in errors) == (2, True)
    mixed, _ = scored(cusp, tmp_path / "mixed", [*rows(40, 1), *rows(30, 2)], "--fit", file)
    found = json.loads(cusp("calibrate", mixed, "--json", *flags)[1])
    assert (found["questions"], found["seen"]) == (30, 40)


def test_fit_and_eval_give_the_best_member_one_accuracy(cusp, tmp_path):
    lines = list(rows(120, 4, skills=(1.5, 1.5)))
    for line in lines[::3]:
        del line["answer"]
    run, _ = scored(cusp, tmp_path / "run", lines)
    accuracy = fit(run).expected["best member"].accuracy.value
    assert f"{100 * accuracy:.1f}" in " ".join(evaluate(run, resamples=20).headlines)
