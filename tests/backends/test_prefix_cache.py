"""What is sent to a server that caches prompts, and what is reported of its cache."""

import asyncio
import json

import pytest

from cusp_agents import open_run
from cusp_agents.backends import Request, Sampling, connect, guard
from cusp_agents.backends.callbacks import usage_metadata
from cusp_agents.cli import main
from cusp_agents.records import Draw, Usage
from cusp_agents.scenario import ModelSpec
from cusp_agents.store.bills import bill_of
from cusp_agents.store.journal import JournalledBackend
from tests.loopback import Fault, Loopback

DRAWS = (Sampling(0, 0.1, 5), *(Sampling(number, 0.9, 20 * number) for number in range(1, 11)))
MEMBER = Request("Hi", draws=DRAWS)
CACHED = {"prompt_tokens_details": {"cached_tokens": 5}}
NO_N = Fault(500, {"error": {"message": "Only one completion choice is allowed"}})


def serving(server, owner, slots=4, trial="yes no", **options):
    """The backend as a run has it. llama-server's trial gets these words, or this fault."""
    if isinstance(trial, str):
        trial = Fault(body={"choices": [{"message": {"content": w}} for w in trial.split()]})
    server.owner, server.props = owner, slots and Fault(body={"total_slots": slots})
    server.always = lambda body: trial if body["temperature"] > 2 else None
    spec = ModelSpec(model="m", **server.model("openai", options=options))
    return JournalledBackend(connect(spec), "m")


def sizes(server):
    """The choices asked for in each request but the trial: the first, then the largest first."""
    first, *rest = (body.get("n", 1) for body in server.bodies if body["temperature"] <= 2)
    return [first, *sorted(rest, reverse=True)]


@pytest.mark.parametrize(
    ("owner", "given", "expected"),
    [
        ("vllm", {}, [1, 10]),
        ("vllm", {"n": 1}, [1] * 11),
        ("vllm", {"n": 6}, [1, 6, 4]),
        ("llamacpp", {}, [1, 4, 4, 2]),
        ("llamacpp", {"slots": 16}, [1, 10]),
        ("llamacpp", {"n": 5, "trial": NO_N}, [1, 5, 5]),
        ("llamacpp", {"slots": None}, [1] * 11),
        ("llamacpp", {"slots": "many"}, [1] * 11),
        ("llamacpp", {"trial": NO_N}, [1] * 11),
        ("llamacpp", {"trial": "same same"}, [1] * 11),
        ("someone", {}, [1] * 11),
    ],
)
async def test_n_is_what_was_set_or_what_the_server_takes(server, owner, given, expected):
    draws = await serving(server, owner, **given).draw(MEMBER)
    assert [draw.status for draw in draws] == ["ok"] * 11
    assert (server.bodies[0]["temperature"], sizes(server)) == (0.1, expected)


async def test_a_server_that_is_named_is_tried_once_and_only_for_samples(server):
    spec = ModelSpec(model="m", **server.model("openai", options={"server": "llama-server"}))
    serving(server, "a proxy")
    backend = connect(spec)
    await backend.draw(Request("Hi"))
    assert len(server.bodies) == 1
    await asyncio.gather(backend.draw(MEMBER), backend.draw(MEMBER))
    assert len(server.bodies) == 1 + 1 + 2 * 4


async def test_slots_are_counted_once_the_model_has_loaded(server):
    backend = serving(server, "llamacpp")
    loaded, server.props = server.props, Fault(503, {"error": "Loading model"})
    await backend.draw(Request("Hi"))
    server.props = loaded
    await backend.draw(MEMBER)
    assert sizes(server) == [1, 4, 4, 2, 1]


async def test_an_n_that_nobody_set_is_given_up_when_refused(server):
    backend, refusal = serving(server, "vllm"), Fault(400, {"message": "n must be at most 2"})
    server.always = lambda body: refusal if "n" in body else None
    assert [draw.status for draw in await backend.draw(MEMBER)] == ["ok"] * 11
    assert sizes(server) == [1, 10, *[1] * 10]


async def test_greedy_draws_share_no_request(server):
    await serving(server, "vllm").draw(Request("Hi", draws=(Sampling(1, 0), Sampling(2, 0))))
    assert sizes(server) == [1, 1]


