"""A rate limit only slows the work."""

import asyncio
import heapq
import math
import random
from types import SimpleNamespace

import pytest

from benchmarks.limited import Bucket, LimitedServer, Window
from cusp_agents import run
from cusp_agents.backends import Request, connect, pacing
from cusp_agents.backends.pacing import Pace
from cusp_agents.errors import AccessDenied, BackendUnavailable, ServerDown
from cusp_agents.scenario import ModelSpec
from tests.loopback import KINDS, Fault
from tests.teams import write_questions, write_scenario

SLOW_DOWN = Fault(429, {"error": "slow down"}, {"retry-after-ms": 1})


def simulate(pace, limit, says, count, start=0.0, latency=0.3, slots=32):
    """Send `count` requests on a made-up clock. Gives the time at the end, and the refusals."""
    now, in_flight, unsent, refused = start, [], count, 0
    while unsent or in_flight:
        due = max(now, pace.opens) if unsent and len(in_flight) < slots else math.inf
        if in_flight and in_flight[0][0] <= due:
            now, sent, wait = heapq.heappop(in_flight)
            if wait:
                refused, unsent = refused + 1, unsent + 1
                pace.note_refused(sent, now, says(wait))
        else:
            now, unsent = due + 1e-4, unsent - 1
            pace.note_sent(now)
            wait = limit.take(now, 1)
            heapq.heappush(in_flight, (now + (0.03 if wait else latency), now, wait))
    return now, refused


@pytest.mark.parametrize("says", [float, math.ceil, lambda _: None], ids=["exact", "whole", "none"])
@pytest.mark.parametrize("kind", [Bucket, Window])
@pytest.mark.parametrize(("amount", "seconds"), [(150, 60), (4, 1), (1200, 60)])
def test_the_allowed_pace_is_found(kind, amount, seconds, says):
    count = max(1200, 4 * amount)
    ended, refused = simulate(Pace(), limit := kind(amount, seconds), says, count)
    assert limit.least_time([1] * count) / ended >= 0.9
    assert refused < 0.1 * (count + refused)


def test_a_limit_that_is_lifted_is_forgotten():
    ended, _ = simulate(pace := Pace(), Bucket(4, 1), math.ceil, 200)
    assert pace.rate(ended) < 5
    later, refused = simulate(pace, Bucket(1000, 1), math.ceil, 5000, start=ended)
    assert (later - ended < 300, refused) == (True, 0)


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_refusals_that_come_at_any_rate_do_not_slow_the_work_for_ever(share):
    chance = random.Random(0)
    overloaded = SimpleNamespace(take=lambda now, cost: float(chance.random() < share))
    ended, refused = simulate(Pace(), overloaded, lambda _: None, 5000)
    assert ended < 0.5 * refused + 5000 * 0.3 / 32  # little more than its pauses and its replies


def test_a_pause_holds_for_all_and_is_capped():
    pace = Pace()
    pace.note_sent(1.0)
    pace.note_refused(1.0, 1.1, 7)
    assert pace.opens == pytest.approx(8.1)
    pace.note_sent(8.1)
    pace.note_refused(8.1, 8.2, 9999)
    assert pace.opens == pytest.approx(68.2)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_429_spends_no_retry(server, kind):
    server.faults.extend([SLOW_DOWN] * 5)
    backend = connect(ModelSpec(model="m", retries=0, **server.model(kind)))
    assert (await backend.draw(Request("Hi")))[0].status == "ok"


async def test_the_models_of_one_server_pause_together(server):
    server.faults.append(Fault(429, {"error": "slow down"}, {"Retry-After": 30}))
    first, second = (connect(ModelSpec(model=name, **server.model("openai"))) for name in "ab")
    refused = asyncio.create_task(first.draw(Request("Hi")))
    pace = pacing.throttle_at(f"{server.url}/v1", None).get().pace
    while pace.rate(0) == math.inf:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(second.draw(Request("Hi")), 0.3)
    refused.cancel()
    assert [body["model"] for body in server.bodies] == ["a"]


async def test_a_limit_that_never_lets_up_is_named_and_is_no_outage(server, monkeypatch):
    monkeypatch.setattr(pacing, "LEAST_PATIENCE", 0)
    server.always = lambda body: SLOW_DOWN
    backend = connect(ModelSpec(model="m", timeout=2, **server.model("openai")))
    with pytest.raises(BackendUnavailable, match="rate limit has let nothing through") as raised:
        await backend.draw(Request("Hi"))
    assert not isinstance(raised.value, ServerDown)


async def test_a_429_that_no_wait_mends_is_not_waited_for(server):
    backend = connect(ModelSpec(model="m", **server.model("openai")))
    server.faults.append(Fault(429, {"error": {"message": "Request too large for m on tokens"}}))
    assert (await backend.draw(Request("Hi")))[0].status == "failed"
    server.faults.append(Fault(429, {"error": {"code": "billing_not_active"}}))
    with pytest.raises(AccessDenied, match="add credit"):
        await backend.draw(Request("Hi"))


@pytest.mark.parametrize("header", ["milliseconds", "none"])
def test_a_run_under_a_limit_is_whole(tmp_path, header):
    with LimitedServer(Bucket(3, 0.3), header=header) as limited:
        place = {"backend": "openai", "url": f"{limited.url}/v1", "retries": 0}
        members = {name: {"model": name, **place} for name in "ab"}
        table = {"kind": "static", "samples": 3, "subagents": members}
        scenario = write_scenario(tmp_path / "team.toml", table)
        traces = list(run(scenario, data=write_questions(tmp_path / "d", 4), out=tmp_path / "run"))
    assert [trace.health.faults for trace in traces] == [[]] * 4
    assert limited.refused
