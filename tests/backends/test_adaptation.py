"""What hosted models and servers do in their own way, and what is learnt of it."""

import math
from datetime import UTC, datetime, timedelta

import pytest

from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.backends.adaptation import reduce_schema
from cusp_agents.errors import ModelMissing, ServerDown
from cusp_agents.scenario import ModelSpec
from tests.loopback import KEY, KINDS, Fault

HELLO = Request("Hi", draws=(Sampling(1, 0.9, 7),))
LETTERS = Request("A or B?", labels=("A", "B"))
BOUNDED = {
    "type": "object",
    "properties": {
        "minimum": {"type": "number", "minimum": 0},
        "line": {"$ref": "#/$defs/Line", "description": "The first"},
    },
    "$defs": {"Line": {"type": "array", "items": {"enum": [{"format": 1}]}, "maxItems": 3}},
}


def refuse(message, status=400):
    return Fault(status, {"error": {"message": message}})


def model_on(server, model="m", kind="openai", **settings):
    server.models = [model]
    return connect(ModelSpec(model=model, **server.model(kind) | settings))


def gpt_6(efforts):
    def reply(body):
        effort = body.get("reasoning_effort", "medium")
        if effort not in efforts:
            return refuse(f"Unsupported value: 'reasoning_effort' does not support '{effort}'.")
        if effort != "none" and "temperature" in body:
            return refuse("Unsupported parameter: 'temperature' is not supported with reasoning.")
        return None

    return reply


@pytest.mark.parametrize("model", ["gpt-6-luna", "our-deployment"])
@pytest.mark.parametrize(
    ("efforts", "sent"),
    [(("none", "low", "medium"), ("none", 0.9)), (("low", "medium"), ("low", None))],
)
async def test_the_least_effort_is_found_and_the_temperature_kept_if_it_can_be(
    server, model, efforts, sent
):
    server.always = gpt_6(efforts)
    (draw,) = await model_on(server, model).draw(HELLO)
    assert (draw.sent["reasoning_effort"], draw.sent.get("temperature")) == sent
    assert ["without a temperature" in note for note in draw.notes] == [True] * (sent[1] is None)


@pytest.mark.parametrize("kind", ["openai", "chat-openai"])
@pytest.mark.parametrize("model", ["m", "gpt-5.4-mini"])
async def test_a_limit_spent_on_reasoning_may_come_as_a_400(server, kind, model):
    spent = refuse("Could not finish the message because max_tokens was reached.")

    def limit(body):
        return body.get("max_tokens") or body["max_completion_tokens"]

    server.always = lambda body: spent if limit(body) < 4000 else None
    (draw,) = await model_on(server, model, kind).draw(HELLO)
    assert (draw.status, len(server.bodies)) == ("ok", 2)


async def test_five_alternatives_are_taken_and_owned_up_to(server):
    few = refuse("Invalid value for 'top_logprobs': must be less than or equal to 5.")
    server.always = lambda body: few if body["top_logprobs"] > 5 else None
    (draw,) = await model_on(server).draw(Request("Which?", labels=tuple("ABCDEFGH")))
    assert (draw.probabilities["B"], draw.probabilities["H"]) == (pytest.approx(0.75), 0)
    assert "further options read as 0" in draw.notes[0]


def test_a_reduced_schema_keeps_the_users_names_and_values():
    assert reduce_schema(BOUNDED) == {
        "type": "object",
        "properties": {"minimum": {"type": "number"}, "line": {"$ref": "#/$defs/Line"}},
        "$defs": {"Line": {"type": "array", "items": {"enum": [{"format": 1}]}}},
    }


@pytest.mark.parametrize(
    ("refused", "message", "note"),
    [
        ("description", "Invalid schema for response_format: $ref cannot have keywords", "bounds"),
        ("maxItems", "output_format.schema: property 'maxItems' is not supported", "bounds"),
        ("$defs", "Invalid schema for response_format", "enforce the JSON schema"),
    ],
)
async def test_a_schema_is_reduced_before_it_is_given_up(server, refused, message, note):
    server.always = lambda body: refuse(message) if refused in str(body) else None
    backend = model_on(server)
    (draw,) = await backend.draw(Request("Hi", schema=BOUNDED))
    assert (draw.status, note in draw.notes[0]) == ("ok", True)
    assert ("response_format" in server.bodies[-1]) == (note == "bounds")
    (plain,) = await backend.draw(Request("Hi", schema={"type": "object"}))
    assert ("response_format" in server.bodies[-1], plain.notes) == (True, [])