class Caching:
    """Has a prompt in its cache only once a request with it has ended."""

    batch_size, concurrency = 1, 16

    def __init__(self, reports):
        self.reports, self.held, self.misses = reports, set(), 0

    async def draw(self, request):
        hit = request.prompt in self.held
        self.misses += not hit
        await asyncio.sleep(0)
        self.held.add(request.prompt)
        return [Draw(text="A", input_tokens=7, cached_tokens=7 * (hit and self.reports))]


@pytest.mark.parametrize(("reports", "misses"), [(True, 1), (False, 11)])
async def test_the_main_draw_goes_first_once_a_server_has_shown_a_cache(reports, misses):
    backend = JournalledBackend(guard(model := Caching(reports)), "m")
    for _ in range(2):
        await backend.draw(Request("Earlier"))
    await backend.draw(MEMBER)
    assert model.misses - 1 == misses


async def test_samples_follow_the_main_draw_to_its_server_and_questions_are_spread(server):
    other = Loopback()
    server.owner = other.owner = "vllm"
    table = server.model("openai") | {"url": [f"{one.url}/v1" for one in (server, other)]}
    try:
        backend = connect(ModelSpec(model="m", **table))
        for prompt in ("One", "Two"):
            await backend.draw(Request(prompt, draws=DRAWS))
    finally:
        other.stop()
    asked = [{body["messages"][0]["content"] for body in one.bodies} for one in (server, other)]
    assert asked == [{"One"}, {"Two"}]


@pytest.mark.parametrize(
    ("kind", "fault", "cached"),
    [
        ("openai", Fault(usage=CACHED), 5),
        ("chat-openai", Fault(usage=CACHED), 5),
        ("openai", Fault(beside={"timings": {"cache_n": 6}}), 6),
        ("openai", Fault(beside={"timings": {"cache_n": 60}}), 7),
        ("openai", Fault(usage={"prompt_tokens_details": None}), 0),
    ],
)
async def test_cached_tokens_are_read(server, kind, fault, cached):
    server.faults.append(fault)
    (draw,) = await connect(ModelSpec(model="m", **server.model(kind))).draw(Request("Hi"))
    assert (draw.input_tokens, draw.cached_tokens) == (7, cached)
    assert usage_metadata([draw]).get("input_token_details", {}).get("cache_read", 0) == cached


@pytest.mark.parametrize("counted", [3, 12])
async def test_choices_share_the_cached_tokens_and_all_their_output_counts(server, counted):
    usage, timings = CACHED | {"completion_tokens": counted}, {"timings": {"predicted_n": 3}}
    server.faults.append(Fault(content="A pear", usage=usage, beside=timings))
    draws = await serving(server, "llamacpp", n=4).draw(Request("Hi", draws=DRAWS[1:5]))
    assert [(d.cached_tokens, d.output_tokens) for d in draws] == [(2, 3), (1, 3), (1, 3), (1, 3)]


async def test_an_attempt_that_went_on_reasoning_keeps_its_cached_tokens(server):
    server.faults.extend([Fault(content="", finish="length", usage=CACHED), Fault(usage=CACHED)])
    (draw,) = await serving(server, "someone").draw(Request("Hi"))
    assert (draw.status, draw.input_tokens, draw.cached_tokens) == ("ok", 14, 10)


def test_a_record_without_cached_tokens_does_not_name_them():
    assert "cached" not in Draw().model_dump_json() + Usage().model_dump_json()


@pytest.mark.parametrize(
    ("cache", "said"), [(False, "10 of 14 input tokens cached"), (True, "14 tokens in (10 cached)")]
)
def test_a_run_stores_and_prints_its_cached_tokens(server, tmp_path, capsys, cache, said):
    server.owner, server.always = "vllm", lambda body: Fault(content="A", usage=CACHED)
    (data := tmp_path / "data.jsonl").write_text(
        json.dumps({"id": "q", "question": "Which?", "choices": ["x", "y"]})
    )
    (scenario := tmp_path / "team.toml").write_text(
        'kind = "static"\nopinions = "sampled"\n'
        + f'cache = "{tmp_path / "cache"}"\n' * cache
        + '[data]\ntext_only = "keep"\n'
        + f'[subagents.a]\nbackend = "openai"\nmodel = "a"\nurl = "{server.url}/v1"\n'
    )
    assert main(["run", str(scenario), "--data", str(data), "--out", str(tmp_path / "run")]) == 0
    assert said in capsys.readouterr().out
    stored = open_run(tmp_path / "run")
    (trace,) = stored
    assert trace.usage["subagent"].cached_tokens == bill_of(stored).spent.cached_tokens == 10
