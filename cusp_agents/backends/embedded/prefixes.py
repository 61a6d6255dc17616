"""The keys and values of earlier prompts, so that a new prompt computes only what is new in it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from torch import Tensor

from cusp_agents.backends.embedded.attention import Memory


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
