"""Attention over a tree of tokens, which is what lets draws share all that they have in common.

A forward pass takes the new tokens of every request as one flat sequence. The linear layers see
them all at once; attention takes each request's span against that request's `Memory`, under a mask
that shows a token only its own ancestors. No key or value is copied for a draw.
"""

from collections.abc import Hashable, Sequence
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


@dataclass(eq=False)
class _Entry:
    """A prompt. It holds the states from `start` on; those before are its parent's."""

    keys: Sequence[Hashable]
    start: int
    states: Tensor
    parent: "_Entry | None"


def _shared(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


class PrefixCache:
    """A tree of prompts, each token stored once, that drops the least recently used."""

    def __init__(self, budget_bytes: int) -> None:
        self._budget = budget_bytes
        self._entries: dict[_Entry, None] = {}  # oldest first; a parent is after its children

    @property
    def size(self) -> int:
        """The bytes held."""
        return sum(entry.states.nbytes for entry in self._entries)

    def _longest(self, keys: Sequence[Hashable]) -> tuple[_Entry | None, int]:
        best, length = None, 0
        for entry in self._entries:
            if (shared := _shared(entry.keys, keys)) > max(length, entry.start):
                best, length = entry, shared
        return best, length

    def _touch(self, entry: _Entry | None) -> None:
        while entry is not None:
            self._entries.pop(entry, None)
            self._entries[entry] = None
            entry = entry.parent

    def restore(self, keys: Sequence[Hashable], memory: Memory) -> None:
        """Fill the empty `memory` with the longest known prefix of `keys`."""
        entry, end = self._longest(keys)
        self._touch(entry)
        pieces = []
        while entry is not None:
            pieces.append(entry.states[:, :, :, : end - entry.start])
            end = entry.start
            entry = entry.parent
        for piece in reversed(pieces):
            memory.append(piece)

    def store(self, keys: Sequence[Hashable], memory: Memory) -> None:
        """Keep the prompt `keys`, with which `memory` begins, or as much of it as fits."""
        parent, start = self._longest(keys)
        inherited, ancestor = 0, parent
        while ancestor is not None:
            inherited, ancestor = inherited + ancestor.states.nbytes, ancestor.parent
        fitting = (self._budget - inherited) // memory.states[:, :, :, :1].nbytes
        end = min(len(keys), start + fitting)
        if end <= start:
            return
        states = memory.states[:, :, :, start:end]
        self._touch(parent)
        while self.size + states.nbytes > self._budget:
            del self._entries[next(iter(self._entries))]
        self._touch(_Entry(keys[:end], start, states.clone(), parent))
