"""Failures, absences, copies and hindsight must not make a team look better than it is."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cusp_agents import evaluate, run
from cusp_agents.evaluation import tabulate
from cusp_agents.metrics import auroc, interval
from cusp_agents.metrics.bootstrap import Resamples, rank
from cusp_agents.plans import Plan, RoundPlan
from cusp_agents.records import Question, Trace
from tests.evaluation.runs import changed, exact_trace, static_traces, trajectories
from tests.released.protocols import team
from tests.teams import write_questions


def report_of(store, traces, name="run", **more):
    return evaluate(store(traces, name, kind="static"), resamples=100, **more)


def skilled(count, seed=0):
    """Each model's probability of the right option: `good` knows much more than `poor`."""
    random = np.random.default_rng(seed)
    return [{"poor": random.beta(2, 2), "good": random.beta(4, 2)} for _ in range(count)]


def traces_of(shares):
    return [exact_trace(f"q{number:03}", each) for number, each in enumerate(shares)]


def test_missing_images_do_not_lift_coin_flips_above_chance(store):
    flips = np.random.default_rng(1).random((200, 3))
    traces = traces_of(dict(zip("abc", row, strict=True)) for row in flips)
    lost = [Trace(question=Question(id=f"x{n}", answer=0), error="no image") for n in range(80)]
    report, whole = report_of(store, traces + lost), report_of(store, traces, "whole")
    places = [("summary", "team"), ("signals", "conflict"), ("systems", "naive"), ("models", "a")]
    for table, row in places:
        found = report[table][row, "auroc"]
        assert found.value == pytest.approx(whole[table][row, "auroc"].value)
        assert abs(found.value - 0.5) < 0.1
    assert report["with_failures"]["uncertainty", "auroc"].low > 0.6
    assert report["summary"]["team", "failed"] == report["models"]["a", "failed"] == 80
    accuracy = whole["summary"]["team", "accuracy"].value
    assert report["summary"]["team", "accuracy"].value == pytest.approx(accuracy * 200 / 280)
    assert "80 of 280 questions got no usable answer" in report.headlines[-1]


def test_an_absent_model_is_judged_where_it_was_asked(store):
    shares = skilled(90)
    for number, each in enumerate(shares):
        each |= {"rare": 0.99} if number < 9 else {}
        each |= {"often": 0.9} if number % 3 else {}
    report = report_of(store, traces_of(shares))
    often = next(row.cells for row in report["models"].rows if row.name == "often")
    assert (often["auroc"].value, often["accuracy"].value, often["absent"]) == (None, 1, 30)
    assert report.best_members == ["often"]
    assert report["best_member"]["accuracy", "member"].value == 1
    assert "30 questions" in report["best_member"].notes[1]
    assert "too few questions to be picked: 1" in report["best_member"].notes[2]


def test_the_best_member_goes_by_its_own_doubt(store):
    shares = skilled(150)
    report = report_of(store, traces_of(shares), risk=0.2)
    table, good = report["best_member"], np.array([each["good"] for each in shares])
    team = np.array([np.mean([*each.values()]) for each in shares])
    for column, share in {"member": good, "team": team}.items():
        doubt, wrong = np.minimum(share, 1 - share), share < 0.5
        most = max(np.mean(doubt <= cut) for cut in doubt if wrong[doubt <= cut].mean() <= 0.2)
        found = [table[row, column].value for row in ("accuracy", "auroc", "coverage")]
        assert found == pytest.approx([1 - wrong.mean(), roc_auc_score(wrong, doubt), most])
    assert (report.best_members, report.signal) == (["good"], "doubt")
    assert table["accuracy", "difference"].value == pytest.approx(
        np.mean(team > 0.5) - np.mean(good > 0.5)
    )
    assert "against the best member's" in report.headlines[0]


def test_the_best_member_is_not_picked_by_the_labels_that_it_is_scored_on(store):
    # Each model is right on one question alone, so whichever is picked elsewhere is wrong here.
    shares = [{f"m{m}": 0.9 if m == n else 0.1 for m in range(4)} for n in range(4)]
    assert report_of(store, traces_of(shares))["best_member"]["accuracy", "member"].value == 0


