import os
import signal

import pytest

from cusp_agents import Plan, RoundPlan, Team, build_graph, run
from cusp_agents.errors import InputError, ModelMissing
from cusp_agents.runner import Observer
from cusp_agents.runner.cluster import RaySolver, _import_ray, worker_scenario
from cusp_agents.scenario import Scenario
from tests.teams import scenario_table, scripted_team, stored_draws, timeless, write_questions

# A subagent that leaves its process id in a file, so that the test can kill a worker.
SPY = """
import os, pathlib
def look(image, instruction):
    pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    return "It is red"
"""


@pytest.fixture(scope="module")
def cluster():
    ray = _import_ray()
    started = ray.init(
        "local", num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20
    )
    yield started.address_info["address"]
    ray.shutdown()


def test_a_killed_worker_loses_and_repeats_nothing(cluster, tmp_path, server):
    (tmp_path / "spy.py").write_text(SPY)
    table = scenario_table(server.model("ollama"), in_flight=2, rounds=2, samples=2)
    table["subagents"]["spy"] = {"function": f"{tmp_path}/spy.py:look", "deterministic": True}
    scenario, data = Scenario.model_validate(table), write_questions(tmp_path / "data", 24)
    finished, victims = [], []

    class Killer(Observer):
        def finished(self, trace):
            finished.append(trace.question.id)
            if len(finished) == 8:
                victims.extend(int(file.stem) for file in tmp_path.glob("*.pid"))
                os.kill(victims[0], signal.SIGKILL)

    spread = run(
        scenario, data=data, out=tmp_path / "ray", ray=cluster, workers=2, observer=Killer()
    )
    alone = run(scenario, data=data, out=tmp_path / "alone")
    assert (len(victims), os.getpid() in victims) == (2, False)
    assert sorted(summary.id for summary in spread.scan()) == sorted(f"q{n}" for n in range(24))
    assert timeless(spread) == timeless(alone)
    assert sorted(stored_draws(spread, finished)) == sorted(stored_draws(alone, finished))


def test_a_workers_error_reaches_the_driver(cluster, tmp_path, server, questions):
    server.models.remove("b")
    scenario = Scenario.model_validate(scenario_table(server.model("openai")))
    with pytest.raises(ModelMissing, match=r"on a Ray worker: .* no model 'b'"):
        run(scenario, data=questions, out=tmp_path / "run", ray=cluster)


def test_a_team_of_python_objects_is_refused(tmp_path, questions):
    with pytest.raises(InputError, match="name every part"):
        run(scripted_team(), data=questions, out=tmp_path / "run", ray="local")


def test_a_servers_concurrency_is_divided_among_those_who_share_it():
    team = Team(
        Scenario.model_validate(scenario_table({"concurrency": 8})),
        overrides={"captioner.url": "http://gpu-box:11434"},
    )
    scenario = worker_scenario(team, workers=4, neighbours=2)
    assert (scenario.captioner.concurrency, scenario.orchestrator.concurrency) == (2, 4)


def test_a_builder_given_in_python_runs_on_a_worker(cluster, tmp_path, server, questions):
    def twice(team):
        return build_graph(team, Plan(rounds=[RoundPlan(asks="question")] * 2, answer_by="pool"))

    scenario = Scenario.model_validate(scenario_table(server.model("openai"), kind="static"))
    stored = run(scenario, data=questions, out=tmp_path / "run", limit=1, ray=cluster, graph=twice)
    assert len(stored.trace("q0").rounds) == 2


def test_workers_share_the_drivers_cache(cluster, tmp_path, server, questions):
    table = scenario_table(server.model("ollama"), kind="static", cache=str(tmp_path / "cache"))
    scenario = Scenario.model_validate(table)
    run(scenario, data=questions, limit=2, out=tmp_path / "few")
    spread = run(scenario, data=questions, out=tmp_path / "ray", ray=cluster, workers=1)
    alone = run(scenario, data=questions, out=tmp_path / "alone")
    assert (len(server.bodies), timeless(spread)) == (6 * 15 + 3, timeless(alone))


@pytest.mark.parametrize(("host", "share"), [("gpu-box", 2), ("0.0.0.0:1234", 4)])
def test_ollama_host_decides_who_shares_a_server(monkeypatch, host, share):
    monkeypatch.setenv("OLLAMA_HOST", host)
    team = Team(Scenario.model_validate(scenario_table({"concurrency": 8})))
    assert worker_scenario(team, workers=4, neighbours=2).captioner.concurrency == share


def test_a_ray_client_address_is_refused(server):
    team = Team(Scenario.model_validate(scenario_table({})))
    with pytest.raises(InputError, match="--ray auto"):
        RaySolver(team, server.url.replace("http", "ray"))
