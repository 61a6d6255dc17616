"""What one model is sent: first what its family's entry says, then what its replies teach."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from cusp_agents.backends.base import Request
from cusp_agents.backends.messages import (
    ALL_REASONING,
    LABEL_TOKENS,
    NO_PROBABILITIES,
    TOP_LOGPROBS,
)
from cusp_agents.backends.wire import Refused
from cusp_agents.errors import BackendUnavailable, Queued
from cusp_agents.records import Draw
from cusp_agents.replies.families import Family, family_of

Settings = dict[str, Any]
Send = Callable[[Settings], Awaitable[list[Draw]]]

FOUND_ROOM = 4096  # for a model that turns out to reason, if no entry gives it as much

_FEW_LOGPROBS = 5  # the most that some servers give
_EFFORTS = ("none", "minimal", "low", "medium", "high")
_UNSUPPORTED = re.compile(
    r"unsupported|n[o']t (?:\w+ )?(?:support|permitted|allowed|available|enabled|accept)|deprecated"
    r"|unknown|unrecogni[sz]ed|unexpected|extra[ _]|only the default|no longer|cannot both",
    re.IGNORECASE,
)
_NEAR = 80  # characters between a setting's name and the word that refuses it
# OpenRouter does not say which setting no provider takes. The least missed goes first.
_NO_PROVIDER = re.compile(r"no endpoints found that can handle", re.IGNORECASE)
_LIMIT_SPENT = re.compile(r"Could not finish the message")  # OpenAI's and Azure's, as a 400
_ABOUT_SCHEMA = re.compile(
    r"response_format|output_format|schema|structured output|json mode", re.I
)
_EXPENDABLE = ("seed", "logprobs", "reasoning_effort", "response_format", "temperature")
_SAMPLER = ("temperature", "seed", "top_p", "top_k", "min_p", "repetition_penalty")
_CACHING = ("prompt_cache_options", "prompt_cache_key")
_OTHER_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_BOUNDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems", "minLength", "maxLength", "pattern", "format"),
}


def _refuses(message: str, name: str) -> bool:
    return any(
        _UNSUPPORTED.search(message, max(0, found.start() - _NEAR), found.end() + _NEAR)
        for found in re.finditer(rf"\b{name}\b", message, re.IGNORECASE)
    )


def reduce_schema(schema: Any) -> Any:
    """Leave out of a JSON schema what strict modes refuse: bounds, and keys beside a `$ref`."""
    if isinstance(schema, list):
        return [reduce_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    reduced = {}
    for key, value in schema.items():
        if key in _BOUNDS or ("$ref" in schema and key not in ("$ref", "$defs", "definitions")):
            continue
        if key in ("properties", "$defs", "definitions"):  # whose keys are the user's own names
            reduced[key] = {name: reduce_schema(each) for name, each in value.items()}
        else:
            reduced[key] = value if key in ("enum", "const", "default") else reduce_schema(value)
    return reduced


class Adaptation:
    """The settings that differ from model to model. Each draw records those that it was sent.

    Attributes:
        may_reason: Whether a refused temperature may be due to reasoning that can be switched off.
        hides_tags: Whether reasoning can come with no tag, as from a server without a parser.
    """

    def __init__(self, model: str, own: Family | None = None, omit: Iterable[str] = ()) -> None:
        family = family_of(model, own)
        self.wrappers = family.wrappers
        self.omitted: set[str] = {*omit, *(family.refuses or ()), *(family.ignores or ())}
        self.token_field: str | None = family.token_field
        self.effort: str | None = family.least_reasoning
        self.room = family.reasoning_room
        self.marks_cache = bool(family.cache_breakpoints)
        self.may_reason = self.hides_tags = False
        self._name = f"'{model}'"
        self._given_up = set(self.omitted)  # without a refusal
        self._room_is_set = own is not None and own.reasoning_room is not None
        self._top_logprobs = TOP_LOGPROBS
        self._schemas: dict[str, Settings | None] = {}  # what is sent in place of a refused one
        self._effort_is_guess = False
        self._reasons_in_text: bool | None = None  # None until a whole reply shows it

    def limit(self, request: Request) -> int:
        """Give the tokens that the reply and its reasoning may take."""
        return (LABEL_TOKENS if request.labels else request.max_tokens) + (self.room or 0)

    def schema(self, request: Request) -> Settings | None:
        """Give as much of the request's schema as the server enforces."""
        if request.schema is None or "response_format" in self.omitted:
            return None
        return self._schemas.get(json.dumps(request.schema), request.schema)

    def settings(self, request: Request) -> Settings:
        """Give the first draw's settings by OpenAI's names, but for the limit and the schema."""
        first = request.draws[0]
        wanted: Settings = {"temperature": first.temperature, "seed": first.seed}
        if self.effort:
            wanted["reasoning_effort"] = self.effort
        if request.labels:
            wanted |= {"logprobs": True, "top_logprobs": self._top_logprobs}
        return {name: value for name, value in wanted.items() if name not in self.omitted}

    def ignore(self, *names: str) -> None:
        """Leave out settings that the server is known to ignore, so that no draw claims them."""
        self.omitted.update(names)
        self._given_up.update(names)

    def try_without_reasoning(self) -> None:
        """Ask for no reasoning, unless the model's effort is known or has been refused."""
        if self.effort is None and not self._effort_is_guess:
            self.effort, self._effort_is_guess = "none", True

    def notes(self, request: Request | None = None) -> list[str]:
        """Say what the model does not do as it is asked, in general or for `request`."""
        notes = []
        if "temperature" in self.omitted:
            notes.append(f"{self._name} is called without a temperature, so it samples at its own")
        dropped = self.omitted - self._given_up - {"temperature", "response_format"}
        notes += [f"{self._name} refuses {name}, so that is left out" for name in sorted(dropped)]
        if request and request.schema and (schema := self.schema(request)) != request.schema:
            unenforced = "the bounds in the JSON schema" if schema else "the JSON schema"
            notes.append(f"{self._name} does not enforce {unenforced}: each reply is checked here")
        if request and len(request.labels) > self._top_logprobs:
            notes.append(
                f"{self._name} gives the probabilities of {self._top_logprobs} tokens, "
                "so further options read as 0"
            )
        return notes

    async def draw(
        self, request: Request, settings: Callable[[], Settings], send: Send
    ) -> list[Draw]:
        """Send `settings()`, and again with more room if reasoning has used up the limit."""
        room = self.room
        draws = await self._send_until_accepted(request, settings, send)
        if self.hides_tags and self._reasons_in_text is None and any(map(_is_bare_cut, draws)):
            draws = await self._look_for_reasoning(request, settings, send, draws)
        if any(draw.fault == "all_reasoning" for draw in draws) and self._may_grow(room):
            self.room = FOUND_ROOM
            draws = _charged(await self._send_until_accepted(request, settings, send), draws)
        if notes := self.notes(request):
            draws = [draw.model_copy(update={"notes": notes}) for draw in draws]
        return draws

    def _may_grow(self, room: int | None) -> bool:
        return not self._room_is_set and (room or 0) < FOUND_ROOM

    async def _look_for_reasoning(
        self, request: Request, settings: Callable[[], Settings], send: Send, cut: list[Draw]
    ) -> list[Draw]:
        """Tell a long answer from reasoning whose closing tag was still to come, by one reply."""
        longer = settings()
        for field in _OTHER_FIELD.keys() & longer.keys():
            longer[field] += FOUND_ROOM
        whole: list[Draw] = []
        with suppress(Refused, Queued):  # the context may be too small for it
            whole = await send(longer | {"n": 1} if "n" in longer else longer)
        self._reasons_in_text = self._reasons_in_text or any(draw.reasoned for draw in whole)
        return _charged([self._as_reasoning(draw) for draw in cut], whole)

    def _as_reasoning(self, draw: Draw) -> Draw:
        if not (self.hides_tags and self._reasons_in_text and _is_bare_cut(draw)):
            return draw
        return draw.model_copy(update={"status": "empty", "text": "", **ALL_REASONING})

    async def _send_until_accepted(
        self, request: Request, settings: Callable[[], Settings], send: Send
    ) -> list[Draw]:
        refused: list[object] = []
        while not (request.labels and "logprobs" in self.omitted):
            sent, schema = settings(), self.schema(request)
            try:
                draws = await send(sent)
            except Queued:
                return [Draw(status="failed", fault="queued", error="it waits in a batch")]
            except Refused as error:
                if _LIMIT_SPENT.search(str(error)):
                    return [Draw(status="empty", **ALL_REASONING)]
                refused.append((sent, schema))
                self._learn(str(error), sent, request, schema)
                gave_up = request.labels and "logprobs" in self.omitted
                if (settings(), self.schema(request)) in refused and not gave_up:
                    raise _final(error, sent) from None
                continue
            if any(draw.reasoned and draw.status == "ok" for draw in draws):
                self._reasons_in_text = True
            return [self._as_reasoning(draw) for draw in draws]
        return [Draw(status="failed", **NO_PROBABILITIES)]

    def _learn(
        self, message: str, sent: Mapping[str, Any], request: Request, schema: Settings | None
    ) -> None:
        if _NO_PROVIDER.search(message):
            self.omitted.update([name for name in _EXPENDABLE if name in sent][:1])
            return
        refused = {name for name in _SAMPLER if name in sent and _refuses(message, name)}
        if "prompt_cache" in message:
            named = [name for name in _CACHING if name in sent and name in message]
            refused.update(named or sent.keys() & _CACHING)
        if "logprobs" in sent and re.search(r"log_?probs", message, re.I):
            if sent.get("top_logprobs") == TOP_LOGPROBS and not _refuses(message, "logprobs"):
                self._top_logprobs = _FEW_LOGPROBS
            else:
                refused.add("logprobs")
        if (
            self.may_reason
            and refused & {"temperature", "logprobs"}
            and "reasoning_effort" not in sent
        ):
            self.try_without_reasoning()
            if self.effort:
                return
        self.omitted |= refused
        for field, other in _OTHER_FIELD.items():
            if field in sent and _refuses(message, field):
                self.token_field = other
        if schema is not None and _ABOUT_SCHEMA.search(message):
            reduced = reduce_schema(schema)
            self._schemas[json.dumps(request.schema)] = None if reduced == schema else reduced
        about_effort = not refused and re.search(r"reasoning|thinking", message, re.I)
        if about_effort and self.effort and sent.get("reasoning_effort") == self.effort:
            self._step_up(message, self.effort)

    def _step_up(self, message: str, refused: str) -> None:
        """Go to the next effort if the server objects to the value, and to none if to the name."""
        higher = _EFFORTS[_EFFORTS.index(refused) + 1 :]
        offered = [effort for effort in higher if re.search(rf"\b{effort}\b", message)]
        about_value = re.search(rf"\b{refused}\b", message) or not self._effort_is_guess
        self.effort = next(iter(offered or (higher if about_value else ())), None)
        self._effort_is_guess = self._effort_is_guess or self.effort is None


def _is_bare_cut(draw: Draw) -> bool:
    return draw.status == "cut_off" and not draw.reasoned


def _final(error: Refused, sent: Mapping[str, Any]) -> Exception:
    """A refusal that no change mends. One of a setting's value would meet every question."""
    if _NO_PROVIDER.search(str(error)):
        return BackendUnavailable(f"{error}; check options.providers and options.extra_body")
    named = re.search(r"\b(temperature|seed)\b(?!['\"]: )", str(error))
    if named and named[1] in sent:
        return BackendUnavailable(f'{error}; change it, or set options.omit = ["{named[1]}"]')
    return error


def _charged(draws: list[Draw], spent: list[Draw]) -> list[Draw]:
    """`draws`, the first with the tokens of the attempts that were paid for beside them."""
    names = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")
    totals = {name: sum(getattr(one, name) for one in [draws[0], *spent]) for name in names}
    return [draws[0].model_copy(update=totals), *draws[1:]]
