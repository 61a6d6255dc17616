"""What was paid for, and what came from the cache, counted from a run's calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cusp_agents.records import Call, Event, Prices, Usage
from cusp_agents.store.reader import Run

_BILLED = ("calls", "draws", "verdicts", "input_tokens", "output_tokens", "cost", "cached_tokens")


def usage_of(event: Event, prices: Prices) -> Usage:
    """Count a call, or a batch of verdicts. A judge that is a language model counts by calls."""
    if not isinstance(event, Call):
        return Usage(verdicts=0 if event.judge.startswith("llm:") else len(event.verdicts))
    usage = Usage.of(event.draws.values(), prices.get(event.slot.role_key))
    return usage if event.reused else usage.model_copy(update={"calls": 1})


def _amounts(usage: Usage) -> dict[str, float | None]:
    unpriced = {"unpriced_tokens": usage.unpriced_tokens} if usage.unpriced_tokens else {}
    return {name: getattr(usage, name) for name in _BILLED} | unpriced


@dataclass(frozen=True)
class Bill:
    """What was `spent` on models, and what was `reused` from the cache at no cost."""

    spent: Usage = field(default_factory=Usage)
    reused: Usage = field(default_factory=Usage)

    @classmethod
    def of(cls, events: Iterable[Event], prices: Prices) -> "Bill":
        """Add up `events`."""
        totals = {False: Usage(), True: Usage()}
        for event in events:
            totals[event.reused] += usage_of(event, prices)
        return cls(spent=totals[False], reused=totals[True])

    def as_dict(self) -> dict[str, dict[str, float | None]]:
        """Give every amount that is billed, as `--json` prints them."""
        parts = {"spent": self.spent, "reused": self.reused}
        return {part: _amounts(usage) for part, usage in parts.items()}


def bill_of(run: Run) -> Bill:
    """Add up what a run has spent and reused so far, at the prices that it last ran with."""
    return Bill.of(run.all_events(), run.scenario.prices if run.scenario else {})
