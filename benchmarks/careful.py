"""A peer of the embedded backend: `transformers` as a careful user would write it.

The model's own layers, attention and cache; each picture encoded once; one prefill for all the
draws of a request, which are sampled in a batch that finished replies leave. Prompts, sampling and
stopping are ours, so that both sides do the same work.
"""

import time
from functools import cache
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from cusp_agents.backends import Request
from cusp_agents.backends.embedded import worker
from cusp_agents.backends.embedded.chat import Chat
from cusp_agents.backends.embedded.replies import Replies
from cusp_agents.backends.embedded.tree import PromptEncoder
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.families import Family
from cusp_agents.scenario import ModelSpec


@cache
def _load(name: str, dtype: str) -> tuple[Any, Chat, PromptEncoder]:
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=dtype).eval()
    chat = Chat(processor.tokenizer, processor, model, Family(prefill=True))
    return model, chat, PromptEncoder(model, chat)


class Careful:
    """SmolVLM in the torch type that the option `dtype` names."""

    batch_size, concurrency = 64, 1

    def __init__(self, spec: ModelSpec) -> None:
        self._name, self._dtype = spec.model, str(spec.options["dtype"])

    def _generate(self, request: Request) -> list[Draw]:
        started = time.perf_counter()
        model, chat, prompts = _load(self._name, self._dtype)
        with torch.inference_mode():
            embeddings = prompts.encode(request).embeddings
            replies = Replies(chat, request, len(embeddings))
            output = model(inputs_embeds=embeddings[None], logits_to_keep=1)
            batch, rows = replies.growing, [0] * len(replies.all)
            replies.advance(output.logits[rows, -1])
            while growing := replies.growing:
                kept = [row for row, reply in zip(rows, batch, strict=True) if reply in growing]
                if kept != [*range(len(output.logits))]:
                    output.past_key_values.batch_select_indices(torch.tensor(kept))
                tokens = torch.tensor([reply.tokens[-1:] for reply in growing])
                output = model(input_ids=tokens, past_key_values=output.past_key_values)
                batch, rows = growing, [*range(len(growing))]
                replies.advance(output.logits[:, -1])
        return replies.draws(time.perf_counter() - started)

    async def draw(self, request: Request) -> list[Draw]:
        return await worker.compute(lambda: self._generate(request))

    async def describe(self) -> ModelInfo:
        return ModelInfo(backend="careful", model=self._name, vision=True)

    async def aclose(self) -> None:
        """There is nothing to release."""
