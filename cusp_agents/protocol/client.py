"""Putting a prompt to a role's model, and reading an answer from what it says."""

import math
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from pydantic import JsonValue

from cusp_agents.backends import Backend, Request, Sampling
from cusp_agents.backends.base import seed_of
from cusp_agents.backends.images import Image
from cusp_agents.consensus.opinions import read_option, read_short_answer
from cusp_agents.records import Answer, ClassRule, Draw, Sample, Slot
from cusp_agents.replies import LETTERS
from cusp_agents.replies.evidence import unusable
from cusp_agents.replies.json_fields import field_in, opens_object
from cusp_agents.replies.sentences import whole_answer
from cusp_agents.scenario.prompts import Prompt, Prompts
from cusp_agents.support.sync import gather

_LETTER = r"\(?[A-Z]\)?"
_CITES_LETTERS = re.compile(
    rf"^(?i:both |either |neither |only )?{_LETTER}(?:,? (?i:and|or|nor|&) {_LETTER}|, ?{_LETTER})+"
    rf"(?i: only| (?:are|is) \w+)?\.?$|\b(?i:options?|choices?|answers?) {_LETTER}(?!\w)"
    rf"|^(?i:only |same as ){_LETTER}\.?$|^{_LETTER} only\.?$|[A-Z][和与][A-Z]"
)
_CITES_PLACES = re.compile(
    r"\b(?:the (?:above|below|following|preceding|previous)|above (?:options|answers|choices))\W*"
    r"(?:(?:are|is) \w+\W*)?$|以上",
    re.IGNORECASE,
)


def rotations(choices: Sequence[str]) -> list[list[int]]:
    """List the orders in which to show options, so that a liking for one position cancels out.

    "All of the above" keeps its place, and with "Both A and B" every option does.
    """
    places = list(range(len(choices)))
    free = [place for place in places if not _CITES_PLACES.search(choices[place][-100:])]
    if any(_CITES_LETTERS.search(choice.strip()) for choice in choices):
        return [places]
    if free != places[: len(free)]:  # an option in the middle speaks of those before it
        return [places]
    return [free[turn:] + free[:turn] + places[len(free) :] for turn in free] or [places]


ATTEMPTS = 3  # draws for a reply without which a question cannot go on
_REMEMBERED = 1800.0  # seconds for which a model is taken to have no probabilities


def _schema(fields: Sequence[str], choices: Sequence[str]) -> dict[str, JsonValue] | None:
    """An object of texts. Where there are options, its "answer" is one of their letters."""
    kinds: dict[str, JsonValue] = {name: {"type": "string"} for name in fields}
    if choices and "answer" in fields:
        kinds["answer"] = {"type": "string", "enum": [*LETTERS[: len(choices)]]}
    strict: dict[str, JsonValue] = {"required": [*fields], "additionalProperties": False}
    return {"type": "object", "properties": kinds, **strict} if fields else None


class ProbabilityMemory:
    """Whether a model is worth asking for probabilities, going by its replies so far.

    One that has never given any is not asked for a while. Then it is, as servers change.
    """

    def __init__(self) -> None:
        self._has_given = False
        self._lacked_at = -math.inf

    @property
    def is_worth_asking(self) -> bool:
        """Whether it has given some, or has not lately been found without."""
        return self._has_given or time.monotonic() - self._lacked_at > _REMEMBERED

    def note(self, draw: Draw) -> None:
        """Take in the reply to a request for probabilities."""
        self._has_given = self._has_given or bool(draw.probabilities)
        if draw.fault == "no_probabilities":
            self._lacked_at = time.monotonic()


