"""Keeping text that spells a special token, such as "<image>", from becoming that token."""

import re
from typing import Any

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
