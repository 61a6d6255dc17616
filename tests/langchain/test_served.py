"""A real `langgraph dev`, on a port of its own, whose models are the loopback server's."""

import json
import os
import sys
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from cusp_agents import Team, calibrate, open_run
from cusp_agents.errors import CuspError
from cusp_agents.viewer.source import ShownRun
from tests.langchain.models import asking, gate_for
from tests.loopback import Fault
from tests.servers.programs import REPOSITORY, free_port, serving
from tests.teams import write_scenario

GRAPH = "from cusp_agents import build_graph\ngraph = build_graph('team.toml', record='live')\n"


@pytest.fixture
def client(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.always = lambda body: Fault(content="A" if body["model"] == "a" else "B")
    members = {n: {"backend": "openai", "model": n, "url": f"{server.url}/v1"} for n in "ab"}
    table = {"kind": "static", "samples": 2, "subagents": members}
    gate = gate_for(Team(write_scenario(Path("team.toml"), table)), tmp_path / "gate.json", 0.1)
    write_scenario(Path("team.toml"), table | {"gate": gate})
    Path("served.py").write_text(GRAPH)
    listed = {"dependencies": ["."], "graphs": {"team": "./served.py:graph"}}
    Path("langgraph.json").write_text(json.dumps(listed))
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    environment = os.environ | {
        "PYTHONPATH": str(REPOSITORY),
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "true",
        "LANGSMITH_TRACING": "false",
    }
    with (
        serving([*command, "--host", "127.0.0.1", "--port", str(port)], f"{url}/ok", environment),
        get_sync_client(url=url, api_key=None) as client,
    ):
        yield client


def test_a_picture_goes_in_a_person_answers_and_the_viewer_has_the_trace(client, server, picture):
    schemas = client.assistants.get_schemas(client.assistants.search()[0]["assistant_id"])
    assert "messages" in schemas["input_schema"]["properties"]
    assert "seed" in schemas["context_schema"]["properties"]
    thread = client.threads.create()["thread_id"]
    message = {"role": "user", "content": asking().content}
    state = client.runs.wait(thread, "team", input={"messages": [message]}, context={"seed": 3})
    assert state["__interrupt__"][0]["value"]["choices"] == ["red", "green"]
    assert all("image_url" in json.dumps(body) for body in server.bodies)
    shown, calls = ShownRun("live"), len(server.bodies)
    (waiting,) = shown.listing().rows

    reply = client.runs.wait(thread, "team", command={"resume": "B"})["messages"][-1]
    scores = reply["response_metadata"]["cusp"]
    assert (reply["content"], scores["answered_by"], scores["doubt"]) == ("green", "person", 0.5)
    assert (scores["id"], len(server.bodies)) == (waiting.id, calls)
    shown.listing()
    trace = shown.question(waiting.id).trace
    assert (trace.answer.value, trace.question.answer, trace.question.selected) == (
        "green",
        1,
        True,
    )
    assert trace.question.metadata == {"seed": 3}
    assert shown.events(waiting.id).events
    assert shown.run.image(trace.question.images[0]).open().getpixel((0, 0)) == (255, 0, 0)
    with pytest.raises(CuspError, match="random sample"):
        calibrate(open_run("live"), 0.5)

    local = {"question": "Which?", "images": [str(picture)]}
    unserved = {"configurable": {"graph_id": None}}
    failed = client.runs.wait(None, "team", input=local, config=unserved, raise_error=False)
    assert "is not in images.folder" in failed["__error__"]["message"]
    assert len(server.bodies) == calls
