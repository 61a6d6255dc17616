from statistics import fmean

import pytest
from sklearn.metrics import roc_auc_score

from cusp_agents import compare, evaluate
from cusp_agents.errors import InputError
from tests.evaluation.runs import trajectories
from tests.viewer.runs import Runs


def u(round_):
    return round(round_.scores.uncertainty, 10)


def test_the_tables_follow_their_definitions(store):
    traces = trajectories()
    report = evaluate(store(traces), resamples=100)
    wrong = [not trace.correct for trace in traces]
    for name, over in {"mean": fmean, "max": max}.items():
        scores = [round(over(map(u, trace.rounds)), 8) for trace in traces]
        found = report["trajectories"]["uncertainty", f"auroc_{name}"]
        assert found.low < found.value == pytest.approx(roc_auc_score(wrong, scores))
    aurocs = []
    for index in range(3):
        rounds = [trace.rounds[index] for trace in traces]
        missed = [not round_.probe.correct for round_ in rounds]
        aurocs.append(roc_auc_score(missed, [u(round_) for round_ in rounds]))
        assert report["rounds"][str(index), "probe"].value == pytest.approx(1 - fmean(missed))
    assert report["round_auroc"]["uncertainty", "mean"].value == pytest.approx(fmean(aurocs))
    assert sum(row.cells["rounds"] for row in report["classes"].rows) == 180
    assert {plot.name for plot in report.plots} >= {"reliability", "rejection", "roc", "u_by_round"}


def test_a_difference_is_against_the_best_baseline(store):
    report = evaluate(store(trajectories()), resamples=100)
    table = report["trajectories"]
    baselines = ("vote_entropy", "vote_conflict", "naive", "mean_se", "max_se")
    best = max(table[name, "auroc_mean"].value for name in baselines)
    gap = report["differences"]["uncertainty.auroc_mean", "difference"].value
    assert gap == pytest.approx(table["uncertainty", "auroc_mean"].value - best)


def test_compare_pairs_the_shared_questions_and_lists_the_flips(store):
    before, after = trajectories(80), trajectories(70, skill=0.3)
    found = compare(store(before, "a"), store(after, "b"), resamples=200)
    fixed = [a.question.id for a, b in zip(before, after, strict=False) if b.correct > a.correct]
    assert [(flip.id, flip.change) for flip in found.flips] == [(id, "fixed") for id in fixed]
    assert found["paired"]["accuracy", "difference"].value == pytest.approx(len(fixed) / 70)
    assert found["paired"]["accuracy", "verdict"] == "higher"
    assert found["paired"]["uncertainty", "verdict"] == "the same"
    with pytest.raises(InputError, match="share no question"):
        compare(store(before[:5], "c"), store(before[5:], "d"))


def test_the_evidence_ablation_compares_matched_probes(store):
    pooled = store(trajectories(skill=0.3), "a", scenario={"hand_back": "representative"})
    separate = store(trajectories(), "b", scenario={"hand_back": "separate"})
    table = evaluate(pooled, ablation=separate, resamples=100)["ablation"]
    assert [row.cells["verdict"] for row in table.rows] == ["lower"] * 4
    with pytest.raises(InputError, match="hand_back=separate"):
        evaluate(pooled, ablation=pooled)


def test_a_run_of_selective_has_a_table_of_its_members(tmp_path):
    report = evaluate(Runs(tmp_path).selective, resamples=20)
    assert [row.name for row in report["models"].rows] == ["a", "b"]
    assert report["models"]["a", "accuracy"] == report["best_member"]["accuracy", "member"]
