"""Reading one field of a reply that should be a JSON object, and may be a little off."""

import json
import re
from contextlib import suppress
from functools import cache

_DECODER = json.JSONDecoder(strict=False)
# A backslash of LaTeX. JSON would refuse that of \alpha, and read that of \frac as a form feed.
_BACKSLASH = re.compile(
    r"""\\(?:["\\/]|u[0-9a-fA-F]{4}|n(?!(?:u|eq?|abla|ot)\b)|r(?!ho\b|ight|angle|m\b)"""
    r"""|t(?!heta|imes|ext|frac|ilde|riangle|(?:an|au|o)\b))|(\\)"""
)
_AFTER_VALUE = r"""(?=[ \t]{0,9}(?:[}\n]|$|,\s{0,20}(?:\}|$|["']\w{0,40}$|["']?\w{1,40}["']?:)))"""
_VALUE = re.compile(
    rf"""(["'“])(.*?)(?<!\\)(?:\1|”){_AFTER_VALUE}|(-?[\d.]{{1,40}}|\w{{1,5}})(?=\s{{0,9}}[,}}])""",
    re.DOTALL,
)


def _mended(text: str) -> str:
    return _BACKSLASH.sub(lambda found: "\\\\" if found[1] else found[0], text)


@cache
def _key(name: str) -> re.Pattern[str]:
    quoted = rf"""(?<!\\)["'“]{re.escape(name)}["'”]"""
    return re.compile(rf"(?:{quoted}|[{{,]\s{{0,20}}{re.escape(name)}) ?:\s{{0,20}}", re.IGNORECASE)


def object_in(reply: str) -> dict[str, object] | None:
    """The first JSON object in `reply`, whatever fences and remarks surround it."""
    if (start := reply.find("{")) >= 0:
        with suppress(ValueError, RecursionError):
            return dict(_DECODER.raw_decode(_mended(reply[start:]))[0])
    return None


def field_in(reply: str, name: str) -> str | None:
    """The text, number or truth value under `name`. It need only be whole itself."""
    if name in (fields := object_in(reply) or {}):
        value = fields[name]
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return str(value) if isinstance(value, str | int | float) else None
    key = _key(name).search(reply)
    if key is None or (found := _VALUE.match(reply, key.end())) is None:
        return None
    if found[3]:
        return None if found[3] in ("null", "None") else found[3]
    quoted = re.sub(r'(?<!\\)"', r"\"", found[2].replace("\\'", "'"))
    with suppress(ValueError):
        return str(_DECODER.decode(f'"{_mended(quoted)}"'))
    return None


def opens_object(reply: str) -> bool:
    """Whether `reply` sets out to be a JSON object, so that its words are not meant as prose."""
    return re.search(r"""(?:^|\n)[`\s]{0,9}(?:json\s{0,9})?\{\s{0,20}["']""", reply) is not None
