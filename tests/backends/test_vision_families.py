"""The current vision families on the embedded backend, each a tiny model of random weights."""

import shutil
import sys
from functools import cache
from importlib import import_module

import pytest

from cusp_agents.backends import Request, Sampling, connect
from cusp_agents.backends.embedded.engines import PlainPixtralProcessor
from cusp_agents.backends.images import prepare_image
from cusp_agents.errors import ModelMissing
from cusp_agents.scenario import ModelSpec
from cusp_agents.scenario.loading import shipped
from tests.backends.tiny_families import FAMILIES, round_to_fp8, write_family

MOON = prepare_image(shipped("scenarios") / "demo" / "moon.png")
DRAWS = tuple(Sampling(number, 1.0, number) for number in range(3))


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return cache(lambda name: write_family(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def strip(tmp_path_factory):
    path = tmp_path_factory.mktemp("pictures") / "strip.png"
    MOON.open().resize((90, 40)).point(lambda level: 255 - level).save(path)
    return prepare_image(path)


async def ask(model, *images, options=(), **fields):
    options = {"device": "cpu", **dict(options)}
    backend = connect(ModelSpec(backend="embedded", model=str(model), options=options))
    draws = await backend.draw(Request("Day or night?", "Be brief.", images, **fields))
    assert [draw.error for draw in draws if draw.status == "failed"] == []
    return draws


async def letters(model, *images, **options):
    fields = {"labels": ("A", "B", "C"), "reply_start": "Answer:", "options": options}
    return (await ask(model, *images, **fields))[0].probabilities


@pytest.mark.parametrize("name", FAMILIES)
async def test_letter_probabilities_depend_on_the_pictures(family, strip, name):
    found = [await letters(family(name), *each) for each in ([], [MOON], [strip], [MOON, strip])]
    assert [sum(each.values()) for each in found] == pytest.approx([1] * 4)
    assert len({round(each["A"], 5) for each in found}) == 4
    assert await letters(family(name), MOON, precision="half") == pytest.approx(found[1], abs=0.1)


@pytest.mark.parametrize("name", FAMILIES)
async def test_samples_made_together_are_those_made_alone(family, strip, name):
    together = await ask(family(name), MOON, strip, draws=DRAWS, max_tokens=6)
    await ask(family(name), max_tokens=1)  # a request with no picture must leave nothing behind
    (alone,) = await ask(family(name), MOON, strip, draws=DRAWS[-1:], max_tokens=6)
    assert alone.text == together[-1].text
    assert len({draw.text for draw in together}) == len(DRAWS)


async def test_fp8_weights_load(family, tmp_path):
    rounded = round_to_fp8(shutil.copytree(family("mistral3"), tmp_path / "fp8"))
    expected = await letters(family("mistral3"), MOON)
    assert await letters(rounded, MOON) == pytest.approx(expected, abs=0.1)


def test_mistrals_inputs_are_those_of_its_own_processor(family, strip, monkeypatch):
    home = "transformers.models.pixtral."
    plain = import_module(home + "image_processing_pil_pixtral")
    monkeypatch.setitem(sys.modules, home + "image_processing_pixtral", plain)
    own = import_module(home + "processing_pixtral").PixtralProcessor
    given = {"text": ["[IMG] and [IMG]?"], "images": [[MOON.open(), strip.open()]]}
    ours, theirs = (
        kind.from_pretrained(family("mistral3"))(**given, return_tensors="pt")
        for kind in (PlainPixtralProcessor, own)
    )
    assert {k: v.tolist() for k, v in ours.items()} == {k: v.tolist() for k, v in theirs.items()}


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Make a folder the one repository of a stand-in hub. Returns the names that get downloaded."""

    from huggingface_hub.utils import filter_repo_objects

    def serve(source):
        fetched = []

        def download(name, allow_patterns, ignore_patterns, **_):
            listing = [path.name for path in source.iterdir()]
            patterns = {"allow_patterns": allow_patterns, "ignore_patterns": ignore_patterns}
            fetched.extend(filter_repo_objects(listing, **patterns))
            for file in fetched:
                shutil.copy(source / file, tmp_path)
            return tmp_path

        monkeypatch.setattr("huggingface_hub.snapshot_download", download)
        return fetched

    return serve


@pytest.mark.parametrize("name", ["qwen3_5", "mistral3", "gemma4"])
async def test_a_download_takes_the_weights_that_the_index_names(family, publish, name):
    fetched = publish(family(name))
    assert await letters(f"tiny/{name}", MOON) == await letters(family(name), MOON)
    assert "consolidated.safetensors" not in fetched


@pytest.mark.parametrize("index", ["[]", '{"weight_map": {}}', '{"weight_map": {"a": "gone"}}'])
async def test_an_index_that_names_no_weights_is_refused(family, publish, tmp_path, index):
    folder = shutil.copytree(family("qwen3_5"), tmp_path / "damaged")
    (folder / "model.safetensors.index.json").write_text(index)
    publish(folder)
    for model in (folder, "tiny/damaged"):
        with pytest.raises(ModelMissing, match="damaged"):
            await ask(model)
