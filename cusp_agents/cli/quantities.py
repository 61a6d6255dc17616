"""Spans of time and sizes, as people type them."""

import re
from collections.abc import Mapping

from cusp_agents.errors import InputError

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}


def _quantity(text: str, units: Mapping[str, int], flag: str, example: str) -> float:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,15})?) ?([a-z]{1,3})", text.strip().lower())
    if not found or found[2] not in units:
        raise InputError(f"{flag} {text[:40]}: write a number and its unit, as in {example}")
    return float(found[1]) * units[found[2]]


def seconds_in(text: str | None, flag: str) -> float | None:
    """The seconds in such as "90m". The unit is needed, as a bare number could be any."""
    return None if text is None else _quantity(text, _SECONDS, flag, "45s, 90m, 2h or 30d")


def bytes_in(text: str | None, flag: str) -> int | None:
    """The bytes in such as "2GB"."""
    return None if text is None else int(_quantity(text, _BYTES, flag, "500MB or 2GB"))
