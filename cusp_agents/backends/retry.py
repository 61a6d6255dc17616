"""Trying a request again, here or at another endpoint, and telling when a model is down."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from cusp_agents.backends.base import SMALLEST, Request
from cusp_agents.backends.pacing import PacedBackend
from cusp_agents.backends.wire import Refused
from cusp_agents.backends.wrappers import Stalled, model_phrase
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    RateLimited,
    RequestRejected,
    ServerDown,
    TransientError,
    Unreachable,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.scenario import ModelSpec

FIRST_WAIT = 0.5  # seconds before the first retry; it doubles with each
LONGEST_WAIT = 60.0  # also the cap on a wait that a server asks for
BREAKER_ATTEMPTS = 12  # failed attempts in a row after which a server counts as down
BREAKER_QUESTIONS = 5  # questions failing in a row on a server that answers the smallest request

_RECENT_PROMPTS = 64


class _Withdrawn(Exception):
    """The endpoint failed while the request waited for it, and there are others."""


def _prompt_key(request: Request) -> int:
    return hash((request.system, request.prompt, *(image.sha256 for image in request.images)))


def _as_outage(error: BackendError) -> BackendUnavailable:
    if isinstance(error, BackendUnavailable):
        return error
    return (ServerDown if isinstance(error, TransientError) else BackendUnavailable)(str(error))


class _Endpoint:
    """One place that serves the model, with its recent failures and prompts."""

    def __init__(self, backend: PacedBackend) -> None:
        self.backend = backend
        self.load = 0  # requests in flight or waiting
        self.served = 0
        self._error: BackendError | None = None  # of the last attempt
        self._failures = 0
        self._rests_until = 0.0
        self._reported_cached = False
        self._prompts: deque[int] = deque(maxlen=_RECENT_PROMPTS)

    @property
    def caches_prompts(self) -> bool:
        return self._reported_cached or self.backend.caches_prompts

    @property
    def resting(self) -> bool:
        """Whether it failed so recently that another endpoint is the better choice."""
        return self._error is not None and time.monotonic() < self._rests_until

    @property
    def down(self) -> bool:
        """Whether the last attempt showed that no request can succeed here."""
        return isinstance(self._error, Unreachable | BackendUnavailable)

    def rank(self, request: Request, tried: Sequence["_Endpoint"]) -> tuple[int, ...]:
        """Order the endpoints for a request that has failed at `tried`: new, well, warm, idle."""
        warm = self.caches_prompts and _prompt_key(request) in self._prompts
        health = self in tried, self.down and self in tried, self.resting, tried.count(self)
        return *health, not warm, self.load, self.served

    def note_answer(self, request: Request, draws: Sequence[Draw]) -> None:
        self._error, self._failures = None, 0
        self._reported_cached |= any(draw.cached_tokens for draw in draws)
        if (key := _prompt_key(request)) not in self._prompts:
            self._prompts.append(key)

    def note_failure(self, error: BackendError) -> None:
        """Rest the endpoint, twice as long with each failure in a row."""
        self._error, self._failures = error, min(self._failures + 1, 16)
        self._rests_until = time.monotonic() + min(0.125 * 2**self._failures, LONGEST_WAIT)


class RetryingBackend:
    """One model at one or more endpoints, which share the load and cover for each other.

    `draw` raises `BackendUnavailable` if no request can succeed, and another `BackendError` if
    only this one failed.
    """

    def __init__(self, endpoints: Sequence[PacedBackend], spec: ModelSpec) -> None:
        self._endpoints = [_Endpoint(backend) for backend in endpoints]
        self._retries = spec.retries
        self._name = model_phrase(spec)
        self._failed_attempts = 0  # since the last answer
        self._failed_questions: set[str] = set()
        self._outage: BackendUnavailable | None = None  # the latest
        self._particular: Refused | None = None  # the latest that was about its request alone

    @property
    def batch_size(self) -> int:
        return min(endpoint.backend.batch_size for endpoint in self._endpoints)

    @property
    def concurrency(self) -> int:
        return sum(endpoint.backend.concurrency for endpoint in self._endpoints)

    @property
    def caches_prompts(self) -> bool:
        return any(endpoint.caches_prompts for endpoint in self._endpoints)

    async def aclose(self) -> None:
        for endpoint in self._endpoints:
            await endpoint.backend.aclose()

    async def describe(self) -> ModelInfo:
        """Give what the first usable endpoint says, and warn of each that is not or differs."""
        results = await asyncio.gather(*map(self._describe, self._endpoints))
        found = [result for result in results if isinstance(result, ModelInfo)]
        errors = [result for result in results if isinstance(result, BackendError)]
        if not found:
            raise errors[0]
        warnings = [warning for info in found for warning in info.warnings]
        warnings += [f"an endpoint cannot be used: {error}" for error in errors]
        if len({info.revision for info in found}) > 1:
            warnings.append(f"the endpoints hold different revisions of {self._name}")
        return found[0].model_copy(update={"warnings": list(dict.fromkeys(warnings))})

    async def _describe(self, endpoint: _Endpoint) -> ModelInfo | BackendError:
        def worth_retrying(error: BaseException) -> bool:
            hopeless = isinstance(error, Unreachable | Stalled)
            return isinstance(error, TransientError) and not hopeless

        retrying = AsyncRetrying(
            retry=retry_if_exception(worth_retrying),
            stop=lambda state: state.attempt_number > self._retries,
            wait=lambda state: min(FIRST_WAIT * state.attempt_number, LONGEST_WAIT),
            reraise=True,
        )
        try:
            return await retrying(endpoint.backend.describe)
        except BackendError as error:
            return _as_outage(error)

    async def draw(self, request: Request) -> list[Draw]:
        try:
            return await self._draw(request)
        except BackendUnavailable as error:
            self._outage = error
            raise

    async def _draw(self, request: Request) -> list[Draw]:
        tried: list[_Endpoint] = []
        try:
            return await self._retrying(tried)(self._attempt, request, tried, self._outage)
        except Refused as error:
            await self._break_if_refused(tried[-1], error)
            raise
        except (TransientError, BackendUnavailable) as error:
            if all(endpoint.down for endpoint in self._endpoints):
                raise _as_outage(error) from None
            if error is self._outage:
                raise
            await self._break_if_down(request, error)
            raise TransientError(f"{error} (attempts: {len(tried)})") from None

    def _retrying(self, tried: list[_Endpoint]) -> AsyncRetrying:
        def worth_retrying(error: BaseException) -> bool:
            if isinstance(error, BackendUnavailable):
                return error is not self._outage and len(tried) < len(self._endpoints)
            if isinstance(error, Stalled) and self._failed_attempts >= BREAKER_ATTEMPTS:
                return False
            return isinstance(error, TransientError)

        def wait(state: RetryCallState) -> float:
            if len(tried) < len(self._endpoints):
                return 0.0
            asked = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
            backoff = FIRST_WAIT * 2.0 ** (len(tried) - len(self._endpoints))
            seconds = backoff * random.uniform(0.75, 1.25) if asked is None else asked
            return min(max(seconds, 0.0), LONGEST_WAIT)

        return AsyncRetrying(
            retry=retry_if_exception(worth_retrying),
            stop=lambda state: state.attempt_number >= self._retries + len(self._endpoints),
            wait=wait,
            reraise=True,
        )

    def _choose(self, request: Request, tried: Sequence[_Endpoint] = ()) -> _Endpoint:
        return min(self._endpoints, key=lambda endpoint: endpoint.rank(request, tried))

    async def _attempt(
        self, request: Request, tried: list[_Endpoint], known: BackendUnavailable | None
    ) -> list[Draw]:
        """Send the request once. `known` is the outage that was past when it began."""

        def confirm(endpoint: _Endpoint, was_resting: bool) -> None:
            if self._outage is not None and self._outage is not known:
                raise _Withdrawn
            if endpoint.resting and not was_resting and len(self._endpoints) > 1:
                raise _Withdrawn
            tried.append(endpoint)
            endpoint.served += 1

        while self._outage is None or self._outage is known:
            endpoint = self._choose(request, tried)
            endpoint.load += 1
            try:
                check = partial(confirm, endpoint, endpoint.resting)
                draws = await endpoint.backend.draw(request, check)
            except _Withdrawn:
                continue
            except (TransientError, BackendUnavailable) as error:
                endpoint.note_failure(error)
                self._failed_attempts += 1
                raise
            finally:
                endpoint.load -= 1
            endpoint.note_answer(request, draws)
            self._failed_attempts = 0
            self._failed_questions.clear()
            return draws
        raise self._outage

    async def _break_if_refused(self, endpoint: _Endpoint, error: Refused) -> None:
        """A refusal that the smallest request gets too is about the key, account or settings."""
        if self._particular and error.same_as(self._particular):
            return
        try:
            await endpoint.backend.draw(SMALLEST)
        except BackendUnavailable:
            raise
        except BackendError as again:
            if error.same_as(again):
                raise BackendUnavailable(
                    f"{self._name} refuses every request ({error}): "
                    "mend that, then run the command again"
                ) from None
        else:
            self._particular = error

    async def _break_if_down(self, request: Request, error: BackendError) -> None:
        """Tell a broken server from a request that breaks it, which must not stop a run."""
        if await self._answers_at_all():
            self._failed_questions.add(request.slot.item if request.slot else request.prompt)
            if len(self._failed_questions) < BREAKER_QUESTIONS:
                return
        raise ServerDown(
            f"{self._name} keeps failing ({error}): check its server, then run the command again"
        ) from None

    async def _answers_at_all(self) -> bool:
        """Send the smallest request until it is answered, or too many attempts have failed."""
        unqueued = self._choose(SMALLEST).backend.inner  # the queue may be full of stalled requests
        while True:
            try:
                with suppress(RequestRejected, RateLimited):  # a refusal is an answer too
                    await unqueued.draw(SMALLEST)
            except (TransientError, BackendUnavailable) as error:
                self._failed_attempts += 1
                if self._failed_attempts >= BREAKER_ATTEMPTS or isinstance(error, Stalled):
                    return False
                await asyncio.sleep(FIRST_WAIT)
            else:
                self._failed_attempts = 0
                return True
