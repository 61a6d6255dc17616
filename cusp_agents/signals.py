"""Named scores of a question, where higher means less trust. `docs/method.md` defines them.

Reports, gates, routers and the viewer all take theirs from `SIGNALS`, to which `signal` adds.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from itertools import pairwise
from statistics import fmean
from typing import Any, Literal, TypeVar

from cusp_agents.errors import InputError
from cusp_agents.plans import Plan
from cusp_agents.pooling import Pooled, pool_counts
from cusp_agents.records import Answer, Question, Record, Round, Trace
from cusp_agents.support.plugins import load_object
from cusp_agents.support.validation import suggest

Over = Literal["mean", "max"]
Rule = Literal["winner", "vote_winner", "naive_winner", "weighted_winner"]
Function = TypeVar("Function", bound=Callable[[Any], float | None])

# All that a signal is shown of a question. Any other field may hold a label.
_ASKED = {"id", "text", "choices", "hint", "images", "image_names", "metadata", "group"}


def doubt(trace: Trace) -> float | None:
    """Give the probability that the answer's own distribution leaves to other answers."""
    return trace.team_answer.doubt if trace.team_answer else None


def _key(answer: Answer) -> object:
    return answer.value if answer.choice is None else answer.choice


def _shares(answer: Answer) -> dict[object, float]:
    if answer.probabilities:
        return dict(enumerate(answer.probabilities))
    return {_key(answer): 1.0}


def probe_shift(trace: Trace) -> float | None:
    """Measure how far the probe's answer moves between rounds: the mean total variation."""
    if any(r.probe and r.probe.status != "ok" for r in trace.rounds):
        return None
    probes = [_shares(r.probe) for r in trace.rounds if r.probe]
    moves = [
        sum(abs(a.get(key, 0.0) - b.get(key, 0.0)) for key in {**a, **b}) / 2
        for a, b in pairwise(probes)
    ]
    return fmean(moves) if moves else None


def _branches(trace: Trace) -> tuple[list[float], list[dict[object, float]]]:
    """The pool's share of each leading class of the last round, and the answer that it leads to.

    Nothing if a branch gave no answer: it may be the one that would have differed.
    """
    last = trace.rounds[-1] if trace.rounds else Round()
    branches = last.branches if all(b.answer.status == "ok" for b in last.branches) else []
    return [last.pool[b.class_index] for b in branches], [_shares(b.answer) for b in branches]


def carried_doubt(trace: Trace) -> float | None:
    """Give the chance of another answer, were the last round's evidence drawn from its pool."""
    weights, answers = _branches(trace)
    if not answers or trace.team_answer is None:
        return None
    own = _key(trace.team_answer)
    return max(0.0, 1 - fmean([answer.get(own, 0.0) for answer in answers], weights))


def _carried(trace: Trace) -> tuple[float, float] | None:
    """The entropy of the answer over the last round's leading classes, and within them."""
    weights, answers = _branches(trace)
    if not answers:
        return None
    keys = list({key: None for answer in answers for key in answer})
    rows = [[answer.get(key, 0.0) for key in keys] for answer in answers]
    mixed = [fmean(column, weights) for column in zip(*rows, strict=True)]
    each: Pooled = pool_counts([[row] for row in [mixed, *rows]])
    whole, *within = each.entropy_bits.tolist()
    return whole, fmean(within, weights)


def carried_bits(trace: Trace) -> float | None:
    """Give the answer's entropy, with the evidence's uncertainty carried through to it."""
    return (found := _carried(trace)) and found[0]


def evidence_bits(trace: Trace) -> float | None:
    """Give the part of `carried_bits` that comes from which class was handed back."""
    return (found := _carried(trace)) and max(found[0] - found[1], 0.0)


def reasoning_bits(trace: Trace) -> float | None:
    """Give the part of `carried_bits` that is left whichever class is handed back."""
    return (found := _carried(trace)) and found[1]


def evidence_doubt(round_: Round) -> float | None:
    """Give the chance, by cross-examination, that the round's weakest statement is not true."""
    doubts = round_.examination.claim_doubts if round_.examination else {}
    return max(doubts.values(), default=None)


def examined_doubt(trace: Trace) -> float | None:
    """Give the answer's doubt against its rivals. It is 1 for an answer that was none of them."""
    examination = trace.rounds[-1].answer_examination if trace.rounds else None
    answer = trace.team_answer
    if not (examination and examination.claim_doubts and answer and answer.value):
        return None
    doubts = {text.casefold(): each for text, each in examination.claim_doubts.items()}
    return doubts.get(answer.value.casefold(), 1.0)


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
        """Read it in one round. Give None if that has no score, or the signal is no round's."""
        if self.of_trace or round_.scores is None:
            return None
        return self.of_round(round_) if self.of_round else float(getattr(round_.scores, self.name))

    def value(self, trace: Trace, over: Over = "mean") -> float | None:
        """Take its mean or maximum over the rounds that have a score. Give None if none has."""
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
        Signal("doubt", "Doubt", paper=False, of_trace=doubt),
        Signal("evidence_doubt", "Evidence doubt", paper=False, of_round=evidence_doubt),
        Signal("examined_doubt", "Examined doubt", paper=False, of_trace=examined_doubt),
        Signal("probe_shift", "Probe shift", paper=False, of_trace=probe_shift),
        Signal("carried_doubt", "Carried doubt", paper=False, of_trace=carried_doubt),
        Signal("carried_bits", "Carried H", paper=False, of_trace=carried_bits),
        Signal("evidence_bits", "Carried H, evidence", paper=False, of_trace=evidence_bits),
        Signal("reasoning_bits", "Carried H, reasoning", paper=False, of_trace=reasoning_bits),
    )
}
# Best first, as docs/results.md measures. An orchestrator that repeats its evidence has no doubt
# of its own, right or wrong.
RECOMMENDED = {
    "static": ("doubt", "uncertainty"),
    "examined": ("examined_doubt", "uncertainty"),
    "choice": ("uncertainty",),
    "trajectory": ("carried_doubt", "uncertainty"),
}


