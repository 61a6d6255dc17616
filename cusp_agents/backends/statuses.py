"""What an HTTP status means for a request, and how long the server asks us to wait."""

import math
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from cusp_agents.errors import AccessDenied, BackendError, RequestRejected, TransientError

_PASSING = (408, 409, 425, 429)
# Gemini and Anthropic send these as 400.
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)|pass a valid API key")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low")
_RETRY_DELAY = re.compile(r"""retryDelay\W{1,8}(\d{1,9}(?:\.\d{1,9})?)s""")  # Gemini's


class Refused(RequestRejected):
    """A server's refusal of a request, which may or may not be about that request alone."""

    def same_as(self, other: BaseException) -> bool:
        """Whether `other` says the same, apart from numbers and request ids."""
        ours, theirs = (
            [word for word in re.findall(r"[\w-]+", str(error)) if word.isalpha()]
            for error in (self, other)
        )
        return ours == theirs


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
    if status in (401, 403) or _BAD_KEY.search(message):
        return AccessDenied(f"{said}; check the key in the variable that api_key_env names")
    if status == 402 or _NO_CREDIT.search(message):
        return AccessDenied(f"{said}; add credit to the account, then run the command again")
    if status in _PASSING or status >= 500:
        delay = _RETRY_DELAY.search(message)
        return TransientError(said, float(delay[1]) if delay and wait is None else wait)
    return Refused(said)
