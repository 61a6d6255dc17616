"""How many choices to ask of an OpenAI-compatible server in one request, as its `n`."""

import asyncio
from urllib.parse import urlencode

from cusp_agents.backends.base import Request
from cusp_agents.backends.dialects import MOST_CHOICES, Server
from cusp_agents.backends.loops import PerLoop
from cusp_agents.backends.wire import Wire
from cusp_agents.errors import BackendError, TransientError, Unreachable

# Each token is one of 20 at random, so two choices are equal only if they have one seed.
_TRIAL = {
    "messages": [{"role": "user", "content": "Name a word."}],
    **{"n": 2, "seed": 1, "max_tokens": 6},
    **{"temperature": 100, "top_k": 20, "top_p": 1, "min_p": 0},
}


class Batching:
    """`size` is the option `n`, or without one what the server at `url` is found to take."""

    def __init__(self, wire: Wire, url: str, model: str, n: int | None) -> None:
        self._wire = wire
        self._model = model
        self._props = f"{'/..' * url.endswith('/v1')}/props?{urlencode({'model': model})}"
        self._known = self._tried = n is not None
        self._asking = PerLoop(asyncio.Lock)
        self.size = n or 1

    async def prepare(self, server: Server, request: Request) -> None:
        """Find out what `request` needs to know of `size`."""
        if server == "vllm" and not self._known:
            self.size, self._known = MOST_CHOICES, True
        if server != "llama-server":
            return
        async with self._asking.get():
            if not self._known:
                await self._count_slots()
            if not self._tried and min(self.size, len(request.draws)) > 1:
                self.size = self.size if await self._choices_differ() else 1
                self._tried = True

    async def _count_slots(self) -> None:
        try:
            props = await self._wire.call(self._props)
        except BackendError as error:  # a proxy may hide it; a server that is loading gives 503
            self._known = not isinstance(error, TransientError)
            return
        slots = props.get("total_slots") if isinstance(props, dict) else None
        self.size = min(max(slots, 1), MOST_CHOICES) if isinstance(slots, int) else 1
        self._known = True

    async def _choices_differ(self) -> bool:
        """Older builds refuse `n`, or give its choices one seed, which would read as certainty."""
        try:
            reply = await self._wire.call("/chat/completions", {"model": self._model, **_TRIAL})
        except Unreachable:
            raise
        except BackendError:
            return False
        match reply:
            case {"choices": [{"message": first}, {"message": second}]}:
                return bool(first != second)
        return False
