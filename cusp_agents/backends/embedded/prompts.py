"""A request as the decoder's input, each image having been encoded once."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from cusp_agents.backends.base import Request
from cusp_agents.backends.embedded.chat import Chat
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
