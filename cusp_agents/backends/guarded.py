"""What every backend is wrapped in: limits, a timer, retries, failover and a breaker."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from cusp_agents import limits, telemetry
from cusp_agents.backends.base import SMALLEST, Backend, Request, Sampling
from cusp_agents.backends.endpoints import Endpoint, choose
from cusp_agents.backends.messages import ALL_REASONING
from cusp_agents.backends.secrets import safe_message
from cusp_agents.backends.statuses import Refused
from cusp_agents.backends.watching import watched
from cusp_agents.errors import (
    BackendError,
    BackendUnavailable,
    CuspError,
    InputError,
    RequestRejected,
    ServerDown,
    TransientError,
    Unreachable,
)
from cusp_agents.records import Draw, ModelInfo
from cusp_agents.replies.reasoning import spoken
from cusp_agents.scenario.specs import ModelSpec
from cusp_agents.support.sync import gather
from cusp_agents.support.text import encodable

T = TypeVar("T")
Arrived = Callable[[Sequence[Sampling], list[Draw]], None]

FIRST_WAIT = 0.5  # seconds before the first retry; it doubles with each
LONGEST_WAIT = 60.0  # also the cap on a wait that a server asks for
BREAKER_ATTEMPTS = 12  # failed attempts in a row after which a server counts as down
BREAKER_QUESTIONS = 5  # questions failing in a row on a server that answers the smallest request


class _Stalled(TransientError):
    """No reply came within the timeout."""


class GuardedBackend:
    """One model at one or more endpoints. `draw` raises only `BackendUnavailable`."""

    def __init__(self, backends: Sequence[Backend], spec: ModelSpec) -> None:
        self._spec = spec
        self._wrappers = spec.quirks().wrappers
        self._name = f"the model '{spec.model}'" if spec.model else "the model"
        self._endpoints = [Endpoint(one, spec.concurrency or one.concurrency) for one in backends]
        # Work in this process cannot be abandoned, and includes downloads and other models' turns.
        self._timeout = None if spec.backend == "embedded" else spec.timeout
        self._failed_attempts = 0  # since the last answer
        self._failed_questions: set[str] = set()
        self._outage: BackendUnavailable | None = None  # the latest
        self._particular: Refused | None = None  # the latest that was about its request alone

    @property
    def batch_size(self) -> int:
        """The most draws that one request should ask for."""
        return min(endpoint.backend.batch_size for endpoint in self._endpoints)

    @property
    def concurrency(self) -> int:
        """How many requests may be in flight over all endpoints."""
        return sum(self._spec.concurrency or one.backend.concurrency for one in self._endpoints)

    async def draw(self, request: Request, arrived: Arrived = lambda *_: None) -> list[Draw]:
        """Exactly one draw for each of `request.draws`. A fault is a draw that is not "ok".

        `arrived` gets each reply's draws at once, so that a later outage does not lose them.
        """
        attributes = telemetry.chat_attributes(
            self._spec, len(request.draws), request.max_tokens, json=request.schema is not None
        )
        with telemetry.span(f"chat {self._spec.model}", attributes, client=True) as span:
            if draws := await self._in_batches(request, arrived):
                span.drew(draws)
            return draws

    async def _in_batches(self, request: Request, arrived: Arrived) -> list[Draw]:
        """Requests that are sent together each read the prompt, so one may go ahead of them."""
        if len(request.draws) <= self.batch_size:
            return await self._fill(request, arrived)
        first: list[Draw] = []
        if any(endpoint.caches_prompts for endpoint in self._endpoints):
            first = await self._fill(replace(request, draws=request.draws[:1]), arrived)
        size, wanted = self.batch_size, request.draws[len(first) :]
        parts = [replace(request, draws=wanted[i : i + size]) for i in range(0, len(wanted), size)]
        batches = await gather(*(self._fill(part, arrived) for part in parts))
        return first + [draw for batch in batches for draw in batch]

    async def describe(self) -> ModelInfo:
        """What the first usable endpoint says, with a warning for each that is not or differs."""
        results = await asyncio.gather(*(self._describe(one) for one in self._endpoints))
        found = [result for result in results if isinstance(result, ModelInfo)]
        errors = [result for result in results if isinstance(result, CuspError)]
        if not found:
            raise errors[0]
        warnings = [warning for info in found for warning in info.warnings]
        warnings += [f"an endpoint cannot be used: {error}" for error in errors]
        if len({info.revision for info in found}) > 1:
            warnings.append(f"the endpoints hold different revisions of {self._name}")
        return found[0].model_copy(update={"warnings": list(dict.fromkeys(warnings))})

    async def aclose(self) -> None:
        """Release every endpoint's connections."""
        for endpoint in self._endpoints:
            await endpoint.backend.aclose()

    async def _fill(self, request: Request, arrived: Arrived) -> list[Draw]:
        """Ask until every draw is there: a server may give fewer than were asked for."""
        draws: list[Draw] = []
        while missing := request.draws[len(draws) :]:
            started = time.perf_counter()
            try:
                new = await self._ask(replace(request, draws=missing) if draws else request)
            except BackendUnavailable as error:
                self._outage = error
                raise
            except BackendError as error:
                seconds = (time.perf_counter() - started) / len(missing)
                new = [Draw(status="failed", error=str(error), seconds=seconds)] * len(missing)
            arrived(missing[: len(new)], new)
            draws += new
        return draws

    async def _ask(self, request: Request) -> list[Draw]:
        tried: list[Endpoint] = []
        known = self._outage
        try:
            return await self._retrying(tried)(self._attempt, request, tried, known)
        except Refused as error:
            await self._break_if_refused(tried[-1], error)
            raise
        except (TransientError, BackendUnavailable) as error:
            if all(endpoint.down for endpoint in self._endpoints):
                raise self._as_outage(error) from None
            if error is self._outage:
                raise
            await self._break_if_down(request, error)
            raise TransientError(f"{error} (attempts: {len(tried)})") from None

    def _retrying(self, tried: list[Endpoint]) -> AsyncRetrying:
        attempts = self._spec.retries + len(self._endpoints)

        def worth_retrying(error: BaseException) -> bool:
            if isinstance(error, BackendUnavailable):
                return error is not self._outage and len(tried) < len(self._endpoints)
            if isinstance(error, _Stalled) and self._failed_attempts >= BREAKER_ATTEMPTS:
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
            stop=lambda state: state.attempt_number >= attempts,
            wait=wait,
            reraise=True,
        )

    async def _attempt(
        self, request: Request, tried: list[Endpoint], known: BackendUnavailable | None
    ) -> list[Draw]:
        while True:
            endpoint = choose(self._endpoints, tried, request)
            was_resting = endpoint.resting
            endpoint.load += 1
            try:
                async with endpoint.turn(), endpoint.slots.get():
                    if self._outage is not known and self._outage is not None:
                        raise self._outage  # found while this request waited
                    if endpoint.resting and not was_resting and len(self._endpoints) > 1:
                        continue
                    tried.append(endpoint)
                    return await self._send(endpoint, request)
            finally:
                endpoint.load -= 1

    async def _send(self, endpoint: Endpoint, request: Request) -> list[Draw]:
        endpoint.served += 1
        started = time.perf_counter()
        send = partial(self._timed, lambda: endpoint.backend.draw(request))
        try:
            draws = await watched(endpoint.backend, self._spec, request, send)()
        except (TransientError, BackendUnavailable) as error:
            endpoint.failed(error)
            self._failed_attempts += 1
            raise
        if not (
            isinstance(draws, list | tuple)
            and 0 < len(draws) <= len(request.draws)
            and all(isinstance(draw, Draw) for draw in draws)
        ):
            raise RequestRejected(f"the backend did not return {len(request.draws)} Draw objects")
        endpoint.succeeded()
        endpoint.answered(request, draws)
        self._failed_attempts = 0
        self._failed_questions.clear()
        seconds = (time.perf_counter() - started) / len(draws)
        return [self._checked(draw, seconds) for draw in draws]

    async def _timed(self, call: Callable[[], Awaitable[T]]) -> T:
        """The result of `call`, or a `BackendError` whose text is safe to store."""
        try:
            async with asyncio.timeout(self._timeout):
                return await call()
        except TimeoutError:
            raise _Stalled(
                f"{self._name} gave no reply in {self._spec.timeout:g} s: raise its timeout"
            ) from None
        except BackendError as error:
            error.args = (self._safe(str(error)),)
            raise error from None
        except InputError as error:  # a missing extra, say, which every request would meet
            raise BackendUnavailable(self._safe(str(error))) from None
        except Exception as error:
            raise RequestRejected(self._safe(f"{type(error).__name__}: {error}")) from None

    async def _break_if_refused(self, endpoint: Endpoint, error: Refused) -> None:
        """A refusal that the smallest request gets too is about the key, account or settings."""
        if self._particular and error.same_as(self._particular):
            return
        try:
            async with endpoint.turn(), endpoint.slots.get():
                await self._timed(lambda: endpoint.backend.draw(SMALLEST))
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
        backend = choose(self._endpoints, ()).backend
        while True:
            try:
                await self._timed(lambda: backend.draw(SMALLEST))
            except (TransientError, BackendUnavailable) as error:
                self._failed_attempts += 1
                if self._failed_attempts >= BREAKER_ATTEMPTS or isinstance(error, _Stalled):
                    return False
                await asyncio.sleep(FIRST_WAIT)
                continue
            except RequestRejected:
                pass  # a refusal is an answer too
            self._failed_attempts = 0
            return True

    async def _describe(self, endpoint: Endpoint) -> ModelInfo | CuspError:
        def worth_retrying(error: BaseException) -> bool:
            return isinstance(error, TransientError) and not isinstance(
                error, Unreachable | _Stalled
            )

        retrying = AsyncRetrying(
            retry=retry_if_exception(worth_retrying),
            stop=lambda state: state.attempt_number > self._spec.retries,
            wait=lambda state: min(FIRST_WAIT * state.attempt_number, LONGEST_WAIT),
            reraise=True,
        )
        try:
            return await retrying(self._timed, endpoint.backend.describe)
        except BackendError as error:
            return self._as_outage(error)

    @staticmethod
    def _as_outage(error: BackendError) -> BackendUnavailable:
        if isinstance(error, BackendUnavailable):
            return error
        return (ServerDown if isinstance(error, TransientError) else BackendUnavailable)(str(error))

    def _safe(self, message: str) -> str:
        return safe_message(message, self._spec.api_key_env)

    def _checked(self, draw: Draw, seconds: float) -> Draw:
        text = spoken(draw.text, self._wrappers)
        changes: dict[str, object] = {
            "text": encodable(text[: limits.REPLY_CHARS]),
            "error": draw.error and self._safe(draw.error),
            "seconds": draw.seconds or seconds,
        }
        if draw.status == "ok" and len(text) > limits.REPLY_CHARS:
            error = f"the reply is longer than {limits.REPLY_CHARS:,} characters"
            changes |= {"status": "cut_off", "error": error}
        elif draw.status == "ok" and not text and draw.probabilities is None:
            changes |= {"status": "empty", "error": "the reply is empty"}
        elif draw.status == "cut_off" and not text:
            changes |= {"status": "empty", "error": ALL_REASONING}
        return draw.model_copy(update=changes)
