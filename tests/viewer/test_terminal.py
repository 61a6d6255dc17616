import pytest
from rich.console import Console

from cusp_agents.records import Answer, Decision, Question, Trace
from cusp_agents.viewer.terminal import render_answer
from tests.evaluation.test_unsettled import traces_graded


@pytest.mark.parametrize(("choice", "line"), [(0, "(A) cat ✓ right"), (1, "(B) dog ✗ wrong")])
def test_an_answer_that_is_held_back_is_shown_with_its_own_grade(choice, line, capsys):
    own = Answer(choice=choice, correct=choice == 0)
    decision = Decision(action="abstain", signal="doubt", score=1, threshold=0.5, proposed=own)
    question = Question(id="q", choices=["cat", "dog"], answer=0)
    Console(width=100).print(render_answer(Trace(question=question, decision=decision)))
    shown = " ".join(capsys.readouterr().out.split())
    assert f"Held back {line}" in shown
    assert ("Expected" in shown) == (choice == 1)


def test_show_names_skipped_rounds_and_what_was_handed_on(cusp, runs):
    sure, unsure = (cusp("show", runs.selective.path, id)[1] for id in ("q1", "q0"))
    assert " ".join(sure.split()).count("It runs only while Doubt is above 0.25.") == 2
    assert ("Skipped" in unsure, "Handed on" in unsure) == (False, True)


def test_an_index_that_marks_nothing_as_unsettled_is_not_believed(cusp, store):
    path = store(traces_graded("right", "unsettled"), kind="static", comparison_rules=1)
    index = path / "index.jsonl"
    index.write_text(index.read_text().replace('"unsettled":true,', ""))
    listing = cusp("show", path)[1]
    assert ("✗" in listing, "? unsettled" in listing) == (False, True)
