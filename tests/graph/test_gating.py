import json
import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from cusp_agents import Team, ask, build_graph, calibrate, open_run, run
from cusp_agents.errors import ScenarioError
from cusp_agents.evaluation import label
from cusp_agents.testing import ScriptedBackend
from tests.servers.programs import REPOSITORY
from tests.teams import COLOURS, scripted_team, write_questions

RESUME = """
import json, sys
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from cusp_agents import build_graph
from tests.teams import requests_of, scripted_team

team = scripted_team(gate={"file": sys.argv[1], "otherwise": "ask"})
with SqliteSaver.from_conn_string(sys.argv[2]) as saver:
    graph, thread = build_graph(team, checkpointer=saver), {"configurable": {"thread_id": "1"}}
    problem = graph.invoke(Command(resume="mauve"), thread)["__interrupt__"][0].value["problem"]
    state = graph.invoke(Command(resume="blue"), thread)
print(json.dumps([problem, state["answer"]["choice"], len(requests_of(team))]))
"""


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    return run(scripted_team(), data=write_questions(folder, 40), out=folder / "run")


@pytest.fixture
def gate_file(calibrated, tmp_path):
    def make(threshold=None, **options):
        gate = calibrate(calibrated, 0.8, **options).gate
        changes = {} if threshold is None else {"threshold": threshold}
        gate.model_copy(update=changes).save(tmp_path / "gate.json")
        return str(tmp_path / "gate.json")

    return make


def gated(picture, gate, models=None):
    return ask("Which?", picture, choices=COLOURS, scenario=scripted_team(models, gate=gate))


def test_the_gate_answers_abstains_or_escalates(gate_file, picture):
    trace = gated(picture, {"file": gate_file(1)})
    assert (trace.decision.action, trace.answer.status) == ("answer", "ok")
    assert 0 < trace.decision.error_probability < 1
    withheld = gated(picture, {"file": gate_file(-1)})
    assert (withheld.decision.action, withheld.answer) == ("abstain", None)
    assert withheld.decision.proposed == trace.answer
    stronger = ScriptedBackend("Answer: C")
    gate = {"file": gate_file(-1), "otherwise": "escalate", "escalation": {"model": "big"}}
    assert gated(picture, gate, {"gate.escalation": stronger}).answer.value == "blue"
    assert stronger.requests[0].images


def test_a_person_answers_from_another_process_with_no_model_call(gate_file, picture, tmp_path):
    file, database = gate_file(-1), str(tmp_path / "threads.db")
    with SqliteSaver.from_conn_string(database) as saver:
        graph = build_graph(
            scripted_team(gate={"file": file, "otherwise": "ask"}), checkpointer=saver
        )
        given = {"question": "Which?", "choices": COLOURS, "images": [str(picture)]}
        (paused,) = graph.invoke(given, {"configurable": {"thread_id": "1"}})["__interrupt__"]
    assert len(paused.value["why"]) == 3
    printed = subprocess.check_output(
        [sys.executable, "-c", RESUME, file, database], cwd=REPOSITORY
    )
    problem, choice, calls = json.loads(printed)
    assert ("cannot be read" in problem, choice, calls) == (True, 2, 0)


def test_a_waiting_thread_takes_the_answer_that_is_stored_in_its_run(gate_file, picture, tmp_path):
    team, live = scripted_team(gate={"file": gate_file(-1), "otherwise": "ask"}), tmp_path / "live"
    graph = build_graph(team, checkpointer=InMemorySaver(), record=live)
    thread = {"configurable": {"thread_id": "1"}}
    graph.invoke(
        {"id": "q", "question": "Which?", "choices": COLOURS, "images": [str(picture)]}, thread
    )
    assert "__interrupt__" in graph.invoke(None, thread)
    label(live, [{"id": "q", "answer": "blue"}], source="interrupt")
    state = graph.invoke(None, thread)
    assert (state["answer"]["choice"], "__interrupt__" in state) == (2, False)
    assert open_run(live).trace("q").answer.value == "blue"


def test_an_adaptive_gate_stops_where_its_calibration_says(gate_file, calibrated, tmp_path):
    def means(trace):
        return [sum(r.scores.uncertainty for r in trace.rounds[:n]) / n for n in (1, 2, 3)]

    threshold = sorted(min(means(trace)) for trace in calibrated)[30] + 1e-9
    file = gate_file(threshold, from_round=0)
    data = calibrated.path.with_name("questions.jsonl")
    stops = []
    for trace in run(scripted_team(gate={"file": file}), data=data, out=tmp_path / "run"):
        whole = calibrated.trace(trace.question.id)
        stops.append(next((n for n, u in enumerate(means(whole), 1) if u <= threshold), None))
        assert len(trace.rounds) == (stops[-1] or 3)
        assert trace.answer == (whole.rounds[stops[-1] - 1].probe if stops[-1] else None)
    assert {1, 2, None} <= set(stops)


def test_a_gate_is_tied_to_its_scenario(gate_file):
    with pytest.raises(ScenarioError, match="samples was 4 and is now 9"):
        scripted_team(samples=9, gate={"file": gate_file()})


def test_the_demos_gate_fits_its_scenario():
    gate = {"gate.file": str(REPOSITORY / "scenarios" / "demo" / "gate.json")}
    assert Team("selective", overrides=gate).gate.signal == "doubt"
