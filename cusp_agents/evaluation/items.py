"""The little of each trace that an evaluation needs, and the same as one array a quantity."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, get_args

import numpy as np
from pydantic import JsonValue

from cusp_agents.causes import Cause, cause_of
from cusp_agents.evaluation.resampling import only
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.plans import Plan
from cusp_agents.records import Answer, Opinion, Round, Trace
from cusp_agents.signals import SIGNALS, Over, preferred, signal_values, team_trace
from cusp_agents.store import Run

_OVERS = get_args(Over)


def traces_by_id(run: Run) -> Iterator[Trace]:
    """A run's traces in the order of their ids, so that the order of the rows decides nothing."""
    for summary in sorted(run.summaries(), key=lambda summary: summary.id):
        if trace := run.read(summary):
            yield trace


def _probe(round_: Round, trace: Trace) -> bool | None:
    if trace.question.answer is None:
        return None
    if round_.probe is None:
        return False if trace.error else None
    return bool(round_.probe.correct)


def is_answer(answer: Answer | None) -> bool:
    """Whether an answer was really given: not failed, refused or unreadable."""
    return answer is not None and answer.status == "ok"


def replies_of(opinion: Opinion) -> int:
    """How many replies an opinion took. Exact probabilities are one."""
    exact = opinion.distribution is not None
    return len(opinion.samples) + (opinion.main is not None or exact) + bool(opinion.probabilities)


def _replies_in(round_: Round) -> int:
    """Of samples made elsewhere, a fit's answer costs only those of the members that it asked."""
    needed = round_.planned if round_.answer and round_.answer.asked else []
    return sum(replies_of(o) for o in round_.opinions if o.agent in needed or not needed)


def _spent(trace: Trace) -> dict[str, float]:
    roles = trace.usage.values()
    priced = [role.cost for role in roles if role.cost is not None]
    unpriced = any(role.cost is None and role.input_tokens + role.output_tokens for role in roles)
    return {
        "money": sum(priced) if priced and not unpriced else np.nan,
        "tokens": sum(role.input_tokens + role.output_tokens for role in roles) or np.nan,
        "replies": sum(role.draws for role in roles) or sum(map(_replies_in, trace.rounds)),
    }


@dataclass(frozen=True, slots=True)
class Outcome:
    """One question. In the arrays, NaN stands for no value, and signals are in `SIGNALS`' order."""

    id: str
    right: bool | None  # the team's own answer, whatever a gate did with it
    failed: bool
    overall: Floats  # (mean and maximum, signals)
    by_round: Floats  # (rounds, signals)
    probes: tuple[bool | None, ...]
    probed: tuple[bool, ...]
    answered: bool
    degraded: bool  # answered, but by less than the planned team
    probes_answered: tuple[bool, ...]
    replies: tuple[int, ...]  # of the subagents, in each round
    spent: dict[str, float]  # NaN where it is not known
    fields: dict[str, JsonValue]
    cause: Cause | None

    @classmethod
    def of(cls, trace: Trace) -> Self:
        signals, trace = SIGNALS.values(), team_trace(trace)
        by_round = [[signal.in_round(round_) for signal in signals] for round_ in trace.rounds]
        return cls(
            id=trace.question.id,
            right=trace.correct,
            failed=trace.error is not None,
            overall=np.array([list(signal_values(trace, o).values()) for o in _OVERS], np.float64),
            by_round=np.array(by_round, np.float64).reshape(-1, len(signals)),
            probes=tuple(_probe(round_, trace) for round_ in trace.rounds),
            probed=tuple(round_.probe is not None for round_ in trace.rounds),
            answered=is_answer(trace.answer),
            degraded=is_answer(trace.answer) and trace.health.degraded,
            probes_answered=tuple(is_answer(round_.probe) for round_ in trace.rounds),
            replies=tuple(map(_replies_in, trace.rounds)),
            spent=_spent(trace),
            fields=trace.question.metadata,
            cause=cause_of(trace),
        )

    def probe(self, index: int) -> bool | None:
        """Whether a round's probe is right. A failure makes it wrong; stopping early does not."""
        if index < len(self.probes):
            return self.probes[index]
        return False if self.failed and self.right is not None else None


class Items:
    """Questions as arrays of one value each: 1 is right, 0 is wrong, and NaN is no value.

    Attributes:
        right: The grades, with a failure as wrong.
        right_if_answered: The same without the failures, which any signal would "detect".
    """

    def __init__(self, items: Sequence[Outcome]) -> None:
        self._items = items
        self._places = {name: place for place, name in enumerate(SIGNALS)}
        self.right: Floats = np.array([item.right for item in items], np.float64)
        self.answered: Flags = np.array([item.answered for item in items], np.bool_)
        self.right_if_answered = only(self.right, self.answered)
        self.failures = int(np.count_nonzero(~self.answered & ~np.isnan(self.right)))
        self.degraded = sum(item.degraded for item in items)
        self.labelled = int(np.count_nonzero(~np.isnan(self.right)))
        self.rounds = max((len(item.by_round) for item in items), default=0)
        self.probed_rounds = sorted(
            {index for item in items for index, probed in enumerate(item.probed) if probed}
        )

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    @cached_property
    def _overall(self) -> Floats:
        shape = len(self), len(_OVERS), len(self._places)
        return np.reshape([item.overall for item in self._items], shape)

    @cached_property
    def _by_round(self) -> Floats:
        values = np.full((len(self), self.rounds, len(self._places)), np.nan)
        for row, item in zip(values, self._items, strict=True):
            row[: len(item.by_round)] = item.by_round
        return values

    def scores(self, signal: str, over: Over = "mean") -> Floats:
        """A signal of the whole question."""
        return self._overall[:, _OVERS.index(over), self._places[signal]]

    def round_scores(self, signal: str, index: int) -> Floats:
        """A signal in one round."""
        return self._by_round[:, index, self._places[signal]]

    def probes(self, index: int, *, failures: bool = True) -> Floats:
        """The grades of one round's probe, with failures as wrong or else left out."""
        kept = [failures or any(item.probes_answered[index : index + 1]) for item in self._items]
        grades = np.array([item.probe(index) for item in self._items], np.float64)
        return only(grades, np.array(kept, np.bool_))

    def recommended(self, plan: Plan) -> str:
        """The best signal under this protocol that nearly all the scored answers have."""
        names = preferred(plan)
        known = [np.count_nonzero(~np.isnan(self.scores(name)[self.answered])) for name in names]
        enough = (name for name, n in zip(names, known, strict=True) if 0 < n >= 0.9 * max(known))
        return next(enough, names[-1])
