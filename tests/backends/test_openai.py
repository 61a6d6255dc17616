import pytest

from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.errors import BackendUnavailable
from cusp_agents.scenario import ModelSpec
from tests.loopback import Fault

DRAWS = (Sampling(0, 0.1, 5), *(Sampling(number, 0.9, number) for number in range(1, 5)))


def openai(loopback, **options):
    return connect(ModelSpec(model="m", **loopback.model("openai", options=options)))


@pytest.mark.parametrize(
    ("owner", "options", "extra"),
    [
        ("someone", {}, {"max_tokens": 9}),
        ("someone", {"server": "openai"}, {"max_completion_tokens": 9}),
        (
            "vllm",
            {},
            {"max_tokens": 9, "top_k": -1, "top_p": 1, "min_p": 0, "repetition_penalty": 1},
        ),
        (
            "llamacpp",
            {},
            {"max_tokens": 9, "top_k": 0, "top_p": 1, "min_p": 0, "repeat_penalty": 1},
        ),
        (
            "someone",
            {"server": "openrouter", "providers": ["x"]},
            {
                "max_tokens": 9,
                "transforms": [],
                "provider": {"require_parameters": True, "order": ["x"], "allow_fallbacks": False},
            },
        ),
    ],
)
async def test_each_server_gets_its_own_settings_and_no_n(
    server, monkeypatch, owner, options, extra
):
    monkeypatch.setenv("OPENROUTER_API_KEY", "meant-for-another-host")
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-host")
    server.owner = owner
    (draw,) = await openai(server, **options).draw(Request("Hi", draws=DRAWS[:1], max_tokens=9))
    sent = {"temperature": 0.1, "seed": 5, **extra}
    assert server.bodies == [
        {"model": "m", "messages": [{"role": "user", "content": "Hi"}], **sent}
    ]
    assert (draw.sent, server.keys) == (sent, {"Bearer none"})


async def test_n_keeps_temperatures_apart_and_is_topped_up(server):
    server.faults.extend([None, Fault(choices=1)])
    draws = await openai(server, n=8).draw(Request("Hi", draws=DRAWS))
    asked = [(body["temperature"], body.get("n")) for body in server.bodies]
    assert asked == [(0.1, None), (0.9, 4), (0.9, 3)]
    assert [draw.status for draw in draws] == ["ok"] * 5
    assert sum(draw.input_tokens for draw in draws) == 3 * 7


async def test_a_refused_temperature_stops_the_work_until_it_is_omitted(server):
    refusal = Fault(400, {"error": {"message": "Unsupported parameter: 'temperature'"}})
    server.always = lambda body: refusal if "temperature" in body else None
    with pytest.raises(BackendUnavailable, match=r'omit = \["temperature"\]'):
        await openai(server).draw(Request("Hi"))
    backend = openai(server, omit=["temperature"])
    (draw,) = await backend.draw(Request("Hi"))
    assert (draw.status, "temperature" in draw.sent) == ("ok", False)
    assert "without a temperature" in (await backend.describe()).warnings[0]


async def test_a_filtered_reply_and_a_final_error_in_a_200_are_failed_draws(server):
    inner = Fault(body={"error": {"code": 400, "message": "too long"}})
    server.faults.extend([Fault(content="Part", finish="content_filter"), inner])
    backend = openai(server)
    assert [(await backend.draw(Request("Hi")))[0].status for _ in range(2)] == ["failed"] * 2
    assert len(server.bodies) == 2


async def test_a_schema_is_sent_and_missing_logprobs_are_a_failed_draw(server):
    await openai(server).draw(Request("Hi", schema={"type": "object"}))
    assert server.bodies[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}
    server.faults.append(Fault(body={"choices": [{"message": {"content": "A"}}]}))
    (draw,) = await openai(server).draw(Request("Hi", labels=("A", "B")))
    assert (draw.status, draw.probabilities) == ("failed", None)


async def test_ollamas_own_v1_gets_a_warning(server):
    server.owner = "library"
    assert 'backend = "ollama"' in (await openai(server).describe()).warnings[0]
