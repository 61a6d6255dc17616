import json

from tests.loopback import Fault
from tests.teams import COLOURS, write_questions


def test_selective_is_run_fitted_and_asked_on_servers_alone(cusp, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.model("openai")["url"])
    server.always = lambda body: Fault(logprobs=None) if body["model"] == "b" else None
    team = ["--model", "openai:a", "--model", "openai:b", "--set", "samples=2"]
    data, run = write_questions(tmp_path / "data", 20), tmp_path / "run"
    status, _, errors = cusp("run", "selective", *team, "--data", data, "--out", run)
    assert (status, "note:" in errors, "degraded" in errors) == (0, False, False)
    assert [cusp(*command, run)[0] for command in (["fit"], ["calibrate", "--sets"])] == [0, 0]

    ask = ["ask", "Which?", "--scenario", "selective", *team, "--json"]
    ask += [part for colour in COLOURS for part in ("--choice", colour)]
    found = json.loads(cusp(*ask, "--sets", run / "sets.json")[1])
    exact, sampled = found["rounds"][0]["opinions"]
    assert (bool(exact["distribution"]), len(sampled["samples"])) == (True, 2)
    assert found["options"][0] == found["answer"]["value"]
    fitted = json.loads(cusp(*ask, "--fit", run / "fit.json")[1])
    assert fitted["answer"]["asked"] == [
        *json.loads((run / "fit.json").read_text())["stages"][0]["weights"]
    ]
    status, _, errors = cusp(*ask, "--fit", run / "fit.json", "--sets", run / "sets.json")
    assert (status, "other settings" in errors) == (2, True)
    assert (
        "orchestrator answers"
        in cusp("ask", "Which?", "--scenario", "demo", "--fit", run / "fit.json")[2]
    )
