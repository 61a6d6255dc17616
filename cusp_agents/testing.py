"""Scripted models, for testing graphs and subagents without a real one."""

from collections.abc import Callable, Mapping, Sequence

from cusp_agents.backends.base import Request, Sampling
from cusp_agents.judges.base import Pair
from cusp_agents.records import Draw, ModelInfo, Verdict

Reply = str | Mapping[str, float] | Draw | Exception
Script = Reply | Sequence[Reply] | Callable[[Request, Sampling], Reply]


class ScriptedBackend:
    """A backend that says what `script` tells it to.

    A script is one reply for every draw, a list that is indexed by the draw's number (0 is the main
    response) and wraps round, or a function of the request and the draw. A reply is text, label
    probabilities, a `Draw`, or an exception to raise.

    Attributes:
        requests: Every request so far, for a test to examine.
    """

    concurrency = 64

    def __init__(
        self, script: Script, *, model: str = "scripted", vision: bool = True, batch_size: int = 64
    ) -> None:
        self.model = model
        self.batch_size = batch_size
        self.requests: list[Request] = []
        self._script = script
        self._vision = vision

    async def draw(self, request: Request) -> list[Draw]:
        self.requests.append(request)
        return [self._draw(request, sampling) for sampling in request.draws]

    def _reply(self, request: Request, sampling: Sampling) -> Reply:
        if callable(self._script):
            return self._script(request, sampling)
        if isinstance(self._script, str | Mapping | Draw | Exception):
            return self._script
        return self._script[sampling.number % len(self._script)]

    def _draw(self, request: Request, sampling: Sampling) -> Draw:
        reply = self._reply(request, sampling)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, Draw):
            return reply
        weights = {reply.strip(): 1.0} if isinstance(reply, str) else reply
        text = reply if isinstance(reply, str) else max(weights, key=weights.__getitem__)
        total = sum(weights.get(label, 0.0) for label in request.labels)
        if request.labels and not total:
            return Draw(status="failed", text=text, error="the scripted reply is no label")
        return Draw(
            status="ok" if text.strip() else "empty",
            text=text,
            probabilities={label: weights.get(label, 0.0) / total for label in request.labels}
            or None,
            input_tokens=len(request.prompt.split()),
            output_tokens=len(text.split()),
            sent={"temperature": sampling.temperature, "seed": sampling.seed},
        )

    async def describe(self) -> ModelInfo:
        return ModelInfo(backend="scripted", model=self.model, vision=self._vision)

    async def aclose(self) -> None:
        """There is nothing to release."""


class ScriptedJudge:
    """A judge that follows `rule(premise, hypothesis)`; None is a failed verdict.

    Attributes:
        asked: Every pair so far.
    """

    name = "scripted"

    def __init__(self, rule: Callable[[str, str], bool | None]) -> None:
        self.asked: list[Pair] = []
        self._rule = rule

    async def entails(self, pairs: Sequence[Pair], context: str = "") -> list[Verdict]:
        self.asked.extend(pairs)
        return [Verdict(premise=a, hypothesis=b, entails=self._rule(a, b)) for a, b in pairs]
