"""JSON over HTTP to one server, with each fault of the connection as an error of ours."""

from collections.abc import Callable
from typing import Any

import httpx

from cusp_agents.backends.loops import Clients
from cusp_agents.backends.statuses import asked_wait, tls_context
from cusp_agents.errors import BackendError, TransientError, Unreachable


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
        try:
            with self._clients.lend() as client:
                response = await client.request(
                    "POST" if body else "GET", self._url + path, json=body, headers=self._headers()
                )
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise Unreachable(self._unreachable) from None
        except httpx.TimeoutException:
            raise TimeoutError from None
        except httpx.HTTPError as error:
            raise TransientError(f"the connection to {self._url} broke ({error!r})") from None
        if not response.is_success:
            said = response.headers.get("location", response.text)
            raise self._refusal(response.status_code, said, asked_wait(response.headers))
        try:
            return response.json()
        except ValueError:
            return None

    async def aclose(self) -> None:
        """Close the running loop's connections."""
        await self._clients.aclose()
