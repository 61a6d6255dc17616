"""Reading the JSON in a reply, which may be a little off."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from cusp_agents.replies.markup import SECOND_THOUGHTS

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
_OPENING = re.compile(r"""\{\s{0,200}(?:["'}/]|\w{1,80} ?:)""")
_PIECE = re.compile(
    r"""(?s:"(?:[^"\\]|\\.)*+"?)|'(?P<single>(?:[^'\\\n]|\\.){0,2000}+)'|[{}]"""
    r"|(?P<idle>//[^\n]*|,(?=\s{0,200}+(?://[^\n]{0,200}\s{0,200})?[}\]]))"
    r"|(?P<key>\b[^\W\d]\w{0,80})(?= ?:)|\w+"
)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def _mend_backslashes(text: str) -> str:
    return _BACKSLASH.sub(lambda found: "\\\\" if found[1] else found[0], text)


@cache
def _key(name: str) -> re.Pattern[str]:
    quoted = rf"""(?<!\\)["'“]{re.escape(name)}["'”]"""
    return re.compile(rf"(?:{quoted}|[{{,]\s{{0,20}}{re.escape(name)}) ?:\s{{0,20}}", re.IGNORECASE)


def _as_strict_json(piece: re.Match[str]) -> str:
    if piece["single"] is not None:
        return '"' + re.sub(r'(?<!\\)"', r"\"", piece["single"].replace("\\'", "'")) + '"'
    if piece["key"]:
        return f'"{piece["key"]}"'
    return "" if piece["idle"] else _PYTHON_WORDS.get(piece[0], piece[0])


def _decode(text: str) -> dict[str, object] | None:
    """Decode an object, even with Python's quotes and words, comments or a last comma."""
    for attempt in (str, partial(_PIECE.sub, _as_strict_json)):
        with suppress(ValueError, RecursionError):
            return dict(_DECODER.decode(attempt(_mend_backslashes(text))))
    return None


def _outer_braces(reply: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each outermost pair of braces. An unclosed one reaches to the end."""
    position = 0
    while opening := _OPENING.search(reply, position):
        depth, position = 0, len(reply)
        for piece in _PIECE.finditer(reply, opening.start()):
            depth += {"{": 1, "}": -1}.get(piece[0], 0)
            if depth == 0:
                position = piece.end()
                break
        yield opening.start(), position


def _is_template(text: str) -> bool:
    return bool(re.search(r": ?(?:\.\.\.|<)", text)) and _decode(text) is None


def object_in(reply: str) -> dict[str, object] | None:
    """Return the one object in `reply`, whatever fences and remarks surround it.

    None if there are several that differ, or if the reply takes its object back.
    """
    spans = [span for span in _outer_braces(reply) if not _is_template(reply[slice(*span)])]
    if not spans or SECOND_THOUGHTS.search(reply, spans[-1][1]):
        return None
    *earlier, last = (_decode(reply[start:end]) for start, end in spans)
    return last if all(each in (None, last) for each in earlier) else None


def field_in(reply: str, name: str) -> str | None:
    """Read the text, number or truth value under `name`. It need only be whole itself."""
    if name in (fields := object_in(reply) or {}):
        value = fields[name]
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return str(value) if isinstance(value, str | int | float) else None
    given = [_VALUE.match(reply, key.end()) for key in islice(_key(name).finditer(reply), 8)]
    found = given[0] if given else None
    if found is None or any(other and other[0] != found[0] for other in given):
        return None
    if found[3]:
        return None if found[3] in ("null", "None") else found[3]
    quoted = re.sub(r'(?<!\\)"', r"\"", found[2].replace("\\'", "'"))
    with suppress(ValueError):
        return str(_DECODER.decode(f'"{_mend_backslashes(quoted)}"'))
    return None


def opens_object(reply: str) -> bool:
    """Tell whether `reply` sets out to be a JSON object, so that its words are no prose."""
    return re.search(r"""(?:^|\n)[`\s]{0,9}(?:json\s{0,9})?\{\s{0,20}["']""", reply) is not None