async def test_a_dropped_setting_is_said(server):
    server.always = lambda body: refuse("Unknown name 'seed'") if "seed" in body else None
    (draw,) = await model_on(server).draw(HELLO)
    assert draw.notes == ["'m' refuses seed, so that is left out"]


@pytest.mark.parametrize(
    ("model", "options", "sent"),
    [
        ("claude-sonnet-5", {"server": "anthropic"}, {"temperature": 0.9, "max_tokens": 4224}),
        ("gemini-3.6-flash", {}, {"seed": 7, "reasoning_effort": "low", "max_tokens": 4224}),
    ],
)
async def test_what_a_model_ignores_is_neither_sent_nor_claimed(server, model, options, sent):
    backend = model_on(server, model, options=options)
    assert (await backend.draw(HELLO))[0].sent == sent
    assert ((await backend.draw(LETTERS))[0].fault, len(server.bodies)) == ("no_probabilities", 1)


@pytest.mark.parametrize(("days", "warns"), [(15, True), (-3, True), (900, False)])
async def test_a_shutdown_date_is_warned_of(server, days, warns):
    day = (datetime.now(UTC) + timedelta(days=days)).date().isoformat()
    server.listing = Fault(body={"data": [{"id": "m", "shutdown_date": day}]})
    warnings = (await model_on(server).describe()).warnings
    assert [day in warning for warning in warnings] == [True] * warns


async def test_the_servers_words_for_a_retired_model_are_passed_on(server):
    server.listing = Fault(body={"data": [{"id": "gpt-6-luna"}]})
    server.always = lambda body: refuse("The model `gpt-5` was shut down on 2026-12-11", 404)
    with pytest.raises(ModelMissing, match="shut down on 2026-12-11"):
        await model_on(server, "gpt-5").describe()


async def test_openrouters_403_fails_one_draw_and_its_402_is_tried_again(server):
    backend = model_on(server, options={"server": "openrouter"})
    server.faults.append(refuse("Your input was flagged for 'violence'", 403))
    assert (await backend.draw(HELLO))[0].status == "failed"
    server.faults.append(refuse("This request would exceed your in-flight budget", 402))
    assert (await backend.draw(HELLO))[0].status == "ok"
    server.always = lambda body: refuse("Insufficient credits", 402)
    with pytest.raises(ServerDown, match="add credit"):
        await backend.draw(HELLO)


async def test_a_vllm_that_takes_no_effort_is_asked_without(server):
    server.owner = "vllm"
    unknown = refuse("Extra inputs are not permitted: reasoning_effort")
    server.always = lambda body: unknown if "reasoning_effort" in body else None
    backend = model_on(server)
    draws = await backend.draw(HELLO) + await backend.draw(HELLO)
    assert ([draw.status for draw in draws], len(server.bodies)) == (["ok", "ok"], 3)


@pytest.mark.parametrize(
    ("whole", "status", "text"),
    [
        ("Answer: A, or no</think>Answer: B", "ok", "Answer: B"),
        ("Long.", "cut_off", "Answer: A, or"),
    ],
)
async def test_cut_off_reasoning_without_a_tag_is_no_answer(server, whole, status, text):
    server.owner = "vllm"
    cut = Fault(content="Answer: A, or", finish="length", thought="")
    server.always = lambda b: cut if b["max_tokens"] < 1000 else Fault(content=whole, thought="")
    backend = model_on(server)
    draws = await backend.draw(HELLO) + await backend.draw(HELLO)
    assert [(draw.status, draw.text) for draw in draws] == [(status, text)] * 2
    assert len(server.bodies) == (4 if status == "ok" else 3)


