"""Keys: read from the environment when needed, and removed from whatever a server echoes."""

import os
import re

from cusp_agents.errors import AccessDenied
from cusp_agents.support.text import encodable, one_line

_ERROR_CHARS = 600
_SHORTEST_KEY = 8  # anything shorter is a placeholder, such as EMPTY, and may be a real word
_KEY_VARIABLE = re.compile(r"(API_?KEY|_TOKEN|_SECRET)$")
# Servers also echo a key in part, as in "sk-abc***xyz".
_KEY_LIKE = re.compile(r"\bBearer\s+[\w.~+/=*-]{8,}|\bsk-[\w*.-]{8,}")
HIDDEN = "[key]"


def read_key(variable: str) -> str:
    """The key in the environment variable `variable`."""
    key = os.environ.get(variable, "").strip()
    if not key:
        raise AccessDenied(f"the variable {variable} holds no key: export {variable}=YOUR_KEY")
    if not (key.isascii() and key.isprintable()):
        raise AccessDenied(f"the key in {variable} has characters that no key has: copy it again")
    return key


def hide(text: str, key: str | None) -> str:
    """`text` without `key`."""
    return text.replace(key, HIDDEN) if key and len(key) >= _SHORTEST_KEY else text


def safe_message(text: str, variable: str | None = None) -> str:
    """An error text fit to store and print: one short line, with no key in it."""
    for name in list(os.environ):
        if name == variable or _KEY_VARIABLE.search(name):
            text = hide(text, os.environ.get(name, "").strip())
    line = one_line(encodable(_KEY_LIKE.sub(HIDDEN, text)))
    if len(line) <= _ERROR_CHARS:
        return line
    return f"{line[: _ERROR_CHARS // 2]} … {line[-_ERROR_CHARS // 2 :]}"  # a remedy comes last
