"""A protocol is a list of round plans."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from cusp_agents import ask, build_graph, load_scenario, run, trace_of
from cusp_agents.errors import InputError, ScenarioError
from cusp_agents.testing import ScriptedBackend
from tests.teams import COLOURS, requests_of, scripted_team, timeless

DOUBTFUL = {"signal": "doubt", "above": 0.2}


def test_the_shorthand_and_the_written_protocol_are_one(questions, tmp_path):
    written = [{"probe": True}, {"probe": True, "classes": "options"}]
    teams = scripted_team(rounds=2, last_round="choice"), scripted_team(protocol=written)
    short, long = (run(t, data=questions, out=tmp_path / str(id(t)), limit=1) for t in teams)
    assert timeless(short) == timeless(long)
    assert short.trace("q0").plan == teams[0].plan


@pytest.mark.parametrize(("replies", "steps"), [(["A"], [0, 2]), (["A", "B"], [0, 1, 2])])
def test_a_round_is_skipped_unless_its_condition_holds(replies, steps, picture):
    protocol = [
        {"asks": "question", "members": ["a"]},
        {"only_if": DOUBTFUL},
        {"asks": "question", "sees": ["evidence", "classes"], "members": ["b"]},
    ]
    team = scripted_team(
        {"subagents.a": ScriptedBackend(replies)}, protocol=protocol, answer_by="pool"
    )
    trace = ask("Which?", picture, choices=COLOURS, scenario=team)
    assert [round_.step for round_ in trace.rounds] == steps
    assert [o.agent for r in (trace.rounds[0], trace.rounds[-1]) for o in r.opinions] == ["a", "b"]
    assert any(r.slot.role == "captioner" for r in requests_of(team)) is (1 in steps)
    assert (
        f"Their answer: {trace.rounds[-2].statement}"
        in team.scripts["subagents.b"].requests[-1].prompt
    )
    assert trace.answer.value == trace.rounds[-1].statement


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"protocol": [{"ask": "question"}]}, "did you mean 'asks'"),
        ({"protocol": [{}], "rounds": 2}, "replaces the key 'rounds'"),
        ({"protocol": [{"only_if": DOUBTFUL}]}, "first round"),
        ({"protocol": [{"opinions": "exact"}]}, "need options"),
        ({"protocol": [{"members": ["gema"]}]}, "did you mean 'gemma'"),
    ],
)
def test_a_bad_protocol_is_named(settings, words):
    with pytest.raises(ScenarioError, match=words):
        build_graph(load_scenario("paper", settings))


def test_a_protocol_replaces_the_shorthand_that_it_inherits(tmp_path):
    (tmp_path / "s.toml").write_text('extends = "demo"\n[[protocol]]\nasks = "question"\n')
    assert load_scenario(tmp_path / "s.toml").plan.is_static


def test_a_failed_question_leaves_nothing_on_its_thread(picture):
    graph = build_graph(scripted_team(kind="static"), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    with pytest.raises(InputError):
        graph.invoke(
            {"question": "A?", "choices": COLOURS, "hint": "h", "images": ["no.png"]}, thread
        )
    asked = trace_of(graph.invoke({"question": "B?"}, thread)).question
    assert (asked.text, asked.choices, asked.hint, asked.images) == ("B?", [], "", [])


@pytest.mark.parametrize("unused", [{"rounds": 2}, {"rounds": 3}, {"carry": 2}])
def test_a_static_scenario_refuses_rounds_and_carry_unless_it_inherits_them(unused):
    with pytest.raises(ScenarioError, match=f"remove '{min(unused)}'"):
        load_scenario("scienceqa", unused)
    assert load_scenario("demo", {"kind": "static"}).plan.carry == 0
