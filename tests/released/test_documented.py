"""A program that follows the user docs of a release goes on working."""

from pathlib import Path
from pkgutil import resolve_name

import pytest
from typer.main import get_command

from cusp_agents.cli import build_app
from tests.examples import code_blocks, load_scenarios, unprinted_lines

_, *SECTIONS = Path(__file__).with_name("documented.md").read_text().split("\n## ")
*PAGES, COMMANDS, NAMES = SECTIONS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.splitlines()[0])
def test_the_examples_run(scripted, page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert unprinted_lines(page, capsys) == []
    assert len(load_scenarios(page, tmp_path)) == len(code_blocks(page, "toml"))


def test_each_command_takes_its_flags():
    commands = get_command(build_app()).commands
    for line in code_blocks(COMMANDS, "text")[0].splitlines():
        name, *flags = line.split()
        options = commands[name].params
        known = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        assert set(flags) <= known, name


def test_each_name_can_be_imported():
    for name in code_blocks(NAMES, "text")[0].split():
        assert resolve_name(name) is not None
