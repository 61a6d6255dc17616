"""What an HTTP status means for a request, and how long the server asks us to wait."""

import math
import ssl
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from cusp_agents.errors import AccessDenied, BackendError, RequestRejected, TransientError

_PASSING = (408, 409, 425, 429)


@cache
def tls_context() -> ssl.SSLContext:
    """One context for all clients: making one reads every certificate again."""
    return httpx.create_ssl_context()


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """The seconds in `retry-after-ms` or `Retry-After`, which may also be a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return seconds
    with suppress(ValueError, TypeError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return None


def status_error(url: str, status: int, message: str, wait: float | None = None) -> BackendError:
    """The error for a status that the backend has no reading of its own for."""
    said = f"{url} answered {status}: {message}"
    if status in (401, 403):
        return AccessDenied(f"{said}; check the key in the variable that api_key_env names")
    if status == 402 or "insufficient_quota" in message:
        return AccessDenied(f"{said}; add credit to the account, then run the command again")
    if status in _PASSING or status >= 500:
        return TransientError(said, wait)
    return RequestRejected(said)
