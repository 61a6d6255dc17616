import pytest

from cusp_agents import run
from cusp_agents.graph import Team
from cusp_agents.scenario import Scenario
from cusp_agents.testing import ScriptedBackend, ScriptedJudge
from tests.teams import write_questions


def solved(tmp_path, replies, golds, **judge):
    scenario = {"kind": "static", "samples": 2, "judge": {"kind": "nli", **judge}}
    scenario["subagents"] = {name: {"model": name} for name in replies}
    models = {
        f"subagents.{name}": ScriptedBackend(lambda *_, reply=reply: reply)
        for name, reply in replies.items()
    }
    scripted = ScriptedJudge(lambda a, b: "sofa" in b)
    team = Team(Scenario.model_validate(scenario), models=models, judge=scripted)
    data = write_questions(tmp_path, 1, question="How many seats?", choices=None, answer=golds)
    return run(team, data=data, out=tmp_path / "run").trace("q0")


@pytest.mark.parametrize(("rule", "classes"), [("values", 1), ("literal", 2)])
def test_a_run_pools_short_answers_and_no_refusal(tmp_path, rule, classes):
    replies = {"a": "I count three seats here.", "b": "3", "c": "I can't see the image."}
    trace = solved(tmp_path, replies, ["2", "3"], classes=rule)
    assert len(trace.rounds[0].classes) == classes
    assert trace.rounds[0].opinions[2].main.status == "refused"
    assert (trace.question.accepted, trace.correct) == (["3"], True)


@pytest.mark.parametrize(("grades", "by"), [(True, "judge"), (False, "unsettled")])
def test_the_runs_judge_grades_if_the_scenario_says_so(tmp_path, grades, by):
    answer = solved(tmp_path, {"a": "couch"}, "sofa", grades=grades).answer
    assert (answer.correct, answer.graded_by) == (grades, by)
