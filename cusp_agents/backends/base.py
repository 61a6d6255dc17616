"""The one seam to models: a backend takes a request and returns its draws.

Wrappers add one concern each. From the outside in, a request passes the journal, the cache,
tracing, batching, retries, and for each endpoint its pace, LangChain's callbacks, the stamp of
the model's version and the checks.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, Self, TypeVar

from pydantic import JsonValue

from cusp_agents.backends.images import Image
from cusp_agents.records import Draw, ModelInfo, Slot
from cusp_agents.support.seeds import derive_seed, fingerprint

T = TypeVar("T")
Listener = Callable[[dict[int, Draw], bool], None]  # draws by number; whether they were reused


def seed_of(seed: int, slot: Slot, number: int) -> int:
    """Derive the seed of one draw from the scenario's `seed`."""
    # A probe draws as the final answer would, so that a gate can be fitted on probes.
    role = "answer" if slot.role == "probe" else slot.role
    return derive_seed(seed, slot.item, role, slot.agent, slot.round, number)


@dataclass(frozen=True)
class Sampling:
    """How to make one draw. Number 0 is the main response; the samples count from 1."""

    number: int = 0
    temperature: float = 0.1
    seed: int = 0  # not negative, and below 2**31


@dataclass(frozen=True)
class Request:
    """One user turn, to be answered once for each of `draws`.

    Attributes:
        images: They come before the prompt.
        schema: A JSON schema for the reply. The prompt states it too, and the caller validates.
        reply_start: How the reply should begin. A backend that can force this does so, and its
            draws' text then includes it; any other ignores it.
        one_sentence: Only the first sentence or line is wanted. A backend may stop there.
        labels: Ask for the probability of each label as the next token after `reply_start`, in
            `Draw.probabilities` (summing to 1), in place of a sampled reply.
        slot: Where the request belongs, for records and spans. It never reaches a model.
        listeners: How outer wrappers hear of draws before the whole request is answered.
    """

    prompt: str
    system: str = ""
    images: tuple[Image, ...] = ()
    draws: tuple[Sampling, ...] = (Sampling(),)
    max_tokens: int = 128
    schema: dict[str, JsonValue] | None = None
    reply_start: str = ""
    one_sentence: bool = False
    labels: tuple[str, ...] = ()
    slot: Slot | None = None
    listeners: tuple[Listener, ...] = field(default=(), compare=False, repr=False)

    def key(self, model: str) -> str:
        """Hash all that shapes the replies of `model`, but for each draw's own sampling."""
        return fingerprint(
            model,
            self.slot and [self.slot.role, self.slot.agent, self.slot.round],
            [self.system, self.prompt, self.reply_start],
            [image.sha256 for image in self.images],
            [self.max_tokens, self.schema, self.one_sentence, self.labels],
        )

    def remaining(self, found: Mapping[int, Draw], listener: Listener) -> Self:
        """Make the request for the draws that are not in `found`, with one more listener."""
        missing = tuple(sampling for sampling in self.draws if sampling.number not in found)
        return replace(self, draws=missing, listeners=(*self.listeners, listener))

    def announce(self, draws: dict[int, Draw], *, reused: bool = False) -> None:
        """Tell the listeners of draws that have arrived, by number."""
        for listener in self.listeners:
            listener(draws, reused)


SMALLEST = Request(prompt="Say 1.", max_tokens=16)  # shows whether a model answers at all


class Backend(Protocol):
    """A model. Its factory takes a `ModelSpec`, validates the options and does no I/O."""

    @property
    def batch_size(self) -> int:
        """The most draws that one request should ask for."""

    @property
    def concurrency(self) -> int:
        """How many requests may be in flight, unless the scenario says otherwise."""

    async def draw(self, request: Request) -> list[Draw]:
        """One draw for each of `request.draws`, in order, or a `BackendError`."""

    async def describe(self) -> ModelInfo:
        """Check that the model can be used and say what it is, or raise `BackendUnavailable`."""

    async def aclose(self) -> None:
        """Release connections. The backend may be used again, in any event loop."""


class Wrapper:
    """A backend that passes everything on to `inner`. A subclass adds one concern.

    It also gives the defaults of what a backend may leave out.
    """

    def __init__(self, inner: Backend) -> None:
        self.inner = inner

    @property
    def batch_size(self) -> int:
        return self.inner.batch_size

    @property
    def concurrency(self) -> int:
        return self.inner.concurrency

    @property
    def caches_prompts(self) -> bool:
        """Whether a prompt costs less the second time."""
        return getattr(self.inner, "caches_prompts", False)

    @property
    def reports_calls(self) -> bool:
        """Whether the backend itself tells LangChain's callbacks of its calls."""
        return getattr(self.inner, "reports_calls", False)

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Wait for a server that is shared with other models, and hold it for one request."""
        return getattr(self.inner, "turn", nullcontext)()

    async def draw(self, request: Request) -> list[Draw]:
        return await self.inner.draw(request)

    async def describe(self) -> ModelInfo:
        return await self.inner.describe()

    async def aclose(self) -> None:
        await self.inner.aclose()


class PerLoop(Generic[T]):
    """One value for each event loop, made inside it and forgotten once it has closed."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[asyncio.AbstractEventLoop, T] = {}

    def get(self) -> T:
        """The running loop's value."""
        loop = asyncio.get_running_loop()
        if loop not in self._values:
            for other in list(self._values):
                if other.is_closed():
                    self._values.pop(other, None)
            self._values[loop] = self._make()
        return self._values[loop]
