"""A run finishes on each service with no setting but the model's name, address and key."""

import pytest

from cusp_agents.backends import Request, connect
from cusp_agents.scenario import ModelSpec
from cusp_agents.store import Run
from tests.standins import STAND_INS
from tests.teams import write_questions, write_scenario


@pytest.mark.parametrize("kind", ["static", "trajectory"])
@pytest.mark.parametrize("service", STAND_INS)
def test_a_run_finishes(cusp, server, tmp_path, service, kind):
    model = STAND_INS[service].serve(server)
    table = {"kind": kind, "samples": 3, "rounds": 1, "subagents": {"a": model, "b": model}}
    if kind == "trajectory":
        table |= {"captioner": model, "orchestrator": model, "judge": {"kind": "llm", **model}}
    scenario, out = write_scenario(tmp_path / "team.toml", table), tmp_path / "run"
    data = write_questions(tmp_path / "data", 2)
    status, _, notes = cusp("run", scenario, "--data", data, "--out", out)
    assert status == 0, notes
    run = Run(out)
    assert [trace.answer.status for trace in run] == ["ok"] * 2
    calls = [event for item in ("q0", "q1") for event in run.events(item) if event.type == "call"]
    draws = [draw for call in calls for draw in call.draws.values()]
    assert {draw.status for draw in draws} == {"ok"}
    wire = [body | body.get("options", {}) for body in server.bodies]
    assert all(any(all(b.get(k) == v for k, v in d.sent.items()) for b in wire) for d in draws)


@pytest.mark.parametrize("service", ["GPT-5", "GPT-5 by another name", "Claude", "Gemini"])
async def test_a_model_without_probabilities_says_so(server, service):
    backend = connect(ModelSpec(**STAND_INS[service].serve(server)))
    (draw,) = await backend.draw(Request("A or B?", labels=("A", "B")))
    assert (draw.status, "gives no probabilities" in draw.error) == ("failed", True)


async def test_a_known_family_is_sent_the_right_request_at_once(server):
    (draw,) = await connect(ModelSpec(**STAND_INS["GPT-5"].serve(server))).draw(Request("Hi"))
    assert draw.sent == {"seed": 0, "reasoning_effort": "minimal", "max_completion_tokens": 2176}
    assert len(server.bodies) == 1
