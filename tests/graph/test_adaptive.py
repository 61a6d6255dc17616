"""A team draws what a question needs, and no more."""

import json

import pytest

from cusp_agents import Team, ask, build_graph, calibrate, replay, run, trace_of
from cusp_agents.errors import InputError
from cusp_agents.langchain import ChatCusp
from cusp_agents.protocol import client
from cusp_agents.records import Draw
from cusp_agents.scenario import load_scenario
from cusp_agents.testing import ScriptedBackend
from tests.loopback import Fault
from tests.teams import COLOURS, write_questions

FAILED = Draw(status="failed", error="lost")


def team_of(*scripts, **overrides):
    members = {name: ScriptedBackend(each) for name, each in zip("abc", scripts, strict=False)}
    return Team.of(members, overrides=overrides)


def drawn(trace):
    return [len(opinion.samples) for opinion in trace.rounds[0].opinions]


def asked(team):
    return ask("Which colour?", choices=COLOURS, scenario=team)


@pytest.mark.parametrize(
    ("scripts", "samples"),
    [
        (["A", "A"], [4, 4]),
        (["A"], [6]),
        (["A", "B"], [10, 10]),
        ([[*"ABBBBAAAAAA"], "A"], [6, 6]),
        ([["A", FAILED, FAILED, *"AAAAAAAA"], "A"], [10, 10]),
    ],
)
def test_a_round_stops_once_it_is_settled_and_whole(scripts, samples):
    trace = asked(team_of(*scripts))
    assert (drawn(trace), trace.usage["subagent"].draws) == (samples, sum(samples))
    assert not any(opinion.main for opinion in trace.rounds[0].opinions)


def test_a_number_of_samples_that_is_given_is_drawn():
    assert asked(team_of("A", "A", samples=10)).usage["subagent"].draws == 22
    assert drawn(asked(team_of("A", "B", samples=12, adaptive=True))) == [12, 12]
    state = build_graph(team_of("A", "A")).invoke(
        {"question": "Which?", "choices": COLOURS}, context={"samples": 10}
    )
    assert drawn(trace_of(state)) == [10, 10]
    assert not any(each.adaptive for each in load_scenario("paper").plan.rounds)
    assert not load_scenario("selective", {"samples": 10}).adaptive


def test_a_chat_model_stops_too():
    members = [ScriptedBackend("Paris", model=name) for name in "ab"]
    assert ChatCusp(members).invoke("The capital of France?").text == "Paris"
    assert [sum(len(each.draws) for each in member.requests) for member in members] == [4, 4]


def test_an_object_is_drawn_until_every_field_is_settled():
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
    one, other = (json.dumps({"a": 1, "b": b}) for b in (1, 2))
    for second, samples in [(one, [4, 4]), (other, [10, 10])]:
        team = team_of(one, second, output_schema=json.dumps(schema))
        assert drawn(ask("Read it.", scenario=team)) == samples


def test_a_main_response_that_is_handed_back_is_drawn():
    protocol = [{"asks": "question", "hand_back": "separate"}]
    assert asked(team_of("A", "A", protocol=protocol)).rounds[0].handed_back == ["red", "red"]


def test_a_model_without_probabilities_is_asked_for_them_once(server, monkeypatch):
    server.always = lambda body: Fault(content="Answer: A", logprobs=None, thought="")
    members = {name: server.model("openai", model=name) for name in "ab"}
    team = Team("selective", overrides={"subagents": members})
    assert [asked(team).usage["subagent"].draws for _ in range(3)] == [10, 8, 8]
    assert sum("logprobs" in body for body in server.bodies) == 2
    monkeypatch.setattr(client, "_REMEMBERED", 0)
    assert asked(team).usage["subagent"].draws == 10


def test_an_exact_member_is_asked_once_beside_a_sampled_one():
    exact, sampled = ScriptedBackend({"A": 0.95, "B": 0.05}), lambda image, text: "A"
    trace = asked(Team.of({"a": exact, "b": sampled}, overrides={"opinions": "auto"}))
    assert (len(exact.requests), drawn(trace)) == (1, [0, 4])


def test_a_run_with_fixed_counts_goes_on_with_them(tmp_path, questions):
    run(team_of("A", "A", adaptive=False), data=questions, limit=2, out=tmp_path / "run")
    resumed = run(team_of("A", "A"), data=questions, out=tmp_path / "run")
    assert [drawn(trace) for trace in resumed] == [[10, 10]] * 6


@pytest.mark.parametrize(("adaptive", "samples"), [(False, [10, 10]), (True, [4, 4])])
def test_a_gate_is_used_with_the_counts_that_it_was_calibrated_on(tmp_path, adaptive, samples):
    data, gate = write_questions(tmp_path / "data", 40), tmp_path / "gate.json"
    stored = run(team_of("A", "A", adaptive=adaptive), data=data, out=tmp_path / "run")
    calibrate(stored, risk=0.3).gate.save(gate)
    team = team_of("A", "A", **{"gate.file": str(gate)})
    trace = asked(team)
    assert (drawn(trace), trace.decision.action) == (samples, "answer")
    if adaptive:
        with pytest.raises(InputError, match="one value of 'samples'"):
            build_graph(team).invoke({"question": "Which?"}, context={"samples": 10})
        with pytest.raises(InputError, match="adaptive was True"):
            team_of("A", "A", samples=10, **{"gate.file": str(gate)})


def test_a_gate_from_fewer_members_rests_on_counts_that_they_would_draw(tmp_path):
    data, gate = write_questions(tmp_path / "data", 40), tmp_path / "gate.json"
    stored = run(team_of("A", "B"), data=data, out=tmp_path / "run")
    assert drawn(replay(stored, tmp_path / "same").trace("q0")) == [10, 10]
    alone = replay(stored, tmp_path / "alone", models=[stored.manifest.agents[0]])
    calibrate(alone, risk=0.3).gate.save(gate)
    trace = asked(team_of("A", **{"gate.file": str(gate)}))
    assert (drawn(alone.trace("q0")), drawn(trace), trace.decision.action) == ([4], [4], "answer")
