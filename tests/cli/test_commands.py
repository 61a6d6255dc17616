import csv
import json
import subprocess
import sys

import pytest

import cusp_agents
from tests.loopback import Fault
from tests.teams import scenario_table, write_questions, write_scenario

HOSTILE = "=1+1 <script>x</script> [bold]y[/bold] \x1b]0;title\x07"


@pytest.fixture
def scenario(tmp_path, server):
    table = scenario_table(server.model("ollama"), rounds=2)
    table["judge"] = {"kind": "llm", "model": "m", **server.model("openai")}
    return write_scenario(tmp_path / "team.toml", table)


def test_ask_shows_each_round_or_prints_the_trace(cusp, scenario, picture):
    arguments = ["ask", "Which?", "--image", picture, "--scenario", scenario]
    arguments += [part for colour in ("red", "green", "blue") for part in ("--choice", colour)]
    status, shown, _ = cusp(*arguments)
    trace = json.loads(cusp(*arguments, "--json")[1])
    assert (status, shown.count("Probe"), len(trace["rounds"])) == (0, 2, 2)
    for round_ in trace["rounds"]:
        assert round_["instruction"] in shown
        assert f"U {round_['scores']['uncertainty']:.2f}" in shown


def test_a_run_is_shown_evaluated_replayed_and_compared(cusp, scenario, questions, tmp_path):
    run, again = tmp_path / "run", tmp_path / "again"
    status, printed, _ = cusp("run", scenario, "--data", questions, "--out", run, "--json")
    assert (status, json.loads(printed)["questions"]) == (0, 6)
    assert len(cusp("show", run, "--json")[1].splitlines()) == 6
    shown = cusp("show", run, "q1", "--round", 1)[1]
    assert ("R1" in shown, "R0" in shown) == (True, False)
    brief = cusp("eval", run, "--no-plots")[1]
    assert ("The team is right on" in brief, "Traj-AUROC" in brief) == (True, False)
    assert "Traj-AUROC" in cusp("eval", run, "--all")[1]
    assert "Usage by role" in cusp("eval", run, "--no-plots", "--table", "usage")[1]
    assert "original run" in cusp("replay", run, "--out", again, "--judge", "exact")[2]
    assert "flipped: none" in cusp("compare", run, again)[1]
    assert cusp("doctor", scenario)[0] == 0


def test_text_stays_text_in_the_terminal_and_the_csv(cusp, scenario, server, tmp_path):
    server.always = lambda body: Fault(content=HOSTILE) if body["model"] in "abc" else None
    data = write_questions(tmp_path / "hostile", 1, question=HOSTILE)
    watched = cusp("run", scenario, "--data", data, "--out", tmp_path / "run", "--watch")[2]
    for shown in (watched, cusp("show", tmp_path / "run", "q0")[1]):
        assert ("\x1b" in shown, "[bold]y[/bold]" in shown) == (False, True)
    rows = list(csv.DictReader(cusp("export", tmp_path / "run", "--csv", "-")[1].splitlines()))
    assert [(row["question"][:3], row["statement"][:3]) for row in rows] == [("'=1", "'=1")] * 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ask", "Why?", "--image", "absent.png"], "absent.png"),
        (["run", "dmeo"], "did you mean 'demo'"),
        (["run", "paper"], "--data"),
        (["run", "paper", "--data", "absent"], "absent"),
        (["run", "paper", "--set", "rounds"], "KEY=VALUE"),
        *(([command, "absent"], "absent") for command in ("show", "eval", "view", "score")),
    ],
)
def test_bad_input_gives_one_line_and_status_2(cusp, arguments, words):
    status, printed, errors = cusp(*arguments)
    assert (status, printed, errors.count("\n")) == (2, "", 1)
    assert words in errors


@pytest.mark.parametrize(
    "code",
    [
        "from cusp_agents.cli import main; main(['--help'])",
        "from cusp_agents import pool; pool({'a': 'x'})",
    ],
)
def test_help_and_pool_load_neither_torch_nor_langgraph(code):
    check = "import sys; print({'torch', 'langgraph', 'langchain_core'} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", f"{code}; {check}"], text=True)
    assert printed.endswith("set()\n")


def test_a_plain_run_does_not_load_scipy(scenario, questions, tmp_path):
    command = ["run", str(scenario), "--data", str(questions), "--limit", "1"]
    code = f"import sys; from cusp_agents.cli import main; print(main({command}), *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    status, *modules = printed.splitlines()[-1].split()
    assert (status, "langgraph" in modules, "scipy" in modules) == ("0", True, False)


def test_the_export_list_is_short_and_whole():
    assert len(cusp_agents.__all__) <= 55
    assert all(callable(getattr(cusp_agents, name)) for name in cusp_agents.__all__)


def test_a_narrow_locale_does_not_end_the_output(tmp_path):
    (tmp_path / "s.jsonl").write_text('{"id": 1, "samples": {"a": "caf\\u00e9"}}')
    command = [sys.executable, "-m", "cusp_agents", "score", tmp_path / "s.jsonl"]
    assert b"caf\\xe9" in subprocess.check_output(command, env={"PYTHONIOENCODING": "ascii"})
