"""Reasoning in embedded replies. Tiny models run, but a script picks their tokens."""

import itertools
import shutil

import pytest
import torch
from transformers import AutoTokenizer

from cusp_agents.backends import Request, connect
from cusp_agents.backends.embedded import replies
from cusp_agents.backends.embedded.chat import Chat
from cusp_agents.scenario import ModelSpec
from tests.backends.tiny import TEXT, write_checkpoints

MARKS = ["<think>", "</think>", "<|channel>", "<channel|>", "[THINK]", "[/THINK]", "<<", ">>"]
THOUGHT = "Dark.\nNo! "
ROOMY = {"reasoning_room": 100, "prefill": False, "wrappers": [["<<", ">>"]]}


@pytest.fixture(scope="module", params=["llm", "other"])
def models(request, tmp_path_factory):
    """For each engine, a model whose marks are special tokens, and one whose template opens one."""
    folder = write_checkpoints(tmp_path_factory.mktemp("tiny")) / request.param
    path = folder / "tokenizer.json"
    text = path.read_text("utf-8")
    for mark, unused in zip(MARKS, "ĀāĂăĄąĆć", strict=True):
        text = text.replace(f'"{unused}"', f'"{mark}"')
    path.write_text(text, "utf-8")
    tokenizer = AutoTokenizer.from_pretrained(folder, extra_special_tokens=MARKS)
    found = {}
    for name, opening in (("plain", ""), ("opened", "<think>{{ '\n' }}"), ("gemma-4", "")):
        found[name] = shutil.copytree(folder, folder.parent / name)
        tokenizer.chat_template = TEXT + opening
        tokenizer.save_pretrained(found[name])
    return found, tokenizer


@pytest.fixture
def ask(models, monkeypatch):
    """Returns the draw of a model that writes `script`, and the prompt that it was given."""
    folders, tokenizer = models

    async def draw(model, script, family=None, **fields):
        tokens = itertools.chain(tokenizer.encode(script), itertools.repeat(0))
        monkeypatch.setattr(replies, "sample", lambda *_: [next(tokens)])
        prompts, render = [], Chat.render
        monkeypatch.setattr(Chat, "render", lambda *a: prompts.append(render(*a)) or prompts[-1])
        spec = ModelSpec(backend="embedded", model=str(folders[model]), family=family)
        (found,) = await connect(spec).draw(Request("Day?", **{"max_tokens": 8} | fields))
        return found, prompts[0]

    return draw


@pytest.mark.parametrize(
    "block", ["<think>{}</think>", "<|channel>thought\n{}<channel|>", "[THINK]{}[/THINK]", "<<{}>>"]
)
async def test_the_first_sentence_is_the_first_after_the_reasoning(ask, block):
    script = block.format(THOUGHT) + "\nIt is day. The sun is up."
    draw, prompt = await ask("plain", script, ROOMY, one_sentence=True, reply_start="I see")
    assert (draw.status, draw.text) == ("ok", "It is day.")
    assert prompt.endswith("assistant:")


async def test_a_template_that_opens_reasoning_gets_room_and_no_forced_opening(ask):
    draw, prompt = await ask("opened", THOUGHT + "</think>Day.", reply_start="Answer:")
    assert (draw.status, draw.text) == ("ok", "Day.")
    assert prompt.endswith("<think>\n")


@pytest.mark.parametrize(("model", "opening"), [("opened", ""), ("plain", "<think>")])
async def test_reasoning_that_never_ends_is_no_answer(ask, model, opening):
    fields = {"one_sentence": True, "reply_start": "Answer:"}
    draw, _ = await ask(model, opening + THOUGHT, {"reasoning_room": 0}, **fields)
    assert (draw.status, draw.text) == ("empty", "")
    assert "reasoning_room" in draw.error


async def test_only_a_reply_that_reasons_passes_the_limit(ask):
    reasoned, _ = await ask("plain", f"[THINK]{THOUGHT}[/THINK]Day.")
    assert (reasoned.status, reasoned.text) == ("ok", "Day.")
    plain, _ = await ask("plain", THOUGHT)
    assert (plain.status, plain.output_tokens, plain.sent["max_tokens"]) == ("cut_off", 8, 8)


async def test_an_opening_that_only_servers_cannot_force_is_forced(ask):
    draw, _ = await ask("gemma-4", " day<image>.", reply_start="It is")
    assert draw.text == "It is day."


async def test_letters_are_weighed_after_the_templates_reasoning_is_closed(ask):
    draw, prompt = await ask("opened", "", labels=("A", "B"), reply_start="Answer:")
    assert prompt.endswith("<think>\n\n</think>\n\nAnswer:")
    assert sum(draw.probabilities.values()) == pytest.approx(1)


async def test_a_model_about_to_reason_gives_no_letter_probabilities(ask, models, monkeypatch):
    advance, think = replies.Replies.advance, torch.tensor(models[1].encode("<think>"))
    monkeypatch.setattr(
        replies.Replies, "advance", lambda self, row: advance(self, row.index_fill(1, think, 50))
    )
    draw, _ = await ask("plain", "", labels=("A", "B"))
    assert (draw.status, draw.probabilities) == ("failed", None)
    assert "begins by reasoning" in draw.error
