"""What was paid for, and what came from the cache, counted from a run's calls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cusp_agents.records import Call, Event
from cusp_agents.store.reader import Run

Prices = Mapping[str, tuple[float, float]]  # per million tokens in and out, by model


def cost_of(price: tuple[float, float], input_tokens: int, output_tokens: int) -> float:
    """The money for so many tokens."""
    return (input_tokens * price[0] + output_tokens * price[1]) / 1e6


@dataclass
class Amounts:
    """So much work. `cost` is None while no model with a price has done any of it.

    Attributes:
        calls: Requests that were answered. One may bring several draws.
        verdicts: Of a judge that is no language model; one that is makes calls.
        cached_tokens: The input tokens that a server read from its cache. They have the same price.
    """

    calls: int = 0
    draws: int = 0
    verdicts: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    cached_tokens: int = 0

    def add(self, event: Event, prices: Prices) -> None:
        """Count a call, or a batch of verdicts."""
        if not isinstance(event, Call):
            self.verdicts += 0 if event.judge.startswith("llm:") else len(event.verdicts)
            return
        read = sum(draw.input_tokens for draw in event.draws.values())
        written = sum(draw.output_tokens for draw in event.draws.values())
        self.calls += not event.reused
        self.draws += len(event.draws)
        self.input_tokens += read
        self.cached_tokens += sum(draw.cached_tokens for draw in event.draws.values())
        self.output_tokens += written
        if event.model in prices:
            self.cost = (self.cost or 0.0) + cost_of(prices[event.model], read, written)


@dataclass
class Bill:
    """What was `spent` on models, and what was `reused` from the cache at no cost."""

    spent: Amounts = field(default_factory=Amounts)
    reused: Amounts = field(default_factory=Amounts)

    @classmethod
    def of(cls, events: Iterable[Event], prices: Prices) -> "Bill":
        """The bill for `events`."""
        bill = cls()
        for event in events:
            (bill.reused if event.reused else bill.spent).add(event, prices)
        return bill


def bill_of(run: Run) -> Bill:
    """What a run has spent and reused so far, at the prices that it last ran with."""
    return Bill.of(run.all_events(), run.scenario.prices if run.scenario else {})
