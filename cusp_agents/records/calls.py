"""What was asked of models and judges, and what came back: the lines of `calls/`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from operator import not_
from typing import Literal, NamedTuple, Self

from pydantic import Field, JsonValue

from cusp_agents.records.base import Record

DrawStatus = Literal["ok", "failed", "empty", "cut_off", "degenerate", "refused"]
Role = Literal[
    "captioner", "orchestrator", "subagent", "direct", "judge", "probe", "answer", "escalation"
]


class Draw(Record):
    """One reply of a model. Only a draw whose status is "ok" can be read.

    Attributes:
        served: The version that really answered, as the server names it, or its digest.
        system_fingerprint: The server's setup. It varies among a provider's machines.
        tier: The tier of service, such as "flex" or "batch", if it is not the standard one.
        notes: What could not be done as it was asked, for the user to read.
    """

    status: DrawStatus = "ok"
    text: str = ""
    error: str | None = None  # for people; code reads `status` and `fault`
    fault: Literal["all_reasoning", "no_probabilities", "queued"] | None = Field(
        None, exclude_if=not_
    )
    probabilities: dict[str, float] | None = None  # of each label, if the request had labels
    input_tokens: int = 0
    cached_tokens: int = Field(0, exclude_if=not_)  # of those, read from the server's cache
    cache_write_tokens: int = Field(0, exclude_if=not_)  # and written to it
    output_tokens: int = 0
    seconds: float = 0.0  # the draws of one batch share its time and its input tokens
    sent: dict[str, JsonValue] = {}  # the sampler settings that really reached the model
    reasoned: bool = Field(False, exclude_if=not_)
    served: str | None = Field(None, exclude_if=not_)
    system_fingerprint: str | None = Field(None, exclude_if=not_)
    tier: str | None = Field(None, exclude_if=not_)
    notes: list[str] = Field([], exclude_if=not_)


class Served(NamedTuple):
    """The version that answered for the model of a role. An alias can move without notice."""

    role_key: str
    model: str
    version: str

    @classmethod
    def of(cls, role_key: str, model: str, draws: Iterable[Draw]) -> set["Served"]:
        """Collect the versions that `draws` name."""
        return {cls(role_key, model, draw.served) for draw in draws if draw.served}


Price = Callable[[Draw], float]  # gives what a draw cost, in dollars
Prices = Mapping[str, Price]  # by the role's table, as one model may have two providers


class Usage(Record):
    """So much work of models and judges. Usages add up with `+`.

    Attributes:
        cached_tokens: Those of the input tokens that a server read from its cache.
        cost: In dollars. None while no model with a price has done any of the work.
        unpriced_tokens: Those that `cost` leaves out, as their model has no price.
        calls: Requests that were answered. Only a bill counts them: a trace is the same whether
            or not its draws came from a cache.
    """

    draws: int = 0
    verdicts: int = 0
    input_tokens: int = 0
    cached_tokens: int = Field(0, exclude_if=not_)
    output_tokens: int = 0
    seconds: float = 0.0
    cost: float | None = None
    unpriced_tokens: int = Field(0, exclude_if=not_)
    calls: int = Field(0, exclude_if=not_)

    @classmethod
    def of(cls, draws: Collection[Draw], price: Price | None = None) -> Self:
        """Add up the draws of one model."""
        read = sum(draw.input_tokens for draw in draws)
        written = sum(draw.output_tokens for draw in draws)
        if not read + written and any(draw.status == "ok" for draw in draws):
            price = None  # the model does not say how many tokens it used
        return cls(
            draws=len(draws),
            input_tokens=read,
            cached_tokens=sum(draw.cached_tokens for draw in draws),
            output_tokens=written,
            seconds=sum(draw.seconds for draw in draws),
            cost=None if price is None else sum(map(price, draws)),
        )

    def __add__(self, other: "Usage") -> "Usage":
        totals = {name: (value or 0) + (getattr(other, name) or 0) for name, value in self}
        if self.cost is None and other.cost is None:
            del totals["cost"]
        else:
            unpriced = (each for each in (self, other) if each.cost is None)
            totals["unpriced_tokens"] += sum(u.input_tokens + u.output_tokens for u in unpriced)
        return Usage(**totals)

    @property
    def whole_cost(self) -> float | None:
        """The cost, if all the work has a price."""
        return None if self.unpriced_tokens else self.cost


class Slot(Record):
    """The place in a trajectory that a call fills."""

    item: str
    role: Role
    agent: str = ""
    round: int | None = None

    @property
    def role_key(self) -> str:
        """The key of the scenario's table whose model fills it."""
        member = f"subagents.{self.agent}"
        own = {"subagent": member, "direct": member, "escalation": "gate.escalation"}
        return "orchestrator" if self.role in ("probe", "answer") else own.get(self.role, self.role)


class Call(Record):
    """A request and the draws that arrived for it together, by draw number (0 is the main one)."""

    type: Literal["call"] = "call"
    key: str  # hash of all that shapes the reply, but for the draw's number
    slot: Slot
    model: str
    system: str = ""
    prompt: str
    reply_start: str = ""
    images: list[str] = []
    draws: dict[int, Draw]
    reused: bool = False  # they came from the cache, and no model was called


class Verdict(Record):
    """Whether `premise` entails `hypothesis`. `entails` is None when the judge failed."""

    premise: str
    hypothesis: str
    entails: bool | None
    score: float | None = None
    error: str | None = None
    reused: bool = Field(False, exclude=True)  # it came from the cache; its `Judging` stores that


class Grouping(Record):
    """Answers in groups of one meaning. Unless `status` is "ok", each is alone in its group."""

    groups: list[list[str]]
    status: Literal["ok", "unreadable", "failed"] = "ok"
    error: str | None = None

    @classmethod
    def apart(
        cls, answers: Iterable[str], status: Literal["unreadable", "failed"], error: str
    ) -> Self:
        """Return the grouping that joins nothing, because the judge gave none."""
        return cls(groups=[[answer] for answer in answers], status=status, error=error)


class Judging(Record):
    """Verdicts that arrived together, or one grouping."""

    type: Literal["judging"] = "judging"
    slot: Slot
    judge: str
    context: str = ""
    verdicts: list[Verdict] = []
    grouping: Grouping | None = Field(None, exclude_if=not_)
    seconds: float = 0.0
    reused: bool = False  # they came from the cache


Event = Call | Judging
