"""The fast engine against plain transformers, on real weights."""

import asyncio

import pytest

from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.backends.images import prepare_image
from cusp_agents.errors import ModelMissing, NoVision
from cusp_agents.scenario import ModelSpec
from cusp_agents.scenario.loading import shipped

pytestmark = pytest.mark.models
VLM, LLM = "HuggingFaceTB/SmolVLM-256M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"
MOON = shipped("scenarios") / "demo" / "moon.png"
DRAWS = tuple(Sampling(number, 0.9, number) for number in range(6))


def embedded(model, **options):
    return connect(ModelSpec(backend="embedded", model=model, options=options))


@pytest.mark.parametrize(("precision", "tolerance"), [("full", 1e-3), ("auto", 1e-2)])
def test_replies_and_probabilities_are_those_of_plain_transformers(precision, tolerance):
    import torch
    from transformers import AutoModelForImageTextToText, AutoProcessor

    image, prompt = prepare_image(MOON), "Is it day or night?\nA. day\nB. night"
    backend = embedded(VLM, precision=precision)
    (draw,) = asyncio.run(
        backend.draw(Request(prompt, images=(image,), draws=(Sampling(0, 0),), max_tokens=6))
    )
    (weighed,) = asyncio.run(backend.draw(Request(prompt, images=(image,), labels=("A", "B"))))
    processor = AutoProcessor.from_pretrained(VLM, do_image_splitting=False)
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
    text = processor.apply_chat_template([turn], add_generation_prompt=True)
    inputs = processor(text=text, images=[image.open()], return_tensors="pt")
    model = AutoModelForImageTextToText.from_pretrained(VLM, dtype=torch.float32)
    made = model.generate(
        **inputs,
        max_new_tokens=6,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    reply = made.sequences[0, inputs["input_ids"].shape[1] :]
    assert draw.text == processor.decode(reply, skip_special_tokens=True).strip()
    shares = made.logits[0][0].softmax(0)
    a, b = (sum(shares[processor.tokenizer.encode(gap + x)[0]] for gap in ("", " ")) for x in "AB")
    assert weighed.probabilities["B"] == pytest.approx(float(b / (a + b)), abs=tolerance)


async def test_a_draw_does_not_depend_on_its_batch_or_on_the_cache():
    request = Request("Name a fruit.", draws=DRAWS, max_tokens=8)
    backend, uncached = embedded(LLM, precision="full"), embedded(LLM, precision="full", cache_mb=0)
    other = Request("Name a city.", draws=DRAWS, max_tokens=5)
    together, _ = await asyncio.gather(backend.draw(request), backend.draw(other))
    for sampling, draw in zip(DRAWS, together, strict=True):
        (alone,) = await uncached.draw(Request(request.prompt, draws=(sampling,), max_tokens=8))
        assert alone.text == draw.text


async def test_the_general_engine_draws_the_same(monkeypatch):
    from cusp_agents.backends.embedded import engines, tree

    request = Request("Name a fruit.", draws=DRAWS, max_tokens=8)
    fast = await embedded(LLM, precision="full").draw(request)
    monkeypatch.setattr(tree, "suits", lambda config: False)
    # The cached weights are arranged for the fast engine, so load them anew.
    monkeypatch.setattr(engines, "_weights", engines._weights.__wrapped__)
    general = await embedded(LLM, precision="full", batch_requests=3).draw(request)
    assert [draw.text for draw in general] == [draw.text for draw in fast]


async def test_an_image_is_encoded_once(monkeypatch):
    from transformers.models.idefics3.modeling_idefics3 import Idefics3VisionTransformer as Tower

    passes, forward = [], Tower.forward
    monkeypatch.setattr(Tower, "forward", lambda *a, **k: passes.append(1) or forward(*a, **k))
    image = prepare_image(MOON, 300)
    for prompt in ("What is this?", "What colour is it?"):
        await embedded(VLM).draw(Request(prompt, images=(image,), draws=DRAWS, max_tokens=2))
    assert len(passes) == 1


def test_every_kind_of_linear_layer_gives_the_product():
    import torch

    from cusp_agents.backends.embedded import linear

    torch.manual_seed(0)
    weight, bias, rows = torch.randn(96, 64).bfloat16(), torch.randn(96), torch.randn(5, 64)
    exact = rows @ weight.float().T + bias
    narrow = linear.NarrowLinear(weight, bias, rounding=True)
    assert torch.allclose(narrow(rows[:1]), exact[:1], atol=0.02)
    assert torch.allclose(narrow(1e5 * rows[:1]) / 1e5, exact[:1] - bias, atol=0.02)
    for _ in range(linear.PACK_AFTER + 2):
        assert torch.allclose(narrow(rows), exact, atol=1e-4)
    if linear.has_packed_kernels():
        int8 = linear.compact(weight, bias, int8=True, rounding=True)
        packed = linear.compact(weight.float(), bias, int8=False, rounding=True)
        assert torch.allclose(packed(rows), exact, atol=1e-4)
        assert linear.compact(weight.float(), bias, int8=False, rounding=False) is None
        assert torch.allclose(int8(torch.cat([rows, 1e3 * rows]))[:5], exact, atol=0.6)


async def test_int8_keeps_a_models_probabilities():
    prompt = "What is shown?\nA. a cat\nB. a car\nC. the Moon\nAnswer with the letter."
    request = Request(prompt, images=(prepare_image(MOON),), labels=("A", "B", "C"))
    (usual,), (int8,) = [await embedded(VLM, precision=p).draw(request) for p in ("auto", "int8")]
    assert int8.probabilities == pytest.approx(usual.probabilities, abs=0.1)
    assert "no int8 form" in (await embedded(LLM, precision="int8").describe()).warnings[0]


async def test_what_cannot_work_is_named(tmp_path):
    with pytest.raises(NoVision):
        await embedded(LLM).draw(Request("Hi", images=(prepare_image(MOON),)))
    with pytest.raises(ModelMissing, match="holds no model"):
        await embedded(str(tmp_path)).describe()
    (draw,) = await embedded(LLM).draw(Request("word " * 9000))
    assert (draw.status, "context" in draw.error) == ("failed", True)
