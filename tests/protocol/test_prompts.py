import json

import pytest

from cusp_agents import Team, ask, load_scenario, run
from cusp_agents.errors import RunError, ScenarioError
from cusp_agents.testing import ScriptedBackend
from tests.loopback import Fault
from tests.teams import COLOURS, scripted_team


def test_a_capable_orchestrator_plans_and_reasons_in_fields_that_reach_nobody(picture):
    def script(request, sampling):
        wanted = {"plan": "secret plan", "instruction": "Look closely. What colour is it?"}
        wanted |= {"reasoning": "Not A, and not B.", "answer": "C"}
        return json.dumps({name: wanted[name] for name in request.schema["required"]})

    team = scripted_team({"orchestrator": ScriptedBackend(script)}, rounds=1)
    assert ask("Which?", picture, choices=COLOURS, scenario=team).answer.value == "blue"
    (told,) = team.scripts["subagents.a"].requests
    assert told.prompt.startswith("Look closely. What colour is it?")
    assert "secret" not in told.prompt
    last = team.scripts["orchestrator"].requests[-1]
    assert (last.schema["properties"]["answer"]["enum"], last.reply_start) == ([*"ABC"], "")


def test_a_role_has_its_own_profile_and_only_templates_in_use_count(tmp_path, questions):
    members = {"a": {"model": "a", "profile": "small"}, "b": {"model": "b"}}
    team = scripted_team(kind="static").changed({"subagents": members})
    assert set(team.prompts.hashes) == {"static.jinja", "small/static.jinja"}
    out = run(team, data=questions, out=tmp_path / "run", limit=1).path
    small, capable = (team.scripts[f"subagents.{name}"].requests[0].prompt for name in "ab")
    assert (small.endswith("with the letter."), "no explanation" in capable) == (True, True)
    (tmp_path / "judge.jinja").write_text("Unused.")
    team = team.changed({"prompts": str(tmp_path)})
    assert len(run(team, data=questions, out=out, limit=2)) == 2
    (tmp_path / "static.jinja").write_text("Used.")
    with pytest.raises(RunError, match=r"static\.jinja"):
        run(team.changed({"seed": 0}), data=questions, out=out)


def test_models_are_named_by_one_string_everywhere(tmp_path):
    names = ["ollama:gemma3:4b", "openai:gpt-5", "embedded:Owner/Name", "openai:gpt-5"]
    (tmp_path / "s.toml").write_text(f'kind = "static"\nsubagents = {json.dumps(names)}\n')
    for scenario in (
        Team(names).scenario,
        Team.of(names).scenario,
        load_scenario(tmp_path / "s.toml"),
    ):
        assert [(name, s.backend, s.model) for name, s in scenario.subagents.items()] == [
            ("gemma3-4b", "ollama", "gemma3:4b"),
            ("gpt-5", "openai", "gpt-5"),
            ("Name", "embedded", "Owner/Name"),
            ("gpt-5-2", "openai", "gpt-5"),
        ]
    changes = {"judge": "openai:j", "captioner.model": "gemini:c"}
    paper = Team("paper", models={"orchestrator": "anthropic:o"}, overrides=changes).scenario
    found = [(s.backend, s.model) for s in (paper.judge, paper.captioner, paper.orchestrator)]
    assert (found, paper.judge.kind) == (
        [("openai", "j"), ("gemini", "c"), ("anthropic", "o")],
        "llm",
    )
    for wrong, words in (("gemma3", "PROVIDER:NAME"), ("olama:x", "did you mean 'ollama'")):
        with pytest.raises(ScenarioError, match=words):
            Team([wrong])


def test_a_team_needs_no_file_on_the_command_line(cusp, server, picture, questions, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.chdir(picture.parent)
    models = "--model", "ollama:a", "--model", "openai:b"
    server.always = lambda body: Fault(content="Answer: B")
    options = "--choice", "x", "--choice", "y"
    status, out, _ = cusp("ask", "Which?", "--image", picture, *options, *models, "--json")
    (round_,) = (trace := json.loads(out))["rounds"]
    assert (status, trace["answer"]["value"], round_["scores"]["models"]) == (0, "y", 2)
    status, out, _ = cusp("run", "--data", questions, "--limit", 1, *models, "--json")
    assert (status, json.loads(out)["run"]) == (0, "runs/ensemble")
    assert cusp("doctor", *models)[0] == 0
    assert cusp("run")[0] == 2


def test_an_instruction_that_asks_nothing_is_drawn_again(picture):
    replies = ['{"instruction": "I see a square."}', '{"instruction": "What colour is it?"}']
    team = scripted_team({"orchestrator": ScriptedBackend(replies)}, rounds=1)
    assert ask("Which?", picture, scenario=team).rounds[0].instruction == "What colour is it?"
    assert "asked nothing new" in team.scripts["orchestrator"].requests[1].prompt
