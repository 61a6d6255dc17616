"""Testing policies on the labels that did not choose them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cusp_agents.calibration.betting import Ladder, share_of_try
from cusp_agents.calibration.certify import calibrate, tie_to_run
from cusp_agents.calibration.gate import Gate, Logistic
from cusp_agents.calibration.picking import next_to_label
from cusp_agents.calibration.questions import Stream
from cusp_agents.calibration.scores import GateScores
from cusp_agents.calibration.shares import Share
from cusp_agents.metrics.ranking import Floats
from cusp_agents.records import Question
from cusp_agents.scenario.fit import Fit
from cusp_agents.store import Run
from cusp_agents.store.table import RunTable
from cusp_agents.store.tries import Tries, Try
from cusp_agents.support.seeds import fingerprint
from cusp_agents.tuning.rehearsal import Rehearsal


@dataclass(frozen=True)
class Trial:
    """What the test of a policy found. Without a `gate`, it is not certified.

    Attributes:
        coverage: What the gate accepts of the questions, or fields, that were not in the design.
        tries: The number of this try on the run's labels, which decides its share of δ.
        to_label: The questions whose labels would do most to certify it, or something better.
        more_needed: About how many labels that takes. None if no number promises it.
    """

    fit: Fit
    gate: Gate | None = None
    coverage: Share | None = None
    tries: int = 1
    to_label: list[Question] = field(default_factory=list)
    more_needed: int | None = None


def _policy_hash(fits: Sequence[Fit], *more: object) -> str:
    return fingerprint([fit.model_dump(mode="json", exclude={"fitted_on"}) for fit in fits], more)


def _rehearse(run: Run, fit: Fit, table: RunTable) -> Rehearsal:
    return Rehearsal(run, fit, {row.item for row in table.rows})


def try_policy(run: Run, test: RunTable, fit: Fit, risk: float, delta: float, count: int) -> Trial:
    """Certify the most lenient gate for one policy, as `calibrate` does for any run."""
    rehearsal, variant = _rehearse(run, fit, test), f" tuned {_policy_hash([fit])}"
    is_aimed = test.selected.any() and not test.has_fields
    trial = Trial(fit)
    if test.labelled.any():
        # Picked labels are another test than a random sample's, so each has its own name.
        rehearsal.variant = f"{variant} picked" if is_aimed else variant
        if is_aimed:
            next_to_label(rehearsal, 0, risk, delta=delta, signal="doubt")
        found = calibrate(rehearsal, risk, delta=delta, signal="doubt")
        trial = Trial(fit, found.gate, found.coverage, found.tries, [], found.more_needed)
    if test.labelled.all() or (trial.gate and not is_aimed):
        return trial
    rehearsal.variant = f"{variant} picked"
    queue = next_to_label(rehearsal, count, risk, delta=delta, signal="doubt")
    more_needed = trial.more_needed if queue.random else queue.more_needed
    questions = queue.questions if more_needed or not test.labelled.any() else []
    return Trial(fit, trial.gate, trial.coverage, trial.tries, questions, more_needed)


def in_fixed_order(
    doubts: Floats, losses: Floats, thresholds: Sequence[float], risk: float, delta: float
) -> Ladder:
    """Test policies [question, policy] one after another, each with all of δ, until one fails."""
    shares = np.eye(len(thresholds))[0]
    return Ladder(doubts <= np.array(thresholds), losses, shares, risk, delta)


def try_family(
    run: Run,
    test: RunTable,
    family: Sequence[tuple[Fit, float]],
    risk: float,
    delta: float,
    count: int,
) -> Trial:
    """Certify the last of these policies, each with its threshold, before the first that fails."""
    fits, thresholds = [fit for fit, _ in family], [threshold for _, threshold in family]
    tries = Tries(run.path)
    this = Try(setting=f"tuned {_policy_hash(fits, thresholds)}", risk=risk)
    number, tested = tries.number(this), list[GateScores]()
    for fit in fits:
        tested.append(GateScores.read(_rehearse(run, fit, test), "doubt"))
        table = tested[0].table
        stream = Stream.of(table, tries.batches)
        # No threshold here was placed by the stream's reference, so those labels count too.
        first = set(tries.batches[0].stream) if tries.batches else set(table.ids)
        end = sum(table.ids[row] in first for row in stream.order)
        order = np.insert(stream.order, end, stream.reference)
        ladder = in_fixed_order(
            np.column_stack([each.signals[order, 0, 0] for each in tested]),
            np.column_stack([each.losses[order, 0] for each in tested]),
            thresholds[: len(tested)],
            risk,
            delta * share_of_try(number),
        )
        if not ladder.passed[-1]:
            break
    target = ladder.target
    picks = order[ladder.next_to_label(0 if target is None else count)]
    questions = [table.rows[row].question for row in picks]
    tries.add(stream.as_batch(this, table, tries.batches, questions))
    more_needed = None if target is None else int(ladder.labels_needed[target])
    if (best := ladder.best) is None:
        return Trial(fits[0], None, None, number, questions, more_needed)

    scored, used = tested[best], order[table.labelled[order]]
    gate = Gate(
        signal=scored.signal,
        threshold=thresholds[best],
        error_map=Logistic.fit(scored.names, scored.signals[used], scored.losses[used] > 0),
        risk=risk,
        delta=delta,
        lineups=scored.profile,
        kinds=scored.kinds,
        served=scored.served,
    )
    gate = tie_to_run(gate, scored.table, used, scored.independent(), scored.signals[:, 0, 0])
    coverage = Share.of(int(ladder.accepted[:, best].sum()), len(order))
    return Trial(fits[best], gate, coverage, number, questions, more_needed)
