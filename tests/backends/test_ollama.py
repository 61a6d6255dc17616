import asyncio
import base64
from itertools import groupby

import pytest

from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.backends.images import prepare_image
from cusp_agents.backends.ollama import server_url
from cusp_agents.errors import NoVision, ScenarioError
from cusp_agents.scenario import ModelSpec, load_scenario
from tests.loopback import Fault


def ollama(server, model="m", **options):
    return connect(ModelSpec(model=model, url=server.url, options=options))


async def test_the_wire_holds_every_setting_that_shapes_a_sample(server, picture, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "meant-for-another-host")
    image, schema = prepare_image(picture), {"type": "object"}
    draws = Sampling(1, 0.9, 11), Sampling(2, 0.9, 12)
    request = Request("See [img-0]", images=(image,), draws=draws, max_tokens=20, schema=schema)
    first, _ = await ollama(server).draw(request)
    body = min(server.bodies, key=lambda body: body["options"]["seed"])
    assert body["options"] == {
        **{"temperature": 0.9, "seed": 11, "num_predict": 20, "num_ctx": 8192},
        **{"top_k": 0, "top_p": 1, "min_p": 0, "repeat_penalty": 1},
        **{"presence_penalty": 0, "frequency_penalty": 0},
    }
    assert [body[key] for key in ("truncate", "shift", "think", "stream")] == [False] * 4
    assert (body["format"], len(server.bodies), server.keys) == (schema, 2, {None})
    (turn,) = body["messages"]
    assert "[img" not in turn["content"]
    assert base64.b64decode(turn["images"][0]) == image.data
    assert first.sent == body["options"] | {"think": False}


@pytest.mark.parametrize(
    "fault",
    [Fault(content="a a a", finish=None), Fault(500, {"error": "token repeat limit reached"})],
)
async def test_a_repeating_reply_is_degenerate_and_no_outage(server, fault):
    server.faults.append(fault)
    (draw,) = await ollama(server).draw(Request("Hello"))
    assert (draw.status, len(server.bodies)) == ("degenerate", 1)


async def test_a_text_only_model_is_never_sent_an_image(server, picture):
    with pytest.raises(NoVision):
        await ollama(server, "orchestrator").draw(Request("Hi", images=(prepare_image(picture),)))
    assert not server.bodies


async def test_the_digest_and_version_are_recorded_and_an_old_server_gets_a_warning(server):
    info = await ollama(server).describe()
    assert (info.revision, info.server_version, info.warnings) == ("d1", "0.33.0", [])
    server.version = "0.24.0"
    assert "0.31.2" in (await ollama(server).describe()).warnings[0]


async def test_requests_are_grouped_by_model(server):
    backends = [ollama(server, name, loaded_models=1) for name in "abc"]
    await asyncio.gather(*(each.draw(Request("Hi")) for _ in range(5) for each in backends))
    assert len(list(groupby(body["model"] for body in server.bodies))) == 3


async def test_a_reply_can_be_begun_for_the_model(server):
    server.faults.append(Fault(content=" B"))
    request = Request("Which?", reply_start="Answer:", one_sentence=True)
    (draw,) = await ollama(server, prefill=True).draw(request)
    assert (draw.text, server.bodies[0]["options"]["stop"]) == ("Answer: B", ["\n"])
    assert server.bodies[0]["messages"][-1] == {"role": "assistant", "content": "Answer:"}


@pytest.mark.parametrize(("model", "trials"), [("m", 1), ("gemma4:12b", 0)])
async def test_no_reply_is_begun_for_a_model_that_would_not_continue_it(server, model, trials):
    server.models, server.continues = [model], False
    backend = ollama(server, model, prefill=True)
    assert "prefill is off" in (await backend.describe()).warnings[0]
    await backend.draw(Request("Which?", reply_start="Answer:"))
    assert (server.trials, server.bodies[0]["messages"][-1]["role"]) == (trials, "user")


async def test_typical_p_is_an_option_and_reasoning_gets_room(server):
    server.models = ["m", "gpt-oss:20b"]
    (draw,) = await ollama(server, typical_p=0.9, think=True).draw(Request("Hi", max_tokens=4))
    assert (draw.sent["typical_p"], draw.sent["num_predict"]) == (0.9, 4100)
    (draw,) = await ollama(server, "gpt-oss:20b").draw(Request("Hi"))
    assert draw.sent["think"] == server.bodies[1]["think"] == "low"


def test_a_misspelt_option_and_a_second_context_size_are_refused(server):
    with pytest.raises(ScenarioError, match="did you mean 'num_ctx'"):
        ollama(server, num_cxt=1)
    with pytest.raises(ScenarioError, match="reload"):
        load_scenario("paper", {"judge.options.num_ctx": 2048})


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        ("http://box", "http://box"),
        (":1234", "http://127.0.0.1:1234"),
        ("[::]:80/llm/", "http://[::1]/llm"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
    ],
)
def test_the_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert server_url(None) == url
