from itertools import combinations
from statistics import fmean, median

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cusp_agents import evaluate
from cusp_agents.metrics import auarc
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Question, Trace
from tests.evaluation.runs import static_traces


def plainly(traces, system, signal, rule, by_options=False):
    """One system's scores and errors, a question at a time."""
    scores, wrong = [], []
    for trace in traces:
        mass = [trace.rounds[0].opinions[model].mass for model in system]
        pooled = pool_counts(mass, len(mass[0]) if by_options else None)
        scores.append(round(float(np.nan_to_num(getattr(pooled, signal), nan=9)), 10))
        wrong.append(int(getattr(pooled, rule)) != trace.question.answer)
    return scores, wrong


@pytest.mark.parametrize("normalize", ["classes", "options"])
def test_the_systems_table_is_the_mean_over_three_model_systems(store, normalize):
    traces = static_traces(normalize=normalize)
    report = evaluate(store(traces, kind="static", scoring={"normalize": normalize}), resamples=50)
    rules = {"uncertainty": "winner", "conflict": "winner", "vote_entropy": "vote_winner"}
    for signal, rule in (rules | {"naive": "naive_winner"}).items():
        each = [
            plainly(traces, s, signal, rule, normalize == "options")
            for s in combinations(range(4), 3)
        ]
        found = [report["systems"][signal, name].value for name in ("auroc", "auarc", "accuracy")]
        assert found == pytest.approx(
            [
                fmean(roc_auc_score(wrong, scores) for scores, wrong in each),
                fmean(auarc(scores, wrong) for scores, wrong in each),
                1 - fmean(fmean(wrong) for _, wrong in each),
            ]
        )
    alone = [plainly(traces, [model], "uncertainty", "winner")[1] for model in range(4)]
    assert report["systems"]["individual", "accuracy"].value == pytest.approx(1 - np.mean(alone))
    assert [row.cells["systems"] for row in report["sizes"].rows] == [6, 4, 1]


def test_conflict_auroc_and_latency_follow_their_definitions(store):
    traces = static_traces()
    report, scores, split = evaluate(store(traces, kind="static"), resamples=50), [], []
    for system in combinations(range(4), 3):
        for trace in traces:
            pooled = pool_counts([trace.rounds[0].opinions[model].mass for model in system])
            scores.append(round(float(pooled.conflict), 10))
            split.append(len(set(pooled.model_winners.tolist()) - {-1}) > 1)
    assert report["conflict"]["conflict", "auroc"].value == pytest.approx(
        roc_auc_score(split, scores)
    )
    sums = [sum(opinion.seconds for opinion in trace.rounds[0].opinions) for trace in traces]
    assert report["cost"]["l_sec.4", "value"] == pytest.approx(median(sums))
    assert report["cost"]["aggregation", "value"] == pytest.approx(20)


def test_a_failed_question_stays_in_the_denominator_and_row_order_decides_nothing(store):
    traces = [*static_traces(), Trace(question=Question(id="lost", answer=0), error="no image")]
    report = evaluate(store(traces, kind="static"), resamples=50)
    right = sum(trace.correct for trace in traces)
    assert report["sizes"]["4", "accuracy"].value == pytest.approx(right / 41)
    assert report["losses"]["answers", "failed"] == pytest.approx(1 / 41)
    other = evaluate(store(traces[::-1], "reversed", kind="static"), resamples=50)
    assert report == other.model_copy(update={"next_command": report.next_command})  # has a path


@pytest.mark.parametrize(("count", "models"), [(1, 1), (1, 3), (5, 2)])
def test_a_tiny_run_says_that_it_is_too_small(store, count, models):
    report = evaluate(store(static_traces(count, models), kind="static"), resamples=50)
    assert any("too small" in note for note in report.notes)
    if "differences" in report:
        verdicts = {row.cells["verdict"] for row in report["differences"].rows}
        assert verdicts <= {"too few to tell", "undefined"}


def test_unlabelled_questions_get_scores_and_no_metrics(store):
    report = evaluate(store(static_traces(labelled=False), kind="static"), resamples=50)
    assert 0 < report["summary"]["team", "uncertainty"].value < 1
    assert ("systems" in report, "conflict" in report) == (False, True)
    assert "no metrics" in report.notes[0]
