"""What one model is sent: first what its family's entry says, then what its replies teach."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from cusp_agents.backends.base import Request
from cusp_agents.backends.messages import (
    LABEL_TOKENS,
    NO_PROBABILITIES,
    TOP_LOGPROBS,
)
from cusp_agents.backends.wire import Refused
from cusp_agents.errors import BackendUnavailable
from cusp_agents.records import Draw
from cusp_agents.replies.families import Family

FOUND_ROOM = 4096  # for a model that turns out to reason, if no entry gives its room

_FEW_LOGPROBS = 5  # the most that some servers give
_NEXT_EFFORT = {"none": "minimal", "minimal": "low"}
_UNSUPPORTED = re.compile(
    r"unsupported|n[o']t (?:\w+ )?(?:support|permitted|allowed|available|enabled|accept)|deprecated"
    r"|unknown|unrecogni[sz]ed|unexpected|extra[ _]|only the default|no longer|cannot both",
    re.IGNORECASE,
)
_NEAR = 80  # characters between a setting's name and the word that refuses it
# OpenRouter does not say which setting no provider takes. The least missed goes first.
_NO_PROVIDER = re.compile(r"no endpoints found that can handle", re.IGNORECASE)
_EXPENDABLE = ("seed", "logprobs", "reasoning_effort", "response_format", "temperature")
_SAMPLER = ("temperature", "seed", "top_p", "top_k", "min_p", "repetition_penalty")
_OTHER_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


def _refuses(message: str, name: str) -> bool:
    return any(
        _UNSUPPORTED.search(message, max(0, found.start() - _NEAR), found.end() + _NEAR)
        for found in re.finditer(rf"\b{name}\b", message, re.IGNORECASE)
    )


class Adaptation:
    """The settings that differ from model to model. Each draw records those that it was sent."""

    def __init__(self, family: Family, omit: Iterable[str] = ()) -> None:
        self.wrappers = family.wrappers
        self.omitted: set[str] = {*omit, *(family.refuses or ())}
        self.token_field: str | None = family.token_field
        self.effort: str | None = family.least_reasoning
        self.room = family.reasoning_room
        self.top_logprobs = TOP_LOGPROBS

    def limit(self, request: Request) -> int:
        """The tokens that the reply and its reasoning may take."""
        return (LABEL_TOKENS if request.labels else request.max_tokens) + (self.room or 0)

    def settings(self, request: Request) -> dict[str, Any]:
        """The first draw's settings by OpenAI's names, but for the limit and those left out."""
        first = request.draws[0]
        wanted: dict[str, Any] = {"temperature": first.temperature, "seed": first.seed}
        if self.effort:
            wanted["reasoning_effort"] = self.effort
        if request.labels:
            wanted |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        return {name: value for name, value in wanted.items() if name not in self.omitted}

    def warnings(self, model: str) -> list[str]:
        """What a user should know about the samples."""
        unheated = f"'{model}' is called without a temperature, so it samples at its own"
        return [unheated] if "temperature" in self.omitted else []

    async def draw(
        self,
        request: Request,
        settings: Callable[[], dict[str, Any]],
        send: Callable[[dict[str, Any]], Awaitable[list[Draw]]],
    ) -> list[Draw]:
        """Send `settings()`, and again for as long as a refusal or a spent limit changes them."""
        spent: list[Draw] = []
        refused: list[dict[str, Any]] = []
        while not (request.labels and "logprobs" in self.omitted):
            sent, room = settings(), self.room
            try:
                draws = await send(sent)
            except Refused as error:
                refused.append(sent)
                self._learn(str(error), sent)
                if settings() in refused and not (request.labels and "logprobs" in self.omitted):
                    raise _final(error, sent) from None
                continue
            if room is not None or all(draw.fault != "all_reasoning" for draw in draws):
                return [_charged(draws[0], spent), *draws[1:]]
            self.room, spent = FOUND_ROOM, draws
        return [_charged(Draw(status="failed", **NO_PROBABILITIES), spent)]

    def _learn(self, message: str, sent: Mapping[str, Any]) -> None:
        if _NO_PROVIDER.search(message):
            self.omitted.update([name for name in _EXPENDABLE if name in sent][:1])
            return
        self.omitted.update(name for name in _SAMPLER if name in sent and _refuses(message, name))
        for field, other in _OTHER_FIELD.items():
            if field in sent and _refuses(message, field):
                self.token_field = other
        if re.search(r"response_format|json_schema|structured output|json mode", message, re.I):
            self.omitted.update({"response_format"} & set(sent))
        if "reasoning_effort" in sent and re.search(r"reasoning|thinking", message, re.I):
            self.effort = _NEXT_EFFORT.get(sent["reasoning_effort"])
        if "logprobs" in sent and re.search(r"log_?probs", message, re.I):
            if sent.get("top_logprobs") == TOP_LOGPROBS and not _refuses(message, "logprobs"):
                self.top_logprobs = _FEW_LOGPROBS
            else:
                self.omitted.add("logprobs")


def _final(error: Refused, sent: Mapping[str, Any]) -> Exception:
    """A refusal that no change mends. One of a setting's value would meet every question."""
    if _NO_PROVIDER.search(str(error)):
        return BackendUnavailable(f"{error}; check options.providers and options.extra_body")
    named = re.search(r"\b(temperature|seed)\b(?!['\"]: )", str(error))
    if named and named[1] in sent:
        return BackendUnavailable(f'{error}; change it, or set options.omit = ["{named[1]}"]')
    return error


def _charged(draw: Draw, spent: list[Draw]) -> Draw:
    """`draw` with the tokens of the attempts that it replaces, which were paid for too."""
    if not spent:
        return draw
    names = ("input_tokens", "cached_tokens", "output_tokens")
    totals = {name: sum(getattr(one, name) for one in [draw, *spent]) for name in names}
    return draw.model_copy(update=totals)
