"""Every device against the CPU in float32, on tiny models with random weights."""

import asyncio

import pytest
import torch

from cusp_agents import open_run
from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.backends.embedded.encoders import Classifier, Embedder
from cusp_agents.backends.embedded.hub import Checkpoint
from cusp_agents.backends.embedded.loading import Placement, place
from cusp_agents.backends.embedded.options import LoadOptions
from cusp_agents.backends.images import prepare_image
from cusp_agents.scenario import ModelSpec
from cusp_agents.scenario.loading import shipped
from tests.backends.tiny import write_checkpoints

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]
MOON = prepare_image(shipped("scenarios") / "demo" / "moon.png")
DRAWS = tuple(Sampling(number, 0.9, number) for number in range(6))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_checkpoints(tmp_path_factory.mktemp("tiny"))


async def ask(folder, prompt, options, **fields):
    backend = connect(ModelSpec(backend="embedded", model=str(folder), options=options))
    images = (MOON,) if folder.name == "vlm" else ()
    return await backend.draw(Request(prompt, images=images, **fields))


@pytest.mark.parametrize("model", ["llm", "vlm", "other"])
@pytest.mark.parametrize("device", DEVICES)
async def test_draws_made_together_are_the_cpus_made_alone(tiny, model, device):
    prompts, fields = ["Name a fruit.", "Name a city."], {"draws": DRAWS, "max_tokens": 8}
    options = {"device": device, "precision": "full"}
    together = await asyncio.gather(*(ask(tiny / model, p, options, **fields) for p in prompts))
    plain = {"device": "cpu", "precision": "full", "cache_mb": 0}
    for prompt, draws in zip(prompts, together, strict=True):
        alone = await ask(tiny / model, prompt, plain, **fields)
        assert [draw.text for draw in draws] == [draw.text for draw in alone]
        assert len({draw.text for draw in draws}) == len(DRAWS)


@pytest.mark.parametrize("precision", ["auto", "half", "native"])
@pytest.mark.parametrize("model", ["llm", "vlm", "other"])
@pytest.mark.parametrize("device", DEVICES)
async def test_less_precision_moves_probabilities_little(tiny, model, device, precision):
    prompt, labels = "Day or night?", ("A", "B", "C")
    options = {"device": device, "precision": precision}
    (found,) = await ask(tiny / model, prompt, options, labels=labels)
    (full,) = await ask(tiny / model, prompt, {"device": "cpu", "precision": "full"}, labels=labels)
    assert found.probabilities == pytest.approx(full.probabilities, abs=0.02)
    assert max(full.probabilities.values()) - min(full.probabilities.values()) > 0.05
    draws = await ask(tiny / model, prompt, options, draws=DRAWS, max_tokens=8)
    assert all(draw.output_tokens and not draw.error for draw in draws)


@pytest.mark.parametrize("device", DEVICES)
def test_the_judges_models_agree_with_the_cpu(tiny, device):
    files, texts = Checkpoint("nli", tiny / "nli"), ["a cat", "a large brown dog", "rain"]
    here, full = place(LoadOptions(device=device)), Placement("cpu", "full")
    pairs = [(first, second) for first in texts for second in texts]
    found, expected = (Classifier(files, each).entailment(pairs) for each in (here, full))
    assert found == pytest.approx(expected, abs=0.02)
    vectors = zip(*(Embedder(files, each).embed(texts) for each in (here, full)), strict=True)
    assert all(first @ second > 0.999 for first, second in vectors)


@NO_GPU
def test_a_gpu_is_chosen_and_used_at_half_precision():
    assert place(LoadOptions()) == Placement("cuda:0", "half")


def test_a_static_run_on_the_device_that_is_chosen(tiny, cusp, questions, tmp_path):
    settings = ["--set", f"subagents.*.model={tiny / 'vlm'}", "--set", "opinions=exact"]
    status, _, errors = cusp(
        "run", "scienceqa", "--data", questions, "--out", tmp_path / "run", *settings
    )
    assert status == 0, errors
    assert [trace.rounds[0].scores.models for trace in open_run(tmp_path / "run")] == [3] * 6
