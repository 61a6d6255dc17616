"""The fast engine: one prefill for a request, one row for each distinct reply so far."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from cusp_agents.backends.base import Request
from cusp_agents.backends.embedded.attention import IMPLEMENTATION, Memory, PrefixCache, Segment
from cusp_agents.backends.embedded.chat import Chat
from cusp_agents.backends.embedded.options import ChatOptions
from cusp_agents.backends.embedded.replies import Replies
from cusp_agents.backends.embedded.worker import Job
from cusp_agents.backends.images import Image

_IMAGES_KEPT = 64


@dataclass(frozen=True)
class Encoded:
    """The input vectors, and for each a key that is equal only where the vectors are."""

    keys: list[Hashable]
    embeddings: Tensor


class PromptEncoder:
    """For text-only models, and for Idefics3, whose images are vectors set among the tokens'."""

    def __init__(self, model: Any, chat: Chat) -> None:
        self._model = model
        self._chat = chat
        self._image = lru_cache(_IMAGES_KEPT)(self._encode_image)

    def embed(self, tokens: list[int]) -> Tensor:
        """The input vectors of `tokens`."""
        table = self._model.get_input_embeddings()
        return table(torch.tensor(tokens, dtype=torch.long, device=table.weight.device))

    def encode(self, request: Request) -> Encoded:
        """The whole prompt of `request`."""
        tokens = self._chat.encode(self._chat.render(request))
        self._chat.room(len(tokens), request)  # refuse an over-long prompt before any work
        parts = []
        for image in request.images:
            place = tokens.index(self._model.config.image_token_id)
            parts += [self._text(tokens[:place]), self._image(image)]
            tokens = tokens[place + 1 :]
        parts.append(self._text(tokens))
        keys = [key for part in parts for key in part.keys]
        return Encoded(keys, torch.cat([part.embeddings for part in parts]))

    def _text(self, tokens: list[int]) -> Encoded:
        return Encoded(list(tokens), self.embed(tokens))

    def _encode_image(self, image: Image) -> Encoded:
        processor = self._chat.processor
        inputs = processor(
            text=processor.image_token,
            images=[image.open()],
            add_special_tokens=False,
            return_tensors="pt",
        ).to(self._model.device)
        features = self._model.model.get_image_features(
            inputs["pixel_values"], inputs.get("pixel_attention_mask"), return_dict=True
        ).pooler_output
        tokens = inputs["input_ids"][0]
        embeddings = self.embed(tokens.tolist())
        embeddings[tokens == self._model.config.image_token_id] = features[0].to(embeddings.dtype)
        return Encoded([image.sha256] * len(tokens), embeddings)


_DECODERS = ("llama", "mistral", "qwen2", "qwen3")
_VISION = ("idefics3", "smolvlm")
_PREFILL_TOKENS = 1024  # in one pass: bounds the memory that a long prompt takes


def suits(config: Any) -> bool:
    """Whether every layer attends to the whole past, at positions that mean the same always."""
    text = config.get_text_config()
    rope = (getattr(text, "rope_parameters", None) or {}).get("rope_type", "default")
    return (
        (text is config or config.model_type in _VISION)
        and text.model_type in _DECODERS
        and getattr(text, "sliding_window", None) is None
        and rope not in ("dynamic", "longrope")
    )


class _Tree:
    """A request being decoded. Its branches are the distinct histories of its growing replies."""

    def __init__(self, job: Job, replies: Replies, memory: Memory) -> None:
        self.job = job
        self.replies = replies
        self.memory = memory
        self.seconds = 0.0
        self._position = memory.length
        self._rows = [0] * len(replies.all)  # each growing reply's branch
        self._visible = torch.ones(1, memory.length, dtype=torch.bool, device=memory.states.device)

    def advance(self, logits: Tensor) -> None:
        """Extend every growing reply. `logits` has a row for each branch."""
        before = self.replies.growing
        self.replies.advance(logits[self._rows])
        pairs = zip(self._rows, before, strict=True)
        self._rows = [row for row, reply in pairs if reply.status is None]

    def branch(self, embed: Callable[[list[int]], Tensor]) -> Segment:
        """The tokens just drawn, each once however many replies drew it after the same history."""
        branches: dict[tuple[int, int], int] = {}
        self._rows = [
            branches.setdefault((row, reply.tokens[-1]), len(branches))
            for row, reply in zip(self._rows, self.replies.growing, strict=True)
        ]
        count = len(branches)
        itself = torch.eye(count, dtype=torch.bool, device=self._visible.device)
        self._visible = torch.cat([self._visible[[row for row, _ in branches]], itself], 1)
        positions = [self._position] * count
        self._position += 1
        embeddings = embed([token for _, token in branches])
        slots = self.memory.claim(count)
        return Segment(self.memory, slots, embeddings, positions, self._visible, outputs=count)


