"""`next_to_label`: the questions most worth labelling, and how near a certificate is."""

from pathlib import Path

import numpy as np

from cusp_agents.calibration.betting import share_of_try
from cusp_agents.calibration.gate import COMBINED
from cusp_agents.calibration.questions import Stream, one_of_each_group
from cusp_agents.calibration.scores import GateScores, check_rates
from cusp_agents.errors import InputError
from cusp_agents.records import Question, Record
from cusp_agents.signals import Over
from cusp_agents.store import Run
from cusp_agents.store.tries import Tries, Try

DEFAULT_RISK = 0.1


class LabellingQueue(Record):
    """What to label next. A coverage is the share of the questions that a gate would accept.

    Attributes:
        questions: The most useful first. One that is passed over counts as an error until it
            has a label, and is picked again.
        flags: Those with which `cusp calibrate` makes the gate.
        labels: How many of the questions that can be picked have one.
        coverage: What the labels so far certify, or 0.
        next_coverage: The next step up. None if the labels so far promise none.
        more_needed: About how many labels that step takes.
        random: Whether they are a plain random sample, as documents and replies are, since each
            has parts that count. Only `calibrate` then says what is certified.
    """

    questions: list[Question]
    signal: str
    risk: float
    flags: str
    labels: int
    coverage: float
    next_coverage: float | None
    more_needed: int | None
    random: bool = False


def next_to_label(
    run: Run | str | Path,
    count: int = 25,
    risk: float | None = None,
    *,
    delta: float = 0.1,
    signal: str | None = None,
    over: Over = "mean",
    from_round: int | None = None,
) -> LabellingQueue:
    """Pick the questions whose labels do most to certify a gate. The run remembers the picks.

    Label them, and ask again or call `calibrate`. The certificate holds whenever you stop.

    Args:
        count: With 0 it only says how near a certificate is.
        risk: By default that of the last batch, or 0.1. The rest is as in `calibrate`.
    """
    return pick_batch(GateScores.read(run, signal, over, from_round), count, risk, delta)


def pick_batch(scored: GateScores, count: int, risk: float | None, delta: float) -> LabellingQueue:
    """Do what `next_to_label` does, with scores that were read already."""
    table, tries = scored.table, Tries(scored.table.run.path)
    if risk is None:
        risk = tries.batches[-1].risk if tries.batches else DEFAULT_RISK
    check_rates(risk, delta)
    if count < 0:
        raise InputError("the number of questions must be 0 or more")
    flags = f"--risk {risk:g} --delta {delta:g} {scored.setting}"
    if table.has_fields:
        return _random_batch(scored, count, risk, flags)
    if scored.signal == COMBINED:
        raise InputError("a combined signal needs a random sample of labels")
    stream, this = Stream.of(table, tries.batches), Try(setting=scored.setting, risk=risk)
    own_delta = delta * share_of_try(tries.number(this))
    _, ladder = scored.ladder(scored.signals[:, :, 0], stream, risk, own_delta)
    questions = [table.rows[row].question for row in stream.order[ladder.next_to_label(count)]]
    tries.add(stream.as_batch(this, table, tries.batches, questions))
    best, target = ladder.best, ladder.target
    return LabellingQueue(
        questions=questions,
        signal=scored.signal,
        risk=risk,
        flags=flags,
        labels=int(table.labelled[stream.order].sum()),
        coverage=0 if best is None else ladder.coverages[best],
        next_coverage=None if target is None else ladder.coverages[target],
        more_needed=None if target is None else int(ladder.labels_needed[target]),
    )


def _random_batch(scored: GateScores, count: int, risk: float, flags: str) -> LabellingQueue:
    table = scored.table
    done = np.unique(table.groups[table.labelled])
    rows = one_of_each_group(table, ~np.isin(table.groups, done))[:count]
    return LabellingQueue(
        questions=[table.run.trace(table.rows[row].item).question for row in rows],
        signal=scored.signal,
        risk=risk,
        flags=flags,
        labels=len(done),
        coverage=0,
        next_coverage=None,
        more_needed=None,
        random=True,
    )
