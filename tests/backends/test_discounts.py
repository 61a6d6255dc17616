"""Anthropic's own API, both providers' prompt caches and tiers, and what is uploaded."""

import base64
import io
import json

import pytest
from PIL import Image, ImageDraw

from benchmarks.providers import CLAUDE, GPT, Refusal, blocks_of, photograph
from cusp_agents import Team, ask
from cusp_agents.backends import Request, Sampling, anthropic, connect
from cusp_agents.backends.images import prepare_image
from cusp_agents.backends.uploads import UploadLimits, uploads_of
from cusp_agents.errors import BackendUnavailable, ServerDown
from cusp_agents.records import Slot
from cusp_agents.scenario import ModelSpec, Scenario
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.migrations import stored_settings
from tests.teams import COLOURS

PHOTO = prepare_image(photograph())
THREE = Request("Which?", images=(PHOTO,), draws=tuple(Sampling(n, 1.0, n) for n in (1, 2, 3)))


def backend_of(providers, model, **settings):
    return connect(ModelSpec(**providers.model(model, **settings)))


def refusing(name, message):
    def check(body):
        if name in json.dumps(body):
            raise Refusal(message)

    return check


@pytest.mark.parametrize("model", [GPT, CLAUDE])
async def test_the_first_draw_writes_the_cache_and_the_others_read_it(providers, model):
    providers.latency = 0.02
    first, *others = await backend_of(providers, model).draw(THREE)
    assert (first.text, first.served) == ("Answer: A", model)
    assert first.cache_write_tokens == first.input_tokens > 1024
    assert [draw.cached_tokens for draw in others] == [first.input_tokens] * 2
    (turned,) = await backend_of(providers, model).draw(Request("Or?", images=(PHOTO,)))
    assert turned.cached_tokens > 1024


@pytest.mark.parametrize("model", [GPT, CLAUDE])
async def test_a_prompt_that_is_sent_once_is_not_written(providers, model):
    request = Request("Describe.", images=(PHOTO,), slot=Slot(item="q", role="captioner"))
    (draw,) = await backend_of(providers, model).draw(request)
    assert draw.cache_write_tokens == 0


@pytest.mark.parametrize("options", [{}, {"service_tier": "flex"}])
def test_the_bill_is_what_the_providers_charged(providers, options):
    members = {"gpt": providers.model(GPT, options=options), "claude": providers.model(CLAUDE)}
    team = Team("selective", overrides={"subagents": members})
    trace = ask("Which colour?", photograph(), choices=COLOURS, scenario=team)
    assert trace.usage["subagent"].cost == pytest.approx(sum(providers.charged.values()))
    assert bool(providers.requests["flex"]) == bool(options)


async def test_a_server_that_refuses_the_marks_is_sent_none(providers):
    providers.check = refusing("prompt_cache_breakpoint", "Unknown: 'prompt_cache_breakpoint'")
    assert {draw.status for draw in await backend_of(providers, GPT).draw(THREE)} == {"ok"}
    assert len(providers.bodies) == 4


async def test_claude_is_sent_its_own_settings(providers):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}
    providers.check = refusing("minimum", "output_config.format.schema: minimum is not supported")
    request = Request("How many?", system="Count.", schema=schema, draws=(Sampling(0, 1.5),))
    (draw,) = await backend_of(providers, CLAUDE).draw(request)
    body = providers.bodies[-1]
    assert (draw.status, body["system"], body["temperature"]) == ("ok", "Count.", 1)
    assert body["thinking"] == draw.sent["thinking"] == {"type": "disabled"}
    assert body["output_config"]["format"]["schema"]["properties"] == {"n": {"type": "integer"}}


async def test_a_claude_that_must_think_thinks_little(providers):
    providers.check = refusing("disabled", '"thinking.type.disabled" is not supported')
    (draw,) = await backend_of(providers, CLAUDE).draw(Request("Hi"))
    assert (draw.status, draw.sent["output_config"]) == ("ok", {"effort": "low"})


async def test_a_run_that_let_claude_think_goes_on_so(providers):
    table = {"kind": "static", "subagents": {"a": providers.model(CLAUDE)}}
    earlier = stored_settings(Scenario, table)
    kept = RunIdentity.of(earlier).kept_defaults(Scenario(**table))
    assert kept["subagents.a.options.think"] is True
    await connect(earlier.subagents["a"]).draw(Request("Hi"))
    assert "thinking" not in providers.bodies[0]


@pytest.mark.parametrize("lacking", ["sdk", "route"])
async def test_the_compatible_endpoint_stands_in(providers, monkeypatch, lacking):
    if lacking == "sdk":
        monkeypatch.setattr(anthropic, "find_spec", lambda name: None)
    providers.has_messages = lacking != "route"
    backend = backend_of(providers, CLAUDE)
    assert {(draw.status, draw.cached_tokens) for draw in await backend.draw(THREE)} == {("ok", 0)}
    warnings = (await backend.describe()).warnings
    assert any("'anthropic' extra" in each for each in warnings) == (lacking == "sdk")


async def test_claudes_faults_are_named(providers):
    providers.check = refusing("model", "Your credit balance is too low")
    with pytest.raises(BackendUnavailable, match="add credit"):
        await backend_of(providers, CLAUDE).draw(THREE)
    backend = backend_of(providers, CLAUDE)
    providers.stop()
    with pytest.raises(ServerDown, match="no server answers"):
        await backend.draw(THREE)


async def test_a_photograph_goes_as_jpeg_and_a_diagram_as_png(providers):
    diagram = Image.new("RGB", (1536, 1536), "white")
    for line in range(120):
        ImageDraw.Draw(diagram).text((5, 12 * line), f"{line**9} some words " * 12, "black")
    await backend_of(providers, GPT).draw(Request("?", images=(PHOTO, prepare_image(diagram))))
    photo, drawn = (block["image_url"]["url"] for block in blocks_of(providers.bodies[0])[:2])
    assert (photo[:15], drawn[:14]) == ("data:image/jpeg", "data:image/png")
    assert len(photo) < len(PHOTO.data_url) / 4
    assert uploads_of([PHOTO], None)[0].url == PHOTO.data_url


@pytest.mark.parametrize(("count", "most", "side"), [(1, 40_000, 8000), (21, 10_000, 500)])
def test_pictures_are_fitted_to_a_providers_limits(count, most, side):
    limits = UploadLimits(picture=40_000, request=210_000, side_of_many=500)
    for upload in uploads_of([PHOTO] * count, limits):
        data = base64.b64decode(upload.data)
        assert len(data) <= most
        assert max(Image.open(io.BytesIO(data)).size) <= side
