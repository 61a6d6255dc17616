"""What every backend must do, once it is guarded."""

import asyncio
from dataclasses import fields

import pytest

from cusp_agents.backends import Request, Sampling, connect, guard
from cusp_agents.backends.images import prepare_image
from cusp_agents.errors import ModelMissing
from cusp_agents.records import Slot
from cusp_agents.scenario import ModelSpec
from cusp_agents.testing import ScriptedBackend
from tests.loopback import KINDS
from tests.teams import seeded

DRAWS = tuple(Sampling(number, 1.0, seed=number) for number in range(8))
SCHEMA = {"type": "object", "properties": {"claim": {"type": "string"}}, "required": ["claim"]}
VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(params=[*KINDS, "scripted", pytest.param("embedded", marks=pytest.mark.models)])
def backend(request, server):
    if request.param == "scripted":
        return guard(ScriptedBackend(lambda r, s: {"B": 3, "A": 1} if r.labels else seeded(r, s)))
    if request.param == "embedded":
        return connect(ModelSpec(backend="embedded", model=VLM))
    return connect(ModelSpec(model="m", **server.model(request.param)))


async def test_there_is_one_draw_for_each_sampling_and_they_differ(backend, picture):
    request = Request("Name a fruit.", images=(prepare_image(picture),), draws=DRAWS, max_tokens=12)
    draws = await backend.draw(request)
    assert [draw.sent["seed"] for draw in draws] == list(range(8))
    assert {draw.status for draw in draws} <= {"ok", "cut_off"}
    assert len({draw.text for draw in draws}) > 1
    assert all(draw.input_tokens and draw.output_tokens and draw.seconds for draw in draws)
    await backend.aclose()


async def test_labels_get_probabilities(backend):
    prompt = "Which is an animal?\nA. stone\nB. dog\nAnswer with the letter."
    (draw,) = await backend.draw(Request(prompt, labels=("A", "B"), reply_start="Answer:"))
    assert sum(draw.probabilities.values()) == pytest.approx(1)
    assert draw.probabilities["B"] > draw.probabilities["A"] > 0
    await backend.aclose()


@pytest.mark.parametrize("form", [{"schema": SCHEMA}, {"labels": ("A", "B")}, {}], ids=str)
async def test_every_field_of_a_request_is_taken(backend, picture, form):
    given = {
        "prompt": "Is it red?\nA. no\nB. yes\nAnswer with the letter.",
        "system": "Be brief.",
        "images": (prepare_image(picture),),
        "draws": DRAWS[:2],
        "max_tokens": 12,
        "schema": None,
        "reply_start": "Answer:",
        "one_sentence": True,
        "labels": (),
        "slot": Slot(item="q", role="subagent"),
    }
    assert set(given) == {field.name for field in fields(Request)} - {"listeners"}
    draws = await backend.draw(Request(**given | form))
    assert [draw.status in ("ok", "cut_off") for draw in draws] == [True] * 2
    assert all(draw.text for draw in draws)
    await backend.aclose()


def test_a_backend_outlives_its_event_loop(backend):
    async def use():
        assert (await backend.describe()).model
        (draw,) = await backend.draw(Request("Say {{ 7 * 7 }} <image> [img-0]", max_tokens=4))
        await backend.aclose()
        return draw.status

    assert {asyncio.run(use()), asyncio.run(use())} <= {"ok", "cut_off"}


@pytest.mark.parametrize("kind", KINDS)
async def test_a_missing_model_stops_the_work(server, kind):
    with pytest.raises(ModelMissing, match="absent"):
        await connect(ModelSpec(model="absent", **server.model(kind))).draw(Request("Hello"))