def _after(words):
    places = [{"token": word, "top_logprobs": [{"token": word, "logprob": 0}]} for word in words]
    tops = [{"token": "B", "logprob": math.log(0.999)}, {"token": "A", "logprob": -9}]
    content = [*places, {"token": "B", "top_logprobs": tops}]
    return Fault(content="".join(words) + "B", logprobs={"content": content})


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("ollama", Fault(content="B", thought="It may be A, but B.")),
        ("openai", Fault(content="B", thought="It may be A, but B.")),
        (
            "openai",
            Fault(content="B", usage={"completion_tokens_details": {"reasoning_tokens": 9}}),
        ),
        ("chat-openai", Fault(usage={"completion_tokens_details": {"reasoning_tokens": 9}})),
        ("openai", _after(["<think>", "Hm", "</think>"])),
        ("openai", _after([" so"] * 40 + [".", " Answer", ": "])),
    ],
)
async def test_a_probability_after_reasoning_does_not_count(server, kind, fault):
    server.faults.append(fault)
    (draw,) = await model_on(server, kind=kind).draw(LETTERS)
    assert (draw.fault, draw.probabilities) == ("no_probabilities", None)
    assert "one chain" in draw.error


async def test_empty_reasoning_leaves_the_probabilities(server):
    server.faults.append(_after(["<think>", "\n\n", "</think>", "\n"]))
    assert (await model_on(server).draw(LETTERS))[0].probabilities["B"] > 0.99


async def test_vllm_is_asked_for_the_letters_alone_and_can_continue_an_opening(server):
    server.owner, server.token_ids = "vllm", {"A": [1], " A": [2], "B": [3], " B": [9, 3]}
    backend = model_on(server, options={"prefill": True})
    await backend.draw(LETTERS)
    assert server.bodies[0]["logprob_token_ids"] == [1, 2, 3]
    server.faults.append(Fault(content=" B"))
    (draw,) = await backend.draw(Request("Which?", reply_start="Answer:"))
    body = server.bodies[1]
    assert (body["continue_final_message"], body["add_generation_prompt"]) == (True, False)
    assert (body["messages"][-1]["content"], draw.text) == ("Answer:", "Answer: B")


async def test_ollamas_cached_tokens_are_part_of_its_input(server):
    server.faults.append(Fault(beside={"prompt_eval_cached_count": 5}))
    backend = model_on(server, kind="ollama")
    draws = await backend.draw(HELLO) + await backend.draw(HELLO)
    assert [(draw.input_tokens, draw.cached_tokens) for draw in draws] == [(7, 5), (7, 0)]


@pytest.mark.parametrize(
    ("backend", "given", "path"),
    [
        ("openai", "/openai/deployments/m?api-version=2026-06-01", "/openai/deployments/m"),
        (
            "azure",
            "/openai/deployments/m/chat/completions?api-version=2026-06-01",
            "/openai/deployments/m",
        ),
        ("azure", "/?api-version=2026-06-01", "/openai/deployments/m"),
        ("azure", "", "/openai/v1"),
    ],
)
async def test_azure_gets_its_query_and_its_header(server, backend, given, path):
    model = model_on(server, backend=backend, url=server.url + given, api_key_env="LOOPBACK_KEY")
    (draw,) = await model.draw(HELLO)
    query = "?api-version=2026-06-01" if given else ""
    assert (server.paths, server.keys) == ({f"{path}/chat/completions{query}"}, {KEY})
    assert "max_completion_tokens" in draw.sent


def test_any_other_query_is_refused(server):
    with pytest.raises(ValueError, match="no query but api-version"):
        ModelSpec(url=f"{server.url}?api-version=1&key=abc")


@pytest.mark.parametrize("kind", KINDS[:2] + KINDS[3:])
async def test_a_draw_names_what_answered(server, kind):
    server.faults.append(Fault(beside={"model": "m-2026-05", "system_fingerprint": "fp_1"}))
    (draw,) = await model_on(server, kind=kind).draw(HELLO)
    expected = ("d1", None) if kind == "ollama" else ("m-2026-05", "fp_1")
    assert (draw.served, draw.system_fingerprint) == expected
