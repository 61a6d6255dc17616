import pytest

from cusp_agents import Plan
from cusp_agents.errors import InputError
from cusp_agents.records import Answer, Branch, Decision, Question, Round, Trace
from cusp_agents.signals import SIGNALS, find_signal, recommended, signal_values
from tests.evaluation.runs import graded, make_round


def test_a_signal_is_taken_over_the_rounds_that_have_a_score():
    sure = make_round({"a": [0, 0], "b": [0, 0]}, ["x", "y"])
    split = make_round({"a": [0, 0], "b": [1, 1]}, ["x", "y"])
    trace = Trace(question=Question(id="q"), rounds=[sure, Round(), split])
    assert signal_values(trace)["uncertainty"] == 0.5
    assert signal_values(trace, "max")["conflict"] == 1
    assert signal_values(trace, "max")["mean_se"] == 0


def test_no_score_is_none_and_never_zero():
    assert signal_values(Trace(question=Question(id="q"))) == dict.fromkeys(SIGNALS)


def test_an_unknown_name_gets_the_nearest():
    assert find_signal("conflict").label == "D"
    with pytest.raises(InputError, match="did you mean 'conflict'"):
        find_signal("conflikt")


def test_the_team_keeps_its_answer_when_a_gate_withholds_it():
    decision = Decision(
        action="abstain", signal="uncertainty", score=1, threshold=0.5, proposed=graded(True)
    )
    trace = Trace(question=Question(id="q", answer=0), decision=decision)
    assert (trace.correct, trace.team_correct) == (False, True)


def sure_of(*shares):
    return Answer(choice=shares.index(max(shares)), probabilities=list(shares))


def test_the_answers_own_distribution_gives_doubt_and_probe_shift():
    probes = [sure_of(0.6, 0.4), sure_of(0.2, 0.8), sure_of(0.1, 0.9)]
    rounds = [Round(probe=probe) for probe in probes]
    values = signal_values(Trace(question=Question(id="q"), rounds=rounds, answer=probes[-1]))
    assert (values["doubt"], values["probe_shift"]) == pytest.approx((0.1, 0.25))


@pytest.mark.parametrize(
    ("answers", "parts"),
    [([(1, 0), (0, 1)], (1, 1, 0)), ([(0.5, 0.5)] * 2, (1, 0, 1)), ([(1, 0)] * 2, (0, 0, 0))],
)
def test_carried_entropy_splits_into_evidence_and_reasoning(answers, parts):
    branches = [Branch(class_index=i, answer=sure_of(*shares)) for i, shares in enumerate(answers)]
    round_ = make_round({"a": [0, 1]}, ["x", "y"]).model_copy(update={"branches": branches})
    values = signal_values(Trace(question=Question(id="q"), rounds=[round_]))
    assert (values["carried_bits"], values["evidence_bits"], values["reasoning_bits"]) == parts


def test_carried_doubt_weighs_each_class_by_the_pool_and_is_recommended_first():
    answers = [sure_of(0.9, 0.1), sure_of(0.2, 0.8)]
    round_ = make_round({"a": [0, 0, 0, 1]}, ["x", "y"])
    trace = Trace(question=Question(id="q"), plan=Plan.of({"kind": "static"}), rounds=[round_])
    assert recommended(trace)[0].name == "uncertainty"
    trace = trace.model_copy(update={"answer": answers[0]})
    assert recommended(trace) == (SIGNALS["doubt"], pytest.approx(0.1))
    trace = trace.model_copy(update={"plan": Plan.of({"rounds": 1})})
    assert recommended(trace)[0].name == "uncertainty"
    branches = [Branch(class_index=i, answer=answer) for i, answer in enumerate(answers)]
    trace = trace.model_copy(update={"rounds": [round_.model_copy(update={"branches": branches})]})
    assert recommended(trace) == (SIGNALS["carried_doubt"], pytest.approx(0.75 * 0.1 + 0.25 * 0.8))
