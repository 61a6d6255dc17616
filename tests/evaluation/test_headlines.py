import pytest
from sklearn.metrics import roc_auc_score

from cusp_agents.evaluation import Estimate, headline
from cusp_agents.records import Question, Trace
from tests.evaluation.runs import trajectories


def test_the_headline_agrees_with_scikit_learn_and_counts_a_failure_as_wrong():
    traces = trajectories(50)
    failed = Trace(question=Question(id="lost", answer=0), error="the server died")
    found = headline([*traces, failed], "max")
    scores = [max(round_.scores.uncertainty for round_ in trace.rounds) for trace in traces]
    wrong = [not trace.correct for trace in traces]
    expected = roc_auc_score([*wrong, True], [round(score, 10) for score in [*scores, 9]])
    assert found.auroc["uncertainty"].value == pytest.approx(expected)
    assert found.accuracy.value == pytest.approx(wrong.count(False) / 51)
    assert found.accuracy.low < found.accuracy.value < found.accuracy.high
    assert found == headline([failed, *reversed(traces)], "max")


@pytest.mark.parametrize("count", [0, 3])
def test_without_labels_every_figure_is_undefined(count):
    found = headline(trajectories(count, labelled=False))
    assert found.accuracy == found.auroc["conflict"] == found.auarc["conflict"] == Estimate()
    assert (found.questions, found.labelled, len(found.notes)) == (count, 0, bool(count))