BUILT_IN = frozenset(SIGNALS)


def preferred(plan: Plan | None) -> tuple[str, ...]:
    """Name the signals to go by under a protocol, best first."""
    if plan is None:
        return RECOMMENDED["trajectory"]
    if plan.answer_by == "pool":
        return RECOMMENDED["static"]
    if plan.examines_answer:
        return RECOMMENDED["examined"]
    return RECOMMENDED["choice" if plan.rounds[-1].classes == "options" else "trajectory"]


def find_signal(name: str) -> Signal:
    """Look up the signal called `name`."""
    if name not in SIGNALS:
        raise InputError(f"there is no signal '{name}'; {suggest(name, SIGNALS)}")
    return SIGNALS[name]


def signal_values(trace: Trace, over: Over = "mean") -> dict[str, float | None]:
    """Compute every signal of a question, by name. One without a value is None."""
    return {name: signal.value(trace, over) for name, signal in SIGNALS.items()}


def recommended(trace: Trace) -> tuple[Signal, float] | None:
    """Pick the best signal that a question has, and give its value."""
    for name in preferred(trace.plan):
        if (value := SIGNALS[name].value(trace)) is not None:
            return SIGNALS[name], value
    return None


def _without_grades(value: Any) -> Any:
    """Copy a record, with the grade taken from every answer in it, however deep that lies."""
    if isinstance(value, list):
        return [_without_grades(each) for each in value]
    if isinstance(value, dict):
        return {key: _without_grades(each) for key, each in value.items()}
    if not isinstance(value, Record):
        return value
    fields = {name: _without_grades(each) for name, each in value}
    if isinstance(value, Answer):
        fields |= {"correct": None, "graded_by": None}
    return value.model_copy(update=fields)


def _without_labels(record: Round | Trace) -> Any:
    """Copy a record as it was before a gate or a label saw it."""
    if isinstance(record, Trace):
        question = Question(**record.question.model_dump(include=_ASKED))
        # Counterfactuals are run for wrong answers alone, so even having one gives the label away.
        before: dict[str, Any] = {
            "answer": record.team_answer,
            "decision": None,
            "counterfactuals": [],
        }
        record = record.model_copy(update={"question": question, **before})
    return _without_grades(record)


def signal(
    of: Literal["round", "question"], name: str = "", *, label: str = ""
) -> Callable[[Function], Function]:
    """Make a function of a `Round`, or of a question's `Trace`, a signal. Higher means less trust.

    It returns None where it has no value. The gold answer and the grades are kept from it.

    >>> @signal("round")
    ... def stray_classes(round_):
    ...     return len(round_.classes) - 1
    >>> from cusp_agents import pool
    >>> find_signal("stray_classes").in_round(pool({"a": ["x", "y", "z"]}).round)
    2.0
    """
    if of not in ("round", "question"):
        raise InputError('say what a signal is of: @signal("round") or @signal("question")')

    def register(function: Function) -> Function:
        key = name or function.__name__
        if key in BUILT_IN or key == "combined":
            raise InputError(f"'{key}' is a built-in signal: give yours another name")

        def read(record: Round | Trace) -> float | None:
            try:
                value = function(_without_labels(record))
                return float(value) if value is not None and math.isfinite(value) else None
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise InputError(f"the signal '{key}' failed ({cause}): mend it") from error

        of_round, of_trace = (read, None) if of == "round" else (None, read)
        SIGNALS[key] = Signal(key, label or key, paper=False, of_trace=of_trace, of_round=of_round)
        return function

    return register


def load_signals() -> None:
    """Import the modules that entry points name, and the files or modules in CUSP_SIGNALS."""
    sources = [entry.module for entry in entry_points(group="cusp_agents.signals")]
    for source in filter(None, [*sources, *os.environ.get("CUSP_SIGNALS", "").split(os.pathsep)]):
        load_object(f"{source}:__name__")


def own_values(record: Round | Trace) -> dict[str, float | None]:
    """Compute the users' own signals that are of this kind of record, by name."""
    own = [each for each in SIGNALS.values() if each.name not in BUILT_IN]
    if isinstance(record, Round):
        return {each.name: each.in_round(record) for each in own if each.of_round}
    return {each.name: each.value(record) for each in own if each.of_trace}


load_signals()
