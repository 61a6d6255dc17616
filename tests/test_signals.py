import pytest

from cusp_agents.errors import InputError
from cusp_agents.records import Decision, Question, Round, Trace
from cusp_agents.signals import SIGNALS, find_signal, signal_values, team_trace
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
    assert (trace.correct, team_trace(trace).correct) == (False, True)
