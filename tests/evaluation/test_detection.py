import pytest
from sklearn.metrics import roc_auc_score

from cusp_agents.evaluation import Estimate
from cusp_agents.evaluation.trajectories import signal_areas
from cusp_agents.metrics.bootstrap import estimate
from cusp_agents.records import Question, Trace
from cusp_agents.store import RunTable
from tests.evaluation.runs import trajectories


def areas_of(run, **how):
    table = RunTable.read(run)
    return signal_areas(table, table.resamples(50), "max", **how)


def test_auroc_agrees_with_scikit_learn_and_has_a_failure_only_when_asked(store):
    traces = trajectories(50)
    failed = Trace(question=Question(id="lost", answer=0), error="the server died")
    scores = [max(round_.scores.uncertainty for round_ in trace.rounds) for trace in traces]
    wrong = [not trace.correct for trace in traces]
    expected = roc_auc_score([*wrong, True], [round(score, 10) for score in [*scores, 9]])
    run = store([*traces, failed])
    found = areas_of(run)
    answered = roc_auc_score(wrong, [round(score, 10) for score in scores])
    assert estimate(found["auroc"]["uncertainty"]).value == pytest.approx(answered)
    found = areas_of(run, failures=True)
    assert estimate(found["auroc"]["uncertainty"]).value == pytest.approx(expected)


@pytest.mark.parametrize("count", [0, 3])
def test_without_labels_every_figure_is_undefined(store, count):
    found = areas_of(store(trajectories(count, labelled=False)))
    assert (
        estimate(found["auroc"]["conflict"]) == estimate(found["auarc"]["conflict"]) == Estimate()
    )
