"""Keeping secrets out of what is stored: options by an allow-list, error texts by scrubbing."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

HIDDEN = "[key]"
SHORTEST_KEY = 8  # anything shorter is a placeholder, such as EMPTY, and may be a real word

_WITHHELD = "[withheld"
# The options whose text is stored. Numbers and switches are, unless they are under a credential.
_HARMLESS = {
    *("device", "precision", "revision", "think", "keep_alive", "server", "omit", "providers"),
    *("class", "reasoning_effort", "effort", "verbosity", "service_tier", "stop"),
}
_CREDENTIAL = re.compile(
    r"key(?!word)|token$|secret|passw|credential|auth(?!or$)|header|cookie|signature", re.IGNORECASE
)
_RANDOM_LOOKING = re.compile(r"(?=\D*\d)[\w+=.~-]{16,}")
_KEY_VARIABLE = re.compile(r"(API_?KEY|_KEY|_TOKEN|_SECRET|PASSWORD)$")
_KEY_LIKE = re.compile(
    r"\bBearer\s+[\w.~+/=*-]{8,}"
    r"|\b(?:sk-|AIza|hf_(?=[A-Za-z0-9]{30})|gsk_|xai-)[\w*.-]{8,}"  # also echoed as "sk-abc***xyz"
    r"|(?<=://)[^\s/@:]{1,200}:[^\s/@]{1,200}(?=@)"
)
_ASSIGNED = re.compile(
    r"""((?:api.?key|[?&]key|secret(?:.?key)?|password|token)"""
    r"""['"]? ?(?:=|(?<=['"]):|(?<=key):) ?['"]?)"""
    r"[\w.~+/=*-]{8,}",
    re.IGNORECASE,
)

# The parts of a url's path that are stored. Gateways take a token as any other part.
_PLAIN_PATH = re.compile(r"(/+(v\d+\w{0,6}|api|openai|ollama|anthropic|inference|compat\w*))*/*")
_URL = re.compile(r"(?:\w+://)?(?:(?P<user>[^/]*)@)?[^/?#]*(?P<rest>.*)", re.DOTALL)

_known: set[str] = set()  # every secret that this process has been given


def remember(secret: str) -> None:
    """Have `scrubbed` remove `secret` from now on."""
    if len(secret) >= SHORTEST_KEY:
        _known.add(secret)


def _secret_parts(url: str) -> list[str]:
    """List what may be a token in `url`: its user, and all after the host unless that is plain."""
    parts = _URL.fullmatch(url.strip())
    assert parts is not None  # every part is optional
    found = [parts["user"]] if parts["user"] else []
    if not _PLAIN_PATH.fullmatch(rest := parts["rest"]):
        pieces = [
            each for each in re.split("[/?#&=]", rest) if not _PLAIN_PATH.fullmatch(f"/{each}")
        ]
        found += [rest.rstrip("/"), *pieces, *map(unquote, pieces)]
    return found


def remember_url(url: str) -> None:
    """Remember the parts of a server's url that may be secrets, so that no error repeats them."""
    for part in _secret_parts(url):
        remember(part)


def scrubbed(text: str) -> str:
    """`text` without the secrets of this process and its environment, or anything like a key."""
    exported = (os.getenv(name, "").strip() for name in os.environ if _KEY_VARIABLE.search(name))
    host = _secret_parts(os.getenv("OLLAMA_HOST", ""))
    for secret in sorted({*_known.copy(), *exported, *host}, key=len, reverse=True):
        if len(secret) >= SHORTEST_KEY:
            text = text.replace(secret, HIDDEN)
    return _ASSIGNED.sub(rf"\1{HIDDEN}", _KEY_LIKE.sub(HIDDEN, text))


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, path)
    else:
        yield path, value


def _is_credential(path: tuple[str, ...]) -> bool:
    return any(map(_CREDENTIAL.search, path))


def remember_options(options: Mapping[str, Any]) -> None:
    """Remember the values that may be secrets, so that no error can repeat them."""
    for path, value in _leaves(options):
        if isinstance(value, str) and path[-1] not in _HARMLESS and not _is_withheld(value):
            for text in (value, *value.split()[-1:]):  # "Basic abc" may come back as "abc"
                if _is_credential(path) or _RANDOM_LOOKING.fullmatch(text):
                    remember(text)


def _is_withheld(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_WITHHELD)


def withheld_option(options: Mapping[str, Any]) -> str | None:
    """The name of an option that was read back from a run without its value."""
    return next((".".join(path) for path, value in _leaves(options) if _is_withheld(value)), None)


def _stored(value: Any, path: tuple[str, ...]) -> Any:
    if value is None or isinstance(value, bool) or _is_withheld(value):
        return value
    if _is_credential(path):  # with no digest: a new key changes no reply
        return f"{_WITHHELD}]"
    leaves = list(_leaves(value, path))
    if all(at[-1] in _HARMLESS or not isinstance(leaf, str) for at, leaf in leaves):
        return value
    digest = hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
    return f"{_WITHHELD} {digest[:8]}]"


def _stored_url(value: Any) -> Any:
    if isinstance(value, list):
        return [_stored_url(each) for each in value]
    return f"{_WITHHELD}]" if isinstance(value, str) and _secret_parts(value) else value


def storable(settings: Mapping[str, Any], path: tuple[str, ...] = ()) -> dict[str, Any]:
    """`settings`, nested or by dotted key, with only the harmless values of its `options` tables.

    A digest stands for any other, so that a change still shows. A url that may hold a token is
    withheld too. Doing this twice changes nothing.
    """
    stored = {}
    for key, value in settings.items():
        place = (*path, *key.split("."))
        tables = place[2:] if place[0] == "subagents" else place  # one may be named "options"
        if isinstance(value, Mapping):
            stored[key] = storable(value, place)
        elif "options" in tables[:-1]:
            stored[key] = _stored(value, tables[tables.index("options") + 1 :])
        elif place[-1] == "url":
            stored[key] = _stored_url(value)
        else:
            stored[key] = value
    return stored
