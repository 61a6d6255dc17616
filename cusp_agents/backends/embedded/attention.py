"""Attention over a tree of tokens, which is what lets draws share all that they have in common.

A forward pass takes the new tokens of every request as one flat sequence. The linear layers see
them all at once; attention takes each request's span against that request's `Memory`, under a mask
that shows a token only its own ancestors. No key or value is copied for a draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

IMPLEMENTATION = "cusp_tree"
_SPARE = 64  # slots added beyond the need, so that decoding seldom reallocates


class Memory:
    """The keys and values of one request, as [layer, key or value, head, slot, channel]."""

    def __init__(self, empty: Tensor, expected: int) -> None:
        self.states = empty
        self.length = 0
        self._reserve(expected)

    def _reserve(self, slots: int) -> None:
        layers, _, heads, _, channels = self.states.shape
        grown = self.states.new_empty(layers, 2, heads, slots + _SPARE, channels)
        grown[:, :, :, : self.length] = self.states[:, :, :, : self.length]
        self.states = grown

    def claim(self, count: int) -> slice:
        """The next `count` slots."""
        if self.length + count > self.states.shape[3]:
            self._reserve((self.length + count) * 5 // 4)
        self.length += count
        return slice(self.length - count, self.length)

    def append(self, states: Tensor) -> None:
        """Take over keys and values that were computed earlier."""
        slots = self.claim(states.shape[3])
        self.states[:, :, :, slots] = states


@dataclass(frozen=True)
class Segment:
    """One request's tokens in a forward pass."""

    memory: Memory
    slots: slice
    embeddings: Tensor  # [token, channel]
    positions: Sequence[int]
    visible: Tensor  # [token, slot]: whether the token attends to the slot
    outputs: int  # how many of the last tokens need logits


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    spans: Sequence[Segment],
    **_: object,
) -> tuple[Tensor, None]:
    outputs = []
    start = 0
    for span in spans:
        own = slice(start, start := start + len(span.positions))
        keys, values = span.memory.states[module.layer_idx, :, None, :, : span.slots.stop]
        keys[:, :, span.slots] = key[:, :, own]
        values[:, :, span.slots] = value[:, :, own]
        outputs.append(
            scaled_dot_product_attention(
                query[:, :, own], keys, values, span.visible, scale=scaling, enable_gqa=True
            )
        )
    return (torch.cat(outputs, 2) if len(outputs) > 1 else outputs[0]).transpose(1, 2), None


AttentionInterface.register(IMPLEMENTATION, _attend)
