"""Signals that the paper lacks. They read the answer's own distribution, which U never sees."""

from itertools import pairwise
from statistics import fmean

from cusp_agents.pooling import Pooled, pool_counts
from cusp_agents.records import Answer, Round, Trace


def doubt(trace: Trace) -> float | None:
    """The probability that the answer's own distribution leaves to other answers."""
    return trace.team_answer.doubt if trace.team_answer else None


def _key(answer: Answer) -> object:
    return answer.value if answer.choice is None else answer.choice


def _shares(answer: Answer) -> dict[object, float]:
    if answer.probabilities:
        return dict(enumerate(answer.probabilities))
    return {_key(answer): 1.0}


def probe_shift(trace: Trace) -> float | None:
    """How far the probe's answer moves from round to round: the mean total variation."""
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
    """The chance of another answer, were the last round's evidence drawn from its pool."""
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
    """The answer's entropy, with the evidence's uncertainty carried through to it."""
    return (found := _carried(trace)) and found[0]


def evidence_bits(trace: Trace) -> float | None:
    """The part of `carried_bits` that comes from which class was handed back."""
    return (found := _carried(trace)) and max(found[0] - found[1], 0.0)


def reasoning_bits(trace: Trace) -> float | None:
    """The part of `carried_bits` that is left whichever class is handed back."""
    return (found := _carried(trace)) and found[1]
