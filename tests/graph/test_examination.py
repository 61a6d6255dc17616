"""Trajectories whose evidence and answer are cross-examined, and members asked beside them."""

import re

import pytest

from cusp_agents import Team, ask, build_graph, evaluate, load_scenario, replay, run, trace_of
from cusp_agents.causes import cause_of
from cusp_agents.errors import ScenarioError
from cusp_agents.plans import Plan, RoundPlan
from cusp_agents.records import Draw
from cusp_agents.signals import preferred, recommended, signal_values
from cusp_agents.testing import ScriptedBackend
from tests.teams import COLOURS, write_questions

BELIEFS = {"red": 0.2, "green": 0.6, "blue": 0.2}
SURVIVORS_DOUBT = 1 - 0.9 * (1 + 0.9) / 2  # 0.9 for the statement, and 0.9 against its opposite


def options_in(prompt):
    return dict(line.split(". ", 1) for line in prompt.splitlines() if re.match(r"[A-Z]\. ", line))


def member(sees="stripe", believes="stripe", down=False):
    """Reports `sees`, confirms only `believes`, and leans to green when asked the question."""

    def script(request, sampling):
        options = options_in(request.prompt)
        if "yes" in options.values():
            if down:
                return Draw(status="failed", error="no reply")
            holds = (believes in request.prompt) != ("not true" in request.prompt)
            return {"A": 0.9 if holds else 0.1, "B": 0.1 if holds else 0.9}
        if options:
            total = sum(BELIEFS[option] for option in options.values())
            return {letter: BELIEFS[option] / total for letter, option in options.items()}
        return sees

    return ScriptedBackend(script)


def orchestrator(prompts):
    """Prefers red and then green, unless it is told that green survived."""

    def script(request, sampling):
        prompts.append(request.prompt)
        if not request.labels:
            return f"What is detail {request.slot.round}?"
        told = "green (doubt" in request.prompt
        return {"A": 0.1, "B": 0.8, "C": 0.1} if told else {"A": 0.6, "B": 0.3, "C": 0.1}

    return ScriptedBackend(script)


def team_of(*members, scenario="examined", prompts=None, **overrides):
    members = dict(zip("ab", members or (member(), member()), strict=True))
    overrides |= {
        "subagents": {name: {"model": name, "form": "text"} for name in members},
        "judge": {"kind": "exact"},
        "orchestrator.answers": "exact",
        "profile": "small",
        "samples": 2,
    }
    models = {f"subagents.{name}": each for name, each in members.items()}
    models["captioner"] = ScriptedBackend("A square.")
    models["orchestrator"] = orchestrator([] if prompts is None else prompts)
    return Team(scenario, overrides=overrides, models=models)


def asked(team, picture):
    return ask("Which colour?", picture, choices=COLOURS, scenario=team)


def test_evidence_that_survives_is_handed_back_with_its_doubt(picture):
    prompts = []
    trace = asked(team_of(prompts=prompts), picture)
    assert [each.handed_back for each in trace.rounds] == [["stripe"]] * 3
    assert signal_values(trace)["evidence_doubt"] == pytest.approx(SURVIVORS_DOUBT)
    assert prompts[-1].count("stripe (doubt 15%)") == 3
    assert all(each.probe for each in trace.rounds)


def test_evidence_that_fails_never_reaches_the_orchestrator(picture):
    prompts = []
    trace = asked(team_of(member("ghost"), member("ghost"), prompts=prompts), picture)
    assert [(each.statement, each.handed_back) for each in trace.rounds] == [("ghost", [])] * 3
    assert not any("ghost" in prompt for prompt in prompts)


def test_the_runner_up_can_win_and_its_doubt_is_the_recommended_signal(picture):
    trace = asked(team_of(), picture)
    doubts = trace.rounds[-1].answer_examination.claim_doubts
    assert doubts == pytest.approx({"red": 0.75, "green": 0.25})
    signal, value = recommended(trace)
    assert (trace.answer.value, signal.name) == ("green", "examined_doubt")
    assert value == pytest.approx(0.25)


