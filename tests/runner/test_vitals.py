"""A role that gives nothing usable is found before a run, or within its first questions."""

import pytest

from cusp_agents import doctor, open_run, run
from cusp_agents.errors import NothingUsable
from cusp_agents.records import Draw
from cusp_agents.scenario import Scenario
from cusp_agents.testing import ScriptedBackend, ScriptedJudge
from tests.loopback import Fault
from tests.teams import requests_of, scenario_table, scripted_team, timeless, write_scenario


def on(server, **settings):
    return Scenario.model_validate(scenario_table(server.model("openai"), **settings))


def test_the_doctor_sends_each_role_a_request_of_the_runs_shape(server):
    judge = {"kind": "llm", "model": "m", **server.model("openai")}
    assert {check.status for check in doctor(on(server, judge=judge))} == {"ok"}
    sent = [(b["model"], "image_url" in str(b), "response_format" in b) for b in server.bodies]
    assert sent == [
        ("captioner", True, False),
        *[("orchestrator", False, True)] * 2,
        *[(name, True, False) for name in "abc"],
        ("m", False, True),
    ]


@pytest.mark.parametrize(
    ("fault", "settings", "words", "stops"),
    [
        (Fault(content=""), {}, "empty", True),
        (Fault(content="Well, to begin", finish="length"), {}, "raise its max_tokens", True),
        (Fault(400, {"error": {"message": "images are too large"}}), {}, "too large", True),
        (Fault(content="Lovely weather"), {}, "names no single option", False),
        (
            Fault(body={"choices": [{"message": {"content": "A"}}]}),
            {"opinions": "exact"},
            "logprobs|probabilities",
            True,
        ),
    ],
)
def test_a_trial_names_the_cause(server, questions, tmp_path, fault, settings, words, stops):
    server.always = lambda body: fault if body["model"] == "b" and "image" in str(body) else None
    scenario = on(server, kind="static", **settings)
    assert [check.status for check in doctor(scenario)] == ["ok", "failed", "ok"]
    with pytest.raises(NothingUsable, match=rf"subagents\.b .*({words})"):
        run(scenario, data=questions, out=tmp_path / "run")
    assert (tmp_path / "run").exists() is not stops


@pytest.mark.parametrize("table", ["subagents.b", "orchestrator", "captioner", "judge"])
def test_a_run_stops_on_a_dead_role_and_asks_it_anew_when_resumed(table, questions, tmp_path):
    dead = {
        table: ScriptedBackend(
            Draw(status="empty", error="all reasoning"), model=table.split(".")[-1]
        )
    }
    broken = (
        scripted_team(judge=ScriptedJudge(lambda *_: None))
        if table == "judge"
        else scripted_team(dead)
    )
    with pytest.raises(NothingUsable, match=f"{table} gave nothing usable on its first 5"):
        run(broken, data=questions, out=tmp_path / "run")
    assert len(open_run(tmp_path / "run")) == 5
    mended = run(scripted_team(), data=questions, out=tmp_path / "run")
    whole = run(scripted_team(), data=questions, out=tmp_path / "whole")
    assert timeless([t.rounds for t in mended]) == timeless([t.rounds for t in whole])
    assert mended.manifest.unusable == {}


def test_the_settings_of_a_role_that_gave_nothing_may_be_mended(questions, tmp_path):
    dead = {"subagents.b": ScriptedBackend("", model="b")}
    with pytest.raises(NothingUsable):
        run(scripted_team(dead, kind="static"), data=questions, out=tmp_path / "run")
    team = scripted_team(kind="static").changed({"subagents.b.max_tokens": 4000})
    assert len(run(team, data=questions, out=tmp_path / "run")) == 6
    assert {r.slot.agent for r in requests_of(team) if r.slot.item == "q0"} == {"b"}


def test_ending_with_nothing_usable_exits_1(cusp, server, questions, picture, tmp_path):
    server.always = lambda body: Fault(content="")
    table = scenario_table(server.model("openai"), kind="static", patience=0)
    file = write_scenario(tmp_path / "s.toml", table)
    for command in (
        ["run", file, "--data", questions, "--limit", 2, "--out", tmp_path / "run"],
        ["ask", "Which?", "--image", picture, "--scenario", file],
    ):
        status, _, said = cusp(*command)
        assert (status, "empty" in said.splitlines()[-1]) == (1, True)
