import pytest
from sklearn.metrics import roc_auc_score

from cusp_agents.evaluation import Estimate
from cusp_agents.evaluation.detection import detect
from cusp_agents.evaluation.items import Items, Outcome
from cusp_agents.evaluation.resampling import Resamples, estimate
from cusp_agents.records import Question, Trace
from tests.evaluation.runs import trajectories


def detected(traces, **how):
    items = Items([Outcome.of(trace) for trace in traces])
    return detect(items, Resamples(len(traces), 50, 0), "max", **how)


def test_auroc_agrees_with_scikit_learn_and_has_a_failure_only_when_asked():
    traces = trajectories(50)
    failed = Trace(question=Question(id="lost", answer=0), error="the server died")
    scores = [max(round_.scores.uncertainty for round_ in trace.rounds) for trace in traces]
    wrong = [not trace.correct for trace in traces]
    expected = roc_auc_score([*wrong, True], [round(score, 10) for score in [*scores, 9]])
    found = detected([*traces, failed])
    answered = roc_auc_score(wrong, [round(score, 10) for score in scores])
    assert estimate(found.auroc["uncertainty"]).value == pytest.approx(answered)
    found = detected([*traces, failed], failures=True)
    assert estimate(found.auroc["uncertainty"]).value == pytest.approx(expected)


@pytest.mark.parametrize("count", [0, 3])
def test_without_labels_every_figure_is_undefined(count):
    found = detected(trajectories(count, labelled=False))
    assert estimate(found.auroc["conflict"]) == estimate(found.auarc["conflict"]) == Estimate()
