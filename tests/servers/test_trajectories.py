"""Real ScienceQA trajectories through real servers. `pytest -m servers -s` shows the traces."""

import pytest

from cusp_agents import doctor, load_scenario, run
from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.cli.output import console
from cusp_agents.errors import BackendUnavailable
from cusp_agents.scenario import ModelSpec
from cusp_agents.viewer.terminal import render_trace

pytestmark = [pytest.mark.servers, pytest.mark.timeout(3600)]


def on_ollama(server, name, **role):
    options = {"num_ctx": 2048, "prefill": name.startswith("smollm")}
    return {"model": server.model(name), "url": server.url, "options": options, **role}


def team(server, **subagents):
    short = {"form": "text", "max_tokens": 24}
    return load_scenario(
        "demo",
        {
            "samples": 4,
            "data": {"sample": 2, "seed": 2},  # two short questions
            "captioner": on_ollama(server, "smolvlm-500m", max_tokens=48),
            "orchestrator": on_ollama(server, "smollm2-1.7b", max_tokens=96),
            "subagents": {name: table | short for name, table in subagents.items()},
        },
    )


def check(stored, count):
    assert len(stored) == count
    for trace in stored:
        console().print(render_trace(trace))
        assert (trace.error, trace.answer.status, len(trace.rounds)) == (None, "ok", 3)
        assert all(round_.scores and round_.probe for round_ in trace.rounds)
        opinions = [opinion for round_ in trace.rounds for opinion in round_.opinions]
        assert {opinion.agent for opinion in opinions if opinion.counted} == set(
            stored.manifest.agents
        )
        assert not any(sample.status == "failed" for o in opinions for sample in o.samples)


def test_two_trajectories_through_ollama(ollama, shared_data, tmp_path):
    small, large = (on_ollama(ollama, name) for name in ("smolvlm-256m", "smolvlm-500m"))
    scenario = team(ollama, small=small, large=large)
    stored = run(scenario, data=shared_data / "scienceqa", limit=2, out=tmp_path)
    check(stored, 2)
    served = [model for model in stored.manifest.models if model.backend == "ollama"]
    assert [bool(model.revision and model.server_version) for model in served] == [True] * 3


def test_one_trajectory_mixing_ollama_llama_server_and_embedded(
    ollama, llama_url, shared_data, tmp_path
):
    scenario = team(
        ollama,
        ollama=on_ollama(ollama, "smolvlm-500m"),
        llama={"backend": "openai", "model": "smolvlm-256m", "url": llama_url, "concurrency": 1},
        embedded={"backend": "embedded", "model": "HuggingFaceTB/SmolVLM-256M-Instruct"},
    )
    stored = run(scenario, data=shared_data / "scienceqa", limit=1, out=tmp_path)
    check(stored, 1)
    assert {model.backend for model in stored.manifest.models} == {"ollama", "openai", "embedded"}


def test_doctor_reads_a_real_server(ollama):
    blind, absent = on_ollama(ollama, "smollm2-1.7b"), {"model": "absent", "url": ollama.url}
    found = {each.part: each.status for each in doctor(team(ollama, blind=blind, absent=absent))}
    assert (found["subagents.blind"], found["subagents.absent"]) == ("no vision", "no model")


async def test_ollama_refuses_an_overflow_and_gives_label_probabilities(ollama):
    backend = connect(ModelSpec(**on_ollama(ollama, "smollm2-1.7b")))
    (draw,) = await backend.draw(Request("word " * 3000, max_tokens=4))
    assert draw.status == "failed"
    prompt = "Which is an animal?\nA. stone\nB. dog\nAnswer with the letter."
    (draw,) = await backend.draw(Request(prompt, labels=("A", "B"), reply_start="Answer:"))
    assert draw.probabilities["B"] > 0.5


async def test_llama_server_honours_n_up_to_its_slots(llama_url):
    request = Request(
        "Name a fruit.", draws=tuple(Sampling(n, 1, n) for n in range(6)), max_tokens=4
    )
    table = {"backend": "openai", "model": "smolvlm-256m", "url": llama_url}
    draws = await connect(ModelSpec(**table, options={"n": 3})).draw(request)
    assert [draw.sent.get("n") for draw in draws] == [None, 3, 3, 3, 2, 2]  # one goes ahead
    assert {draw.sent["top_k"] for draw in draws} == {0}
    draws = await connect(ModelSpec(**table)).draw(request)
    assert [draw.sent.get("n") for draw in draws] == [None, 4, 4, 4, 4, None]
    assert sum(draw.cached_tokens for draw in draws[1:]) > 0
    with pytest.raises(BackendUnavailable, match=r"lower options\.n"):
        await connect(ModelSpec(**table, options={"n": 6})).draw(request)
