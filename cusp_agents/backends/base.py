"""The one seam to models: a backend takes a request and returns its draws."""

from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue

from cusp_agents.backends.images import Image
from cusp_agents.records import Draw, ModelInfo, Slot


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
