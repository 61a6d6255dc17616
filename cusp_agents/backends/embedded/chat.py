"""A chat model's side of the text: its template, its special tokens and its reasoning."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from cusp_agents.backends.adaptation import FOUND_ROOM
from cusp_agents.backends.base import Request
from cusp_agents.errors import RequestRejected
from cusp_agents.replies.families import Family, shipped_families
from cusp_agents.replies.reasoning import outside_reasoning
from cusp_agents.support.text import encodable

_MARKUP = re.compile(r"<\|.+\|>|<.*(image|img|video|audio|turn).*>")


class Escaper:
    """Breaks each special token in a text with a zero-width space.

    This survives chat templates and processors, which see the prompt only as one string.
    """

    def __init__(self, tokenizer: Any) -> None:
        added = tokenizer.added_tokens_decoder.values()
        names = {each.content for each in added if each.special or _MARKUP.fullmatch(each.content)}
        names = {name for name in (*names, *tokenizer.all_special_tokens) if len(name) > 1}
        self._starts = re.compile(f"(?={'|'.join(map(re.escape, names)) or '(?!)'})(.)", re.DOTALL)

    def __call__(self, text: str) -> str:
        return self._starts.sub("\\1\u200b", encodable(text))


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


class Chat:
    """Turns requests into text and tokens. `processor` is None for a text-only model."""

    def __init__(self, tokenizer: Any, processor: Any, model: Any, family: Family) -> None:
        self.tokenizer = tokenizer
        self.processor = processor
        self._escape = Escaper(tokenizer)
        ends = model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]
        self.end_tokens = frozenset(token for token in ends if token is not None)
        config = model.config.get_text_config()
        self._context: int | None = getattr(config, "max_position_embeddings", None)
        self._prefill = family.prefill is not False
        self.thinking = Thinking(family, tokenizer, self._apply_template("", "Hello.", 0))

    def start(self, request: Request) -> str:
        """How the reply is made to begin. Nothing is forced on a model that is reasoning."""
        forced = bool(request.labels) if self.thinking.opened else self._prefill
        return request.reply_start if forced else ""

    def render(self, request: Request) -> str:
        """The text that the model continues. Its reply's start has no space at the end."""
        system, prompt = self._escape(request.system), self._escape(request.prompt)
        try:
            text = self._apply_template(system, prompt, len(request.images))
        except TemplateError:  # some templates have no system role
            text = self._apply_template("", f"{system}\n\n{prompt}", len(request.images))
        if request.labels:  # one forward pass leaves no time to reason
            text += self.thinking.closing
        start = self._escape(self.start(request)).rstrip(" ")
        gap = " " if text.endswith(":") and start[:1].strip() else ""
        return text + gap + start

    def _apply_template(self, system: str, prompt: str, images: int) -> str:
        def turn(role: str, text: str, images: int = 0) -> dict[str, object]:
            parts = [*[{"type": "image"}] * images, {"type": "text", "text": text}]
            return {"role": role, "content": text if self.processor is None else parts}

        turns = [*([turn("system", system)] if system else []), turn("user", prompt, images)]
        template = self.processor or self.tokenizer
        # A reply that opens with the model's reasoning would spend its few tokens on that.
        flags = (
            {"enable_thinking": False} if "enable_thinking" in str(template.chat_template) else {}
        )
        return str(
            template.apply_chat_template(turns, add_generation_prompt=True, tokenize=False, **flags)
        )

    def encode(self, text: str) -> list[int]:
        """The tokens of `text`, with nothing added."""
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def reply(self, start: str, tokens: Sequence[int]) -> str:
        """The text of a reply that was made to begin with `start`, with its reasoning."""
        # Some tokenizers drop the space that opens a text, so decode after a token of our own.
        lead = self.encode("a")
        shown = [token for token in tokens if token not in self.thinking.hidden]
        known, whole = (
            self.tokenizer.decode(
                ids, skip_special_tokens=False, clean_up_tokenization_spaces=False
            )
            for ids in (lead, [*lead, *shown])
        )
        rest = str(whole[len(known) :])
        return (start.rstrip(" ") if rest.startswith(" ") else start) + rest

    def room(self, prompt_tokens: int, request: Request) -> int:
        """How many tokens a reply to a prompt of this length may have, reasoning included."""
        wanted = request.max_tokens + self.thinking.room
        if self._context is None:
            return wanted
        if prompt_tokens >= self._context:
            raise RequestRejected(
                f"the prompt has {prompt_tokens} tokens and the model's context holds "
                f"{self._context}: shorten it, or choose a model with a longer context"
            )
        return min(wanted, self._context - prompt_tokens)

    def label_tokens(self, labels: Sequence[str]) -> dict[str, list[int]]:
        """The tokens that begin each label, with and without a space before it."""
        found = {}
        for label in labels:
            spellings = (self.encode(gap + self._escape(label.strip())) for gap in ("", " "))
            firsts = {tokens[0] for tokens in spellings if tokens}
            found[label] = sorted(token for token in firsts if self.reply("", [token]).strip())
        every = [token for tokens in found.values() for token in tokens]
        if len(set(every)) < len(every) or not all(found.values()):
            raise RequestRejected(
                "the labels do not each begin with a token of their own: use single letters"
            )
        return found
