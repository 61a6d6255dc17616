import pytest

from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.backends.dialects import SERVICES
from cusp_agents.errors import AccessDenied, BackendUnavailable, ModelMissing
from cusp_agents.scenario import ModelSpec
from cusp_agents.store.journal import Journal, JournalledBackend
from tests.loopback import Fault

DRAWS = (Sampling(0, 0.1, 5), *(Sampling(number, 0.9, number) for number in range(1, 5)))
NO_REASONING = {"reasoning_effort": "none"}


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
            {"max_tokens": 9, "top_k": -1, "top_p": 1, "min_p": 0, "repetition_penalty": 1}
            | NO_REASONING,
        ),
        (
            "sglang",
            {},
            {"max_tokens": 9, "top_k": -1, "top_p": 1, "min_p": 0, "repetition_penalty": 1},
        ),
        (
            "llamacpp",
            {},
            {"max_tokens": 9, "top_k": 0, "top_p": 1, "min_p": 0, "repeat_penalty": 1}
            | NO_REASONING,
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


@pytest.mark.parametrize("kind", ["openai", "chat-openai"])
async def test_a_refused_temperature_is_left_out_and_a_refused_value_stops_the_work(server, kind):
    def refusing(message):
        refusal = Fault(400, {"error": {"message": message}})
        server.always = lambda body: refusal if "temperature" in body else None
        return connect(ModelSpec(model="m", **server.model(kind)))

    backend = refusing("`temperature` is deprecated for this model.")
    draws = await backend.draw(Request("Hi")) + await backend.draw(Request("Hi"))
    assert [(draw.status, "temperature" in draw.sent) for draw in draws] == [("ok", False)] * 2
    assert len(server.bodies) == 4  # the second asked whether reasoning was the cause
    assert "without a temperature" in (await backend.describe()).warnings[-1]
    with pytest.raises(BackendUnavailable, match=r'omit = \["temperature"\]'):
        await refusing("temperature must be above 0.5").draw(Request("Hi"))
    table = server.model(kind)
    table["options"] = {**table.get("options", {}), "omit": ["temperature"]}
    assert (await connect(ModelSpec(model="m", **table)).draw(Request("Hi")))[0].status == "ok"


@pytest.mark.parametrize("kind", ["openai", "chat-openai"])
async def test_an_aborted_reply_fails_and_chunks_are_joined(server, kind):
    chunks = [{"type": "thinking", "thinking": "No."}] + [{"type": "text", "text": t} for t in "42"]
    server.faults.extend([Fault(content="4", finish="abort"), Fault(content=chunks)])
    backend = connect(ModelSpec(model="m", **server.model(kind)))
    draws = await backend.draw(Request("Hi")) + await backend.draw(Request("Hi"))
    assert [(draw.status, draw.text) for draw in draws] == [("failed", ""), ("ok", "42")]


@pytest.mark.parametrize(
    "listing",
    [
        Fault(body=[{"id": "m"}]),
        Fault(body=b"<html>"),
        Fault(body={"data": ["m"], "models": 3}),
        Fault(body={"data": [{"id": "another-name"}]}),
        Fault(401, {"error": "invalid bearer token"}),
        Fault(501, {}),
    ],
)
async def test_a_listing_never_refuses_a_working_server(server, listing):
    server.listing = listing
    assert (await openai(server).describe()).model == "m"
    assert (await openai(server).draw(Request("Hi")))[0].status == "ok"
    with pytest.raises(ModelMissing):
        await connect(ModelSpec(model="absent", **server.model("openai"))).describe()


async def test_choices_that_were_paid_for_are_stored_when_the_next_request_is_refused(server):
    server.faults.extend([Fault(choices=2), Fault(402, {"error": "no credit"})])
    backend, events = JournalledBackend(openai(server, n=8), "m"), []
    with Journal("q", sink=events.append).opened():
        with pytest.raises(BackendUnavailable):
            await backend.draw(Request("Hi", draws=DRAWS[1:]))
        await backend.draw(Request("Hi", draws=DRAWS[1:]))
    assert [list(event.draws) for event in events] == [[1, 2], [3, 4]]


@pytest.mark.parametrize("service", SERVICES.values(), ids=SERVICES)
async def test_a_service_needs_its_usual_key_and_no_url(monkeypatch, server, service):
    monkeypatch.delenv(service.key_variable, raising=False)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    with pytest.raises(AccessDenied, match=f"export {service.key_variable}="):
        await connect(ModelSpec(backend=service.server, model="m")).describe()


async def test_a_filtered_reply_and_a_final_error_in_a_200_are_failed_draws(server):
    inner = Fault(body={"error": {"code": 400, "message": "too long"}})
    server.faults.extend([Fault(content="Part", finish="content_filter"), inner])
    backend = openai(server)
    assert [(await backend.draw(Request("Hi")))[0].status for _ in range(2)] == ["failed"] * 2
    assert len(server.bodies) == 3  # the last shows that the refusal was of one request alone


async def test_a_schema_is_sent_and_missing_logprobs_are_a_failed_draw(server):
    await openai(server).draw(Request("Hi", schema={"type": "object"}))
    assert server.bodies[0]["response_format"]["json_schema"]["schema"] == {"type": "object"}
    server.faults.append(Fault(body={"choices": [{"message": {"content": "A"}}]}))
    (draw,) = await openai(server).draw(Request("Hi", labels=("A", "B")))
    assert (draw.status, draw.probabilities) == ("failed", None)
    assert "gives no probabilities" in draw.error


async def test_ollamas_own_v1_gets_a_warning(server):
    server.owner = "library"
    assert 'backend = "ollama"' in (await openai(server).describe()).warnings[0]
