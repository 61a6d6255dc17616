"""What a newcomer meets first: `--help` and `cusp init`."""

import shlex

import pytest
from typer.main import get_command

from cusp_agents import load_scenario, open_run
from cusp_agents.cli import COMMANDS, build_app

EXAMPLES = [example for group in COMMANDS.values() for _, example in group]


def test_help_groups_the_commands_and_shows_no_type_for_a_flag(cusp):
    printed = cusp("--help")[1]
    assert [group for group in COMMANDS if group not in printed] == []
    assert "<bool>" not in printed


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_commands_help_has_an_example_that_parses(cusp, example):
    name, *arguments = shlex.split(example)
    printed = " ".join(cusp(name, "--help")[1].split())
    assert (f"cusp {example}" in printed, "<bool>" in printed) == (True, False)
    command = get_command(build_app()).commands[name]
    assert command.make_context(name, arguments).params


def test_init_writes_a_scenario_that_runs_from_any_folder(
    cusp, server, questions, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    models = ["--model", "ollama:a", "--model", "ollama:b"]
    data = questions.relative_to(tmp_path)
    assert cusp("init", "setups/team.toml", *models, "--data", data)[0] == 0
    monkeypatch.chdir(questions.parent)
    assert cusp("run", "../setups/team.toml", "--limit", 2)[0] == 0
    run = open_run("runs/team")
    assert (len(run), run.manifest.agents) == (2, ["a", "b"])
    assert run.plan.rounds[0].adaptive


def test_init_refuses_bad_input_and_keeps_an_existing_file(cusp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cusp("init", "--data", "absent.csv")[0] == cusp("init", "--model", "gemma")[0] == 2
    assert not list(tmp_path.iterdir())
    assert cusp("init")[0] == 0
    assert len(load_scenario("team.toml").subagents) == 2
    before = (tmp_path / "team.toml").read_text()
    assert cusp("init", "--model", "ollama:a")[0] == 2
    assert (tmp_path / "team.toml").read_text() == before