@dataclass(frozen=True)
class RoleClient:
    """The model of one table, speaking in one slot. `Team.client` makes one.

    Attributes:
        run_on: Whether what was whole before the token limit is read.
        classes: The rule by which a short answer is taken out of a reply.
    """

    backend: Backend
    prompts: Prompts
    slot: Slot
    max_tokens: int
    temperature: float = 0.1
    images: tuple[Image, ...] = ()
    seed: int = 0
    run_on: bool = True
    classes: ClassRule = "values"
    memory: ProbabilityMemory = field(default_factory=ProbabilityMemory)

    def request(
        self, prompt: Prompt, draws: Iterable[tuple[int, float]], choices: Sequence[str] = ()
    ) -> Request:
        """Make the request for these (number, temperature) draws, each with a seed of its own."""
        return Request(
            prompt=prompt.text,
            system=prompt.system,
            reply_start=prompt.reply_start,
            one_sentence=prompt.one_sentence,
            schema=_schema(prompt.fields, choices),
            images=self.images,
            draws=tuple(Sampling(n, heat, seed_of(self.seed, self.slot, n)) for n, heat in draws),
            max_tokens=self.max_tokens,
            slot=self.slot,
        )

    async def reply(self, prompt: Prompt, choices: Sequence[str] = ()) -> Draw:
        """Draw one reply, and again if the call fails."""
        return await self._retry(lambda n: self.request(prompt, [(n, self.temperature)], choices))

    async def _retry(self, request: Callable[[int], Request]) -> Draw:
        for number in range(ATTEMPTS):
            (draw,) = await self.backend.draw(request(number))
            if draw.status not in ("failed", "degenerate") or draw.fault:
                break
        return draw

    async def answer(
        self, prompt: Prompt, choices: Sequence[str] = (), question: str = ""
    ) -> Answer:
        """Draw one reply, and read it as one of `choices` or as a short answer to `question`."""
        return _as_answer(self.read(await self.reply(prompt, choices), choices, question))

    def read(self, draw: Draw, choices: Sequence[str], question: str) -> Sample:
        """Read a reply under this client's settings."""
        return read_reply(draw, choices, run_on=self.run_on, question=question, rule=self.classes)

    async def option_probabilities(
        self, prompt_for: Callable[[list[str]], Prompt], choices: list[str], *, rotate: bool = False
    ) -> tuple[Answer, list[Draw]]:
        """Get the model's own distribution over the options, averaged over rotations if asked."""
        letters = tuple(LETTERS[: len(choices)])
        orders = rotations(choices)[: None if rotate else 1]

        async def weighed(order: list[int]) -> Draw:
            prompt = replace(prompt_for([choices[option] for option in order]), fields=())
            return await self._retry(
                lambda number: replace(self.request(prompt, [(number, 0)]), labels=letters)
            )

        # A model without probabilities is asked once, and a server has the picture for the others.
        draws = [await weighed(orders[0])]
        self.memory.note(draws[0])
        draws += await gather(*map(weighed, orders[1:])) if draws[0].probabilities else []
        shares = [0.0] * len(choices)
        for order, draw in zip(orders, draws, strict=True):
            if not draw.probabilities:
                error = draw.error or "the model gave no probabilities: sample the answers instead"
                return Answer(status="failed", text=draw.text, error=error), draws
            for letter, option in zip(letters, order, strict=True):
                shares[choices.index(choices[option])] += draw.probabilities.get(letter, 0.0)
        shares = [share / len(orders) for share in shares]
        choice = shares.index(max(shares))
        text = letters[choice]
        return Answer(text=text, value=choices[choice], choice=choice, probabilities=shares), draws


def read_reply(
    draw: Draw,
    choices: Sequence[str],
    *,
    run_on: bool = False,
    question: str = "",
    rule: ClassRule = "values",
) -> Sample:
    """Read a reply to the question itself: an option, or a free-form answer."""
    if draw.status not in ("ok", "cut_off" if run_on else "ok"):
        return unusable(draw)
    text = field_in(draw.text, "answer")
    if text is None and draw.status == "ok":
        text = draw.text
    elif text is None and not opens_object(draw.text):
        text = whole_answer(draw.text, choices)
    if text is None:
        return unusable(draw)
    read = read_option(text, choices) if choices else read_short_answer(text, question, rule)
    if read.status == "unreadable" and draw.status != "ok":
        return unusable(draw)
    return read.model_copy(update={"text": draw.text})


def _as_answer(read: Sample) -> Answer:
    """A sample that answers the question, as an answer."""
    return Answer(
        status=read.status,
        text=read.text,
        value=read.claim,
        choice=read.class_index,
        error=read.error,
    )


def answer_given(text: str, choices: Sequence[str]) -> Answer:
    """Read the answer of a person or a program, who means an option's very text as that option."""
    if text in choices:
        return Answer(text=text, value=text, choice=choices.index(text))
    return _as_answer(read_reply(Draw(text=text), choices))


def describe_failure(draw: Draw) -> str:
    """Say what is wrong with a draw that could not be used."""
    unread = f"it cannot be read from {draw.text[:80]!r}"
    state = f"its reply is {draw.status.replace('_', ' ')}"
    return draw.error or (unread if draw.status == "ok" else state)
