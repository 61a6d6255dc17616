"""`drift`: whether a later run's scores still look like those that a gate was calibrated on."""

from pathlib import Path

import numpy as np

from cusp_agents.calibration.certify import Share
from cusp_agents.calibration.gate import SCORE_DIGITS, Gate, at_each_decision
from cusp_agents.calibration.questions import kind_of_field, one_of_each_group
from cusp_agents.errors import InputError
from cusp_agents.records import Record, Trace
from cusp_agents.store import Run, as_run
from cusp_agents.store.table import RunTable


class Drift(Record):
    """What `drift` found. The counts are of independent questions.

    Attributes:
        drifted: Whether `p_value` is at most `alpha`, which bounds the rate of false alarms.
        distance: The Kolmogorov-Smirnov statistic: the largest gap in coverage at any threshold.
        accepted_then: The calibration's questions that the gate accepts at its first decision.
        outside: The run's questions that have no score, or not the health of the calibration.
        changes: The models and the code that are not the calibration's.
    """

    drifted: bool
    p_value: float
    alpha: float
    distance: float
    signal: str
    accepted_then: Share
    accepted_now: Share
    outside: int
    changes: list[str] = []


def drift(gate: Gate | str | Path, run: Run | str | Path, alpha: float = 0.05) -> Drift:
    """Test a run's scores against a gate's calibration. No labels are needed.

    Args:
        alpha: The most that the chance of an alarm can be when nothing has changed.
    """
    from scipy.stats import ks_2samp

    if not 0 < alpha < 1:
        raise InputError("alpha must lie between 0 and 1")
    gate, run = Gate.load(gate), as_run(run)
    if not gate.scores:
        raise InputError("the gate holds no scores to compare with: run `cusp calibrate` again")
    first = range(gate.from_round, gate.from_round + 1) if gate.adaptive else None

    def score(trace: Trace) -> float | None:
        [seen] = at_each_decision(trace, first)
        found = None if gate.outside(seen) else gate.assess(seen)
        return found and round(found[0], SCORE_DIGITS)

    table = RunTable.read(run, by_field=True, extras={"score": score})
    judged = np.array([kind_of_field(row) in (None, *gate.fields) for row in table.rows], np.bool_)
    scores = table[one_of_each_group(table, judged)].extra("score")
    if not scores:
        raise InputError(f"{run.path} has no finished question: name a run that has some")
    then, now = (
        np.array([np.inf if s is None else s for s in each]) for each in (gate.scores, scores)
    )
    test = ks_2samp(then, now)  # ties only make it cautious
    return Drift(
        drifted=bool(test.pvalue <= alpha),
        p_value=float(test.pvalue),
        alpha=alpha,
        distance=float(test.statistic),
        signal=gate.signal,
        accepted_then=Share.of(int((then <= gate.threshold).sum()), len(then)),
        accepted_now=Share.of(int((now <= gate.threshold).sum()), len(now)),
        outside=int(np.isinf(now).sum()),
        changes=gate.changes(run.manifest.code, run.manifest.models),
    )
