"""The one table of signals: named scores of a question, where higher means less trust.

Reports, gates, routers and the viewer all take theirs from `SIGNALS`, to which `signal` adds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from cusp_agents.errors import InputError
from cusp_agents.plans import Plan
from cusp_agents.records import Round, Trace
from cusp_agents.signals import beyond
from cusp_agents.support.validation import suggest

Over = Literal["mean", "max"]
Rule = Literal["winner", "vote_winner", "naive_winner", "weighted_winner"]


@dataclass(frozen=True)
class Signal:
    """A named score.

    Attributes:
        name: Its key in reports. Without a function, also its field of `Scores` and of `Pooled`.
        label: Its name in tables.
        role: A "method" is compared with the best "baseline"; an "ablation" with U.
        rule: The answer that it judges in a static ensemble, as a property of `Pooled`.
        paper: Whether the paper has it.
        of_trace: For a signal of the whole question rather than of each round, how to read it.
        of_round: For a signal of each round that is no field of `Scores`, how to read it.
    """

    name: str
    label: str
    role: Literal["method", "baseline", "ablation"] = "method"
    rule: Rule = "winner"
    paper: bool = True
    of_trace: Callable[[Trace], float | None] | None = None
    of_round: Callable[[Round], float | None] | None = None

    def in_round(self, round_: Round) -> float | None:
        """Its value in one round; None if the round has no score or the signal is not a round's."""
        if self.of_trace or round_.scores is None:
            return None
        return self.of_round(round_) if self.of_round else float(getattr(round_.scores, self.name))

    def value(self, trace: Trace, over: Over = "mean") -> float | None:
        """Its mean or maximum over the rounds that have a score; None if none has."""
        if self.of_trace:
            return self.of_trace(trace)
        values = [value for round_ in trace.rounds if (value := self.in_round(round_)) is not None]
        if not values:
            return None
        return fmean(values) if over == "mean" else max(values)


SIGNALS = {
    signal.name: signal
    for signal in (
        Signal("uncertainty", "U"),
        Signal("conflict", "D"),
        Signal("vote_entropy", "VoteEntropy", "baseline", "vote_winner"),
        Signal("vote_conflict", "VoteConflict", "baseline", "vote_winner"),
        Signal("naive", "Naive Selection", "baseline", "naive_winner"),
        Signal("mean_se", "MeanSE", "baseline"),
        Signal("max_se", "MaxSE", "baseline"),
        Signal("weighted_uncertainty", "Weighted U", "ablation", "weighted_winner"),
        Signal("entropy_bits", "H in bits", paper=False),
        Signal("doubt", "Doubt", paper=False, of_trace=beyond.doubt),
        Signal("probe_shift", "Probe shift", paper=False, of_trace=beyond.probe_shift),
        Signal("carried_doubt", "Carried doubt", paper=False, of_trace=beyond.carried_doubt),
        Signal("carried_bits", "Carried H", paper=False, of_trace=beyond.carried_bits),
        Signal("evidence_bits", "Carried H, evidence", paper=False, of_trace=beyond.evidence_bits),
        Signal(
            "reasoning_bits", "Carried H, reasoning", paper=False, of_trace=beyond.reasoning_bits
        ),
    )
}
# Best first, as docs/results.md measures. An orchestrator that repeats its evidence has no doubt
# of its own, right or wrong.
RECOMMENDED = {"static": ("doubt", "uncertainty"), "trajectory": ("carried_doubt", "uncertainty")}


BUILT_IN = frozenset(SIGNALS)


def preferred(plan: Plan | None) -> tuple[str, ...]:
    """The signals to go by under a protocol, best first."""
    return RECOMMENDED["static" if plan and plan.answer_by == "pool" else "trajectory"]


def find_signal(name: str) -> Signal:
    """The signal called `name`."""
    if name not in SIGNALS:
        raise InputError(f"there is no signal '{name}'; {suggest(name, SIGNALS)}")
    return SIGNALS[name]


def signal_values(trace: Trace, over: Over = "mean") -> dict[str, float | None]:
    """Every signal of a question, by name; None where it has no score."""
    return {name: signal.value(trace, over) for name, signal in SIGNALS.items()}


def recommended(trace: Trace) -> tuple[Signal, float] | None:
    """The best signal that a question has, and its value."""
    for name in preferred(trace.plan):
        if (value := SIGNALS[name].value(trace)) is not None:
            return SIGNALS[name], value
    return None


def team_trace(trace: Trace) -> Trace:
    """The trace with the team's own answer, which is what a signal judges, in place of a gate's."""
    if trace.decision is None or trace.decision.proposed is None:
        return trace
    return trace.model_copy(update={"answer": trace.decision.proposed})