class TreeEngine:
    """Decodes all waiting requests together; one that arrives joins at the next token."""

    def __init__(self, model: Any, chat: Chat, options: ChatOptions) -> None:
        self._chat = chat
        self._batch_requests = options.batch_requests
        self._prompts = PromptEncoder(model, chat)
        self._prefixes = PrefixCache(options.cache_mb * 2**20)
        self._decoder = getattr(model.model, "text_model", model.model)
        self._head = model.lm_head
        config = self._decoder.config
        config._attn_implementation = IMPLEMENTATION
        channels = self._decoder.layers[0].self_attn.head_dim
        self._no_states = self._prompts.embed([]).new_empty(
            config.num_hidden_layers, 2, config.num_key_value_heads, 0, channels
        )

    def serve(self, take: Callable[[], Job | None]) -> None:
        """Finish or fail the jobs that `take` gives, until it has no more."""
        trees: list[_Tree] = []
        with torch.inference_mode():
            while True:
                if len(trees) < self._batch_requests and (job := take()):
                    try:
                        trees.append(self._prefill(job))
                    except Exception as error:
                        job.fail(error)
                elif trees:
                    self._step(trees)
                else:
                    return
                trees = [tree for tree in trees if not self._settle(tree)]

    @staticmethod
    def _settle(tree: _Tree) -> bool:
        if not tree.replies.growing:
            tree.job.finish(tree.replies.draws(tree.seconds))
        return tree.job.result.done()

    def _prefill(self, job: Job) -> _Tree:
        started = time.perf_counter()
        prompt = self._prompts.encode(job.request)
        length = len(prompt.keys)
        replies = Replies(self._chat, job.request, length)
        memory = Memory(self._no_states, length)
        self._prefixes.restore(prompt.keys[:-1], memory)  # the last token must give its logits
        while memory.length < length:
            slots = memory.claim(min(_PREFILL_TOKENS, length - memory.length))
            order = torch.arange(slots.stop, device=memory.states.device)
            visible = order[slots, None] >= order
            positions = range(slots.start, slots.stop)
            span = Segment(memory, slots, prompt.embeddings[slots], positions, visible, outputs=1)
            (logits,) = self._forward([span])
        self._prefixes.store(prompt.keys, memory)
        tree = _Tree(job, replies, memory)
        tree.advance(logits)
        tree.seconds = time.perf_counter() - started
        return tree

    def _step(self, trees: Sequence[_Tree]) -> None:
        started = time.perf_counter()
        try:
            outputs = self._forward([tree.branch(self._prompts.embed) for tree in trees])
            for tree, logits in zip(trees, outputs, strict=True):
                tree.advance(logits)
        except Exception as error:
            for tree in trees:
                tree.job.fail(error)
        share = (time.perf_counter() - started) / len(trees)
        for tree in trees:
            tree.seconds += share

    def _forward(self, spans: Sequence[Segment]) -> Sequence[Tensor]:
        embeddings = torch.cat([span.embeddings for span in spans])
        positions = [position for span in spans for position in span.positions]
        hidden = self._decoder(
            inputs_embeds=embeddings[None],
            position_ids=torch.tensor([positions], device=embeddings.device),
            use_cache=False,
            spans=spans,
        ).last_hidden_state[0]
        pieces = hidden.split([len(span.positions) for span in spans])
        wanted = [piece[-span.outputs :] for piece, span in zip(pieces, spans, strict=True)]
        return list(self._head(torch.cat(wanted)).split([span.outputs for span in spans]))