def test_a_wrong_choice_between_the_two_answers_is_laid_on_the_members(picture):
    trace = asked(team_of(), picture)
    labelled = trace.model_copy(
        update={"question": trace.question.model_copy(update={"answer": 0})}
    )
    cause = cause_of(labelled)
    assert (cause.role, "preferred “green” to “red”" in cause.sentence) == ("subagent", True)


def test_a_member_that_fails_in_an_examination_degrades_the_round(picture):
    trace = asked(team_of(member(), member(down=True)), picture)
    assert trace.health.degraded
    assert "in its examination" in trace.rounds[0].health.faults[0]


def test_a_replay_keeps_the_examinations_and_the_direct_answers(tmp_path):
    data = write_questions(tmp_path / "data", 3)
    made = run(team_of(ask_directly=True), data=data, out=tmp_path / "run")
    again = replay(made, tmp_path / "again", models=["a"])
    for old, new in zip(made.traces(), again.traces(), strict=True):
        assert signal_values(new)["examined_doubt"] == signal_values(old)["examined_doubt"]
        assert [each.agent for each in new.rounds[0].examination.opinions] == ["a"]
        assert [each.agent for each in new.direct.opinions] == ["a"]
    rounds = evaluate(made, resamples=10)["rounds"]
    assert rounds["0", "evidence_doubt"].value == pytest.approx(SURVIVORS_DOUBT)


def test_asking_directly_changes_nothing_in_the_trajectory(picture):
    plain, beside = (asked(team_of(ask_directly=each), picture) for each in (False, True))
    assert plain.direct is None
    assert beside.direct.opinions[0].distribution == pytest.approx([0.2, 0.6, 0.2])
    assert (beside.answer, signal_values(beside)) == (plain.answer, signal_values(plain))
    assert beside.usage["subagent"].draws == plain.usage["subagent"].draws


def test_a_graph_asks_directly_for_each_question_of_a_thread():
    graph = build_graph(team_of(scenario="paper", ask_directly=True))
    trace = trace_of(graph.invoke({"question": "Which colour?", "choices": COLOURS}))
    assert trace.direct.statement == "green"


@pytest.mark.parametrize("directly", [False, True])
def test_only_a_member_that_was_asked_directly_is_the_best_member(directly, tmp_path):
    team = team_of(scenario="paper", last_round="choice", ask_directly=directly)
    made = run(team, data=write_questions(tmp_path / "data", 6), out=tmp_path / "run")
    report = evaluate(made, resamples=10)
    assert ("best_member" in report) == directly
    assert any("ask_directly=true" in line for line in report.headlines) != directly


@pytest.mark.parametrize("key", [{"carry": 2}, {"ask_directly": True}])
@pytest.mark.parametrize(("name", "more"), [("selective", {}), ("paper", {"answer_by": "pool"})])
def test_what_only_an_orchestrator_could_use_is_refused_where_the_pool_answers(name, more, key):
    with pytest.raises(ScenarioError, match=f"remove '{next(iter(key))}'"):
        load_scenario(name, more | key)


def test_an_inherited_carry_is_dropped_and_a_plans_own_refused():
    assert load_scenario("demo", {"protocol": [{"asks": "question"}]}).carry == 0
    plan = Plan(rounds=[RoundPlan(asks="question")], answer_by="pool", carry=2)
    with pytest.raises(ScenarioError, match="remove 'carry'"):
        build_graph(team_of(), plan)


@pytest.mark.parametrize(
    ("name", "signal"),
    [("selective", "doubt"), ("demo", "uncertainty"), ("examined", "examined_doubt")],
)
def test_each_shipped_protocol_has_the_signal_that_was_measured_best(name, signal):
    assert preferred(load_scenario(name).plan)[0] == signal
