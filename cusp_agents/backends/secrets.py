"""Keys: read from the environment when needed, and removed from whatever a server echoes."""

import os

from cusp_agents.errors import AccessDenied
from cusp_agents.support.secrecy import HIDDEN, SHORTEST_KEY, remember, scrubbed
from cusp_agents.support.text import encodable, one_line

_ERROR_CHARS = 600


def read_key(variable: str) -> str:
    """The key in the environment variable `variable`."""
    key = os.environ.get(variable, "").strip()
    if not key:
        raise AccessDenied(f"the variable {variable} holds no key: export {variable}=YOUR_KEY")
    if not (key.isascii() and key.isprintable()):
        raise AccessDenied(f"the key in {variable} has characters that no key has: copy it again")
    remember(key)
    return key


def hide(text: str, key: str | None) -> str:
    """`text` without `key`."""
    return text.replace(key, HIDDEN) if key and len(key) >= SHORTEST_KEY else text


def safe_message(text: str, variable: str | None = None) -> str:
    """An error text fit to store and print: one short line, with no key in it."""
    line = one_line(encodable(scrubbed(hide(text, os.environ.get(variable or "", "").strip()))))
    if len(line) <= _ERROR_CHARS:
        return line
    return f"{line[: _ERROR_CHARS // 2]} … {line[-_ERROR_CHARS // 2 :]}"  # a remedy comes last
