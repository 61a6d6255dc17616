"""Talking to a server: its key, its connections, and what each of its faults means."""

import math
import os
import re
import ssl
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, Generic, TypeVar

import httpx

from cusp_agents.backends.base import PerLoop
from cusp_agents.errors import (
    AccessDenied,
    BackendError,
    RateLimited,
    RequestRejected,
    TransientError,
    Unreachable,
)
from cusp_agents.support.secrecy import HIDDEN, SHORTEST_KEY, remember, scrubbed
from cusp_agents.support.text import encodable, one_line

T = TypeVar("T")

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


def safe_message(text: str, variable: str | None = None) -> str:
    """An error text fit to store and print: one short line, with no key in it."""
    if len(key := os.environ.get(variable or "", "").strip()) >= SHORTEST_KEY:
        text = text.replace(key, HIDDEN)
    line = one_line(encodable(scrubbed(text)))
    if len(line) <= _ERROR_CHARS:
        return line
    return f"{line[: _ERROR_CHARS // 2]} … {line[-_ERROR_CHARS // 2 :]}"  # a remedy comes last


_PASSING = (408, 409, 425)
# Gemini and Anthropic send these as 400.
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)|pass a valid API key")
_NO_CREDIT = re.compile(r"insufficient_quota|billing_not_active|credit balance is too low")
_OVER_ANY_LIMIT = re.compile(r"Request too large for")  # OpenAI's 429 for what no wait lets in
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
    if wait is None and (delay := _RETRY_DELAY.search(message)):
        wait = float(delay[1])
    if status == 429 and not _OVER_ANY_LIMIT.search(message):
        return RateLimited(said, wait)
    return TransientError(said, wait) if status in _PASSING or status >= 500 else Refused(said)


class Clients(Generic[T]):
    """HTTP clients, each lent to one request at a time and so holding one connection.

    A single client would cap the connections, and its pool scans all of them for every request,
    which at 64 connections costs more than the requests do.
    """

    def __init__(self, make: Callable[[], T], close: Callable[[T], Awaitable[None]]) -> None:
        self._make = make
        self._close = close
        self._idle: PerLoop[list[T]] = PerLoop(list)

    @contextmanager
    def lend(self) -> Iterator[T]:
        """A client that no other request is using."""
        idle = self._idle.get()
        client = idle.pop() if idle else self._make()
        try:
            yield client
        finally:
            idle.append(client)

    async def aclose(self) -> None:
        """Close the running loop's idle clients."""
        idle = self._idle.get()
        while idle:
            await self._close(idle.pop())


@contextmanager
def connection_errors(url: str, unreachable: str) -> Iterator[None]:
    """Turn each fault of an HTTP connection to `url` into an error of ours."""
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, ConnectionError):
        raise Unreachable(unreachable) from None
    except httpx.TimeoutException:
        raise TimeoutError from None
    except httpx.HTTPError as error:
        raise TransientError(f"the connection to {url} broke ({error!r})") from None


class Wire:
    """Calls to the server at `url`. It never retries, and follows no redirect with a key.

    Args:
        headers: Gives the headers of each request, so that a key is read when it is needed.
        refusal: Makes the error for a status, a body and the wait that the server asks for.
        unreachable: What to say when no connection can be made.
    """

    def __init__(
        self,
        url: str,
        timeout: float,
        headers: Callable[[], dict[str, str]],
        refusal: Callable[[int, str, float | None], BackendError],
        unreachable: str,
    ) -> None:
        self._url = url
        self._headers = headers
        self._refusal = refusal
        self._unreachable = unreachable
        self._clients = Clients(
            lambda: httpx.AsyncClient(timeout=timeout, verify=tls_context()),
            httpx.AsyncClient.aclose,
        )

    async def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """The reply to a POST of `body`, or to a GET without one; None if it is no JSON."""
        response = await (self.send(path, json=body) if body else self.send(path))
        try:
            return response.json()
        except ValueError:
            return None

    async def send(self, path: str, method: str = "", **content: Any) -> httpx.Response:
        """The response to a POST of `content`, as httpx takes it, or to a GET without any."""
        root, _, query = self._url.partition("?")  # Azure's has its api-version
        address = httpx.URL(root + path).copy_merge_params(query) if query else root + path
        method = method or ("POST" if content else "GET")
        with connection_errors(self._url, self._unreachable), self._clients.lend() as client:
            response = await client.request(method, address, headers=self._headers(), **content)
        if not response.is_success:
            said = response.headers.get("location", response.text)
            raise self._refusal(response.status_code, said, asked_wait(response.headers))
        return response

    async def aclose(self) -> None:
        """Close the running loop's connections."""
        await self._clients.aclose()
