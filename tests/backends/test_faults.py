"""Faults at the wire. None may become a usable draw."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from cusp_agents.backends import Request, Sampling, connect, retry
from cusp_agents.backends.wire import asked_wait, status_error
from cusp_agents.errors import AccessDenied, BackendUnavailable, ServerDown
from cusp_agents.scenario import ModelSpec
from tests.loopback import KEY, KINDS, Fault, Loopback

NATIVE = ["ollama", "openai"]
HELLO = Request("Hello")


def backend_on(server, kind, **settings):
    return connect(ModelSpec(model="m", **server.model(kind, **settings)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "fault",
    [
        Fault(429, {"error": "slow down"}),
        Fault(500, {"error": "oops"}),
        Fault(503, b"<html>busy</html>"),
        Fault(cut=True),
        Fault(stall=3, content="too late"),
        Fault(body={"error": "upstream failed"}),
        Fault(body=b"  \n"),
    ],
    ids=["429", "500", "503", "cut", "stall", "error in a 200", "blank 200"],
)
async def test_a_passing_fault_is_retried_once(server, kind, fault):
    backend = backend_on(server, kind, timeout=2 if fault.stall else 60)
    await backend.draw(HELLO)  # so that importing the client is not on the timer
    server.bodies.clear()
    if "openai" in kind and fault.status == 200 and isinstance(fault.body, dict):
        fault = Fault(body={"error": {"code": 502, "message": "upstream failed"}})
    server.faults.extend([fault, Fault(content="Fine.")])
    (draw,) = await backend.draw(HELLO)
    assert (draw.status, draw.text, len(server.bodies)) == ("ok", "Fine.", 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (Fault(content=""), "empty"),
        (Fault(content=None), "empty"),
        (Fault(content="<think>It may be A"), "empty"),
        (Fault(content="<think>A</think>"), "empty"),
        (Fault(content="It is a", finish="length", thought=""), "cut_off"),
    ],
)
async def test_a_bad_reply_keeps_its_status_and_is_not_retried(server, kind, fault, status):
    server.faults.append(fault)
    (draw,) = await backend_on(server, kind).draw(HELLO)
    assert (draw.status, len(server.bodies)) == (status, 1)
    assert draw.error


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("content", ["<think>A?</think> B", "A?</think>\nB"])
async def test_reasoning_is_dropped(server, kind, content):
    server.faults.append(Fault(content=content))
    assert (await backend_on(server, kind).draw(HELLO))[0].text == "B"


@pytest.mark.parametrize("kind", [*NATIVE, "chat-openai"])
@pytest.mark.parametrize(
    ("headers", "wait"),
    [({"retry-after-ms": 1500}, 1.5), ({"Retry-After": 7}, 7), ({"Retry-After": 9999}, 60)],
)
async def test_the_servers_wait_is_honoured_up_to_a_cap(server, monkeypatch, kind, headers, wait):
    waits, retrying = [], retry.AsyncRetrying

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(retry, "AsyncRetrying", lambda **given: retrying(sleep=sleep, **given))
    server.faults.append(Fault(503, {"error": "busy"}, headers))
    assert (await backend_on(server, kind).draw(HELLO))[0].status == "ok"
    assert waits == [wait]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("content", [None, "[THINK]Let me see"])
async def test_a_model_that_turns_out_to_reason_gets_room_once(server, kind, content):
    spent = Fault(content=content, finish="length")
    server.faults.extend([spent, Fault(content="B"), spent])
    backend = backend_on(server, kind)
    (first,), (second,) = await backend.draw(HELLO), await backend.draw(HELLO)
    assert (first.text, first.output_tokens, 128 + 4096 in first.sent.values()) == ("B", 6, True)
    assert (second.status, len(server.bodies)) == ("empty", 3)
    assert "went on reasoning" in second.error


@pytest.mark.parametrize("kind", KINDS)
async def test_a_400_stops_the_work_only_if_every_request_gets_it(server, kind):
    backend = backend_on(server, kind)
    server.always = lambda body: Fault(400, {"error": "too long"}) if "Hello" in str(body) else None
    assert [(await backend.draw(HELLO))[0].status for _ in range(3)] == ["failed"] * 3
    assert len(server.bodies) == 4
    server.always = lambda body: Fault(400, {"error": f"Suspended (req_{len(server.bodies)}x)"})
    with pytest.raises(BackendUnavailable, match=r"refuses every request.*Suspended"):
        await backend.draw(HELLO)


@pytest.mark.parametrize(
    ("message", "remedy"),
    [("API key not valid.", "check the key"), ("Your credit balance is too low", "add credit")],
)
async def test_a_key_or_credit_refused_with_400_names_its_remedy(server, message, remedy):
    server.faults.append(Fault(400, [{"error": {"message": message}}]))
    with pytest.raises(AccessDenied, match=remedy):
        await backend_on(server, "openai").draw(HELLO)


def test_a_wait_may_be_in_the_body():
    body = '[{"error": {"details": [{"@type": "RetryInfo", "retryDelay": "12.5s"}]}}]'
    assert status_error("url", 429, body).retry_after == 12.5


def test_a_wait_may_be_a_date_or_nonsense():
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1))
    assert asked_wait({"retry-after": date}) == pytest.approx(3600, abs=120)
    assert asked_wait({"retry-after": "soon"}) is asked_wait({"retry-after": "nan"}) is None


@pytest.mark.parametrize("kind", [*NATIVE, "chat-openai"])
@pytest.mark.parametrize("status", [401, 429])
async def test_a_bad_key_or_a_spent_quota_is_final_and_shows_no_key(server, kind, status):
    server.faults.append(Fault(status, {"error": {"type": "insufficient_quota", "message": KEY}}))
    with pytest.raises(AccessDenied) as raised:
        await backend_on(server, kind, api_key_env="LOOPBACK_KEY").draw(HELLO)
    assert KEY not in str(raised.value)
    assert (server.keys, len(server.bodies)) == ({f"Bearer {KEY}"}, 1)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_dead_server_stops_the_work(server, kind):
    server.stop()
    with pytest.raises(ServerDown, match="start"):
        await backend_on(server, kind).draw(HELLO)


@pytest.mark.parametrize("kind", NATIVE)
async def test_a_server_that_always_fails_stops_the_work(server, kind):
    server.always = lambda body: Fault(500, {"error": "out of memory"})
    with pytest.raises(ServerDown, match="keeps failing"):
        await backend_on(server, kind).draw(Request("Hello", draws=(Sampling(),) * 10))


@pytest.mark.parametrize("kind", NATIVE)
async def test_one_request_tells_a_dying_server_from_a_request_that_breaks_it(server, kind):
    server.always = lambda body: Fault(500, {"error": "no"}) if "Hello" in str(body) else None
    assert (await backend_on(server, kind).draw(HELLO))[0].status == "failed"
    server.always = lambda body: Fault(cut=True)
    with pytest.raises(ServerDown):
        await backend_on(server, kind).draw(HELLO)


@pytest.mark.parametrize("kind", NATIVE)
async def test_endpoints_share_the_load_and_cover_for_each_other(server, kind):
    other = Loopback()
    urls = [each.model(kind)["url"] for each in (server, other)]
    backend = backend_on(server, kind, url=urls)
    await asyncio.gather(*(backend.draw(HELLO) for _ in range(20)))
    assert min(len(server.bodies), len(other.bodies)) >= 5
    await backend.aclose()
    other.stop()
    draws = await asyncio.gather(*(backend.draw(HELLO) for _ in range(20)))
    assert {draw.status for (draw,) in draws} == {"ok"}
