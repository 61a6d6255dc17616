"""What a model's reasoning asks of its prompts and tokens, from its template and its family."""

from typing import Any

from cusp_agents.backends.adapting import FOUND_ROOM
from cusp_agents.replies.families import Family, shipped_families
from cusp_agents.replies.reasoning import outside_reasoning


class Thinking:
    """How one model reasons. `prompt` is any prompt in its chat template.

    Attributes:
        opened: The mark with which the template begins the model's reasoning, if it does.
        closing: The text that ends such reasoning before it has begun.
        room: Tokens that a reply with reasoning gets beyond its limit.
        hidden: The special tokens that are no part of a mark, and so no part of a reply's text.
        openers: The tokens with which the model itself begins to reason.
    """

    def __init__(self, family: Family, tokenizer: Any, prompt: str) -> None:
        self._wrappers = family.wrappers
        pairs = [pair for one in (family, *shipped_families().values()) for pair in one.wrappers]
        left_open = (pair for pair in pairs if prompt.rstrip().endswith(pair[0]))
        self.opened, closing = next(left_open, ("", ""))
        self.closing = closing and f"\n{closing}\n\n"
        self.room = FOUND_ROOM if family.reasoning_room is None else family.reasoning_room
        added, special = tokenizer.added_tokens_decoder, set(tokenizer.all_special_ids)
        self.hidden = frozenset(
            token
            for token, each in added.items()
            if (each.special or token in special)
            and not any(each.content in mark for pair in pairs for mark in pair)
        )
        self.openers = frozenset(
            token
            for token, each in added.items()
            if any(opening.startswith(each.content) for opening, _ in pairs)
        )

    def found_in(self, reply: str) -> bool:
        """Whether `reply` has reasoning, finished or not."""
        return bool(self.opened) or self.without(reply) != reply

    def without(self, reply: str) -> str:
        """`reply` less its reasoning, with the white space at its end that can close a sentence."""
        reply = self.opened + reply
        return "".join(reply[start:end] for start, end in outside_reasoning(reply, self._wrappers))