def test_a_trajectory_has_the_baseline_only_where_a_round_asks_the_question(store):
    traces = trajectories(40, rounds=2)
    report = evaluate(store(traces), resamples=20)
    assert ("best_member" in report, "no member was asked" in report.headlines[-1]) == (False, True)
    plan = Plan(rounds=[RoundPlan(asks="question")] * 2)
    for number, trace in enumerate(traces):
        first, second = (exact_trace("", {"a": 0.4, "b": b}).rounds[0] for b in (0.3, 0.9))
        exact = first.opinions[0].model_copy(update={"probabilities": [0.8, 0.2]})
        first = first.model_copy(update={"step": 0, "opinions": [exact, first.opinions[1]]})
        rounds = [first, second.model_copy(update={"step": 1, "index": 1})]
        traces[number] = trace.model_copy(update={"plan": plan, "rounds": rounds})
    report = evaluate(store(traces, "asked"), resamples=20)
    assert (report.best_members, report["best_member"]["accuracy", "member"].value) == (["a"], 1)
    assert [report["models"][member, "accuracy"].value for member in "ab"] == [1, 0]


@pytest.mark.parametrize("known_by", ["group", "text"])
def test_copies_of_a_question_narrow_no_interval(store, known_by):
    traces = [changed(t, **{known_by: t.question.id}) for t in static_traces(25, models=2)]
    copies = [changed(t, id=f"{t.question.id}-{n}") for t in traces for n in range(5)]
    once, often = report_of(store, traces), report_of(store, copies, "copies")
    assert (often.questions, often.independent) == (125, 25)
    for column in ("accuracy", "auroc"):
        expected = once["summary"]["team", column].__dict__
        assert often["summary"]["team", column].__dict__ == pytest.approx(expected)
    assert often["best_member"]["accuracy", "verdict"] == "too few to tell"


def test_an_interval_takes_groups():
    random = np.random.default_rng(0)
    scores, wrong = random.random(40), random.random(40) < 0.4
    copied = interval(
        auroc, scores.repeat(9), wrong.repeat(9), groups=np.arange(40).repeat(9).tolist()
    )
    assert copied == pytest.approx(interval(auroc, scores, wrong))


@pytest.mark.parametrize("size", [50, 40_000])  # in narrow numbers, and in wide ones
def test_each_resamples_auroc_agrees_with_scikit_learn(size):
    random = np.random.default_rng(0)
    scores, right = random.integers(0, 20, size) / 1.0, (random.random(size) < 0.7) / 1.0
    drawn = Resamples(size, 5, 0)
    weights = np.hstack([*drawn._draw()]).T
    expected = [roc_auc_score(right == 0, scores, sample_weight=each) for each in weights]
    assert drawn.auroc(rank(scores, right)) == pytest.approx(expected)


def test_a_fit_is_not_praised_for_the_questions_that_it_has_seen(cusp, tmp_path):
    rows = [
        {"id": f"q{n}", "choices": ["moss", "fern"], "answer": "A"}
        | {"samples": {name: {"A": share, "B": 1 - share} for name, share in each.items()}}
        for n, each in enumerate(skilled(100))
    ]
    samples, fit, plain, fitted = (tmp_path / name for name in ("s.jsonl", "f.json", "a", "b"))
    samples.write_text("\n".join(map(json.dumps, rows[:70])))
    assert cusp("score", samples, "--out", plain)[0] == 0
    assert cusp("fit", plain, "--size", 1, "--out", fit)[0] == 0
    samples.write_text("\n".join(map(json.dumps, rows)))
    assert cusp("score", samples, "--fit", fit, "--out", fitted)[0] == 0
    report = evaluate(fitted, resamples=20)
    assert "seen the labels of 70 of these 100" in report.headlines[0]
    assert report["by_fit"]["new", "questions"] == 30
    both = tabulate([plain, fitted], resamples=20)
    assert (both["runs"]["a", "cost"], both["runs"]["b", "cost"]) == (2, 1)
    assert "flatters" in both.notes[-1]


def test_eval_says_that_rows_without_a_picture_were_skipped(tmp_path):
    data = write_questions(tmp_path / "data", 3)
    with data.open("a") as file:
        row = {"question": "Which?", "choices": ["red", "blue"], "answer": "A"}
        file.writelines(json.dumps(row | {"id": f"bare{n}"}) + "\n" for n in range(2))
    report = evaluate(run(team("static"), data=data, out=tmp_path / "run"), resamples=5)
    assert report.questions == 3
    assert any("no picture were skipped" in note and ": 2." in note for note in report.notes)
