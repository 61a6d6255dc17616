"""`calibrate`: fitting a gate on a labelled run, and trying it on questions held back."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cusp_agents.calibration import thresholds
from cusp_agents.calibration.error_map import error_chances, fit_logistic
from cusp_agents.calibration.gate import COMBINED, SCORE_DIGITS, Gate
from cusp_agents.calibration.gate_fields import one_field_of_each
from cusp_agents.calibration.questions import at_each_decision, one_of_each
from cusp_agents.calibration.seen import seen_by_fit
from cusp_agents.calibration.team_profile import Lineup, outside, usual_lineups
from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.plans import Plan
from cusp_agents.records import Record, Trace
from cusp_agents.signals import Over, find_signal, preferred
from cusp_agents.store import Run, as_run
from cusp_agents.store.identity import RunIdentity

FITTING, CERTIFYING = 0.2, 0.6  # shares of the questions; the rest are held back
COMBINATION = ("doubt", "entropy_bits", "conflict", "probe_shift")
_KEPT_SCORES = 2000


class Share(Record):
    """`count` of `total`, with the exact 95% interval of that share."""

    count: int
    total: int
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> "Share":
        from scipy.special import betaincinv

        low = betaincinv(count, total - count + 1, 0.025) if count else 0.0
        high = betaincinv(count + 1, total - count, 0.975) if count < total else 1.0
        return cls(count=count, total=total, low=low, high=high)


class Calibration(Record):
    """What `calibrate` found. Without a `gate`, nothing could be certified.

    Attributes:
        questions: The labelled ones. All other counts are of one from each `independent` group.
        outside: Those whose members or health are not the usual ones, which no gate accepts.
        coverage: The held-back questions that the gate accepts.
        errors: The wrong answers among those.
        brier: The mean squared error of the error map on the held-back questions.
        mean_rounds: The rounds that an adaptive gate takes on a held-back question.
        more_needed: About how many more questions would certify; None if no number would.
        selected: The labelled questions that are left out, as they are no random sample.
        seen: Those that are left out because the run's fit was fitted on them.
    """

    certified: bool
    signal: str
    questions: int
    fitting: int
    certifying: int
    held_back: int
    gate: Gate | None = None
    coverage: Share | None = None
    errors: Share | None = None
    brier: float | None = None
    mean_rounds: float | None = None
    more_needed: int | None = None
    independent: int = 0
    outside: int = 0
    selected: int = 0
    seen: int = 0


def _read(
    traces: Iterable[Trace],
    names: list[str],
    over: Over,
    rounds: range | None,
    lineups: list[Lineup],
) -> tuple[Floats, Flags, int]:
    """The signals (questions, chances, names), the errors, and how many are outside `lineups`."""
    signals, values, wrong, strays = [find_signal(name) for name in names], [], [], 0
    for trace in traces:
        chances = at_each_decision(trace, rounds)
        within = [not outside(each, lineups) for each in chances]
        strays += not any(within)
        wrong.append([not each.correct for each in chances])
        values.append(
            [
                [
                    s.value(t, over) if fit and t.answer and t.answer.status == "ok" else None
                    for s in signals
                ]
                for t, fit in zip(chances, within, strict=True)
            ]
        )
    return np.array(values, np.float64), np.array(wrong, np.bool_), strays


def _deciding_rounds(run: Run, plan: Plan, from_round: int | None) -> range | None:
    rounds = len(plan.rounds)
    if run.manifest.gate and not plan.is_static:
        raise InputError(f"{run.path} was made under a gate: calibrate on a run without one")
    if from_round is None:
        return None
    if plan.output_schema or not all(each.probe and not each.only_if for each in plan.rounds):
        raise InputError("an adaptive gate needs a run with probes, in which no round is skipped")
    if not 0 <= from_round < rounds:
        raise InputError(f"the run has {rounds} rounds, counted from 0, and no round {from_round}")
    return range(from_round, rounds)


def calibrate(
    run: Run | str | Path,
    risk: float = 0.1,
    *,
    delta: float = 0.1,
    signal: str | None = None,
    over: Over = "mean",
    from_round: int | None = None,
    seed: int = 0,
) -> Calibration:
    """Fit a gate whose accepted answers are wrong at a rate of at most `risk`.

    Args:
        delta: The chance that the guarantee fails, over the choice of questions.
        signal: A signal's name, or "combined". By default doubt for a static run and carried
            doubt for trajectories, or U where the run lacks that.
        over: Whether a round's signal is taken as its mean or its maximum over the rounds.
        from_round: Decide after this round and each later one, and stop at the first acceptance.
        seed: Of the split. The guarantee does not hold for the best of several seeds.
    """
    if not (0 < risk < 1 and 0 < delta < 1) or over not in ("mean", "max"):
        raise InputError("risk and delta must lie between 0 and 1, and over must be mean or max")
    run = as_run(run)
    plan = run.plan
    rounds, usual = _deciding_rounds(run, plan, from_round), [*preferred(plan)]
    wanted = [*COMBINATION] if signal == COMBINED else [signal] if signal else usual
    spent = seen_by_fit(run)
    labelled = [s for s in run.summaries() if s.correct is not None and not s.selected]
    labelled = [summary for summary in labelled if summary.id not in spent]
    if spent and not labelled:
        raise InputError(f"the fit was fitted on all labelled questions of {run.path}: run others")
    if not (chosen := one_of_each(run, labelled, seed)):
        raise InputError(
            f"{run.path} has no labelled question, or only ones that were picked for labelling: "
            "a gate needs gold answers for a random sample"
        )
    total = len(chosen)
    first, second = math.ceil(FITTING * total), round((FITTING + CERTIFYING) * total)
    kinds: set[str] = set()
    lineups = usual_lineups(one_field_of_each(map(run.read, chosen[:first]), seed, kinds))
    traces = one_field_of_each(map(run.read, chosen), seed, kinds)
    values, wrong, strays = _read(traces, wanted, over, rounds, lineups)
    known = np.count_nonzero(~np.isnan(values), axis=0).min(0)
    usable = np.flatnonzero((known > 0) & (known >= 0.9 * known.max()))
    if not len(usable):
        raise InputError(f"{run.path} has no values of '{wanted[-1]}': choose another --signal")
    usable = usable if signal == COMBINED else usable[:1]
    names, values = [wanted[index] for index in usable], values[:, :, usable]
    # A combined score is the map itself, which must not have seen the questions that test it.
    seen = slice(first if signal == COMBINED else second)
    error_map = fit_logistic(names, values[seen], wrong[seen])
    chances = error_chances(error_map, values)
    scores = chances if signal == COMBINED else values[:, :, 0]
    outcomes = thresholds.Outcomes(np.where(np.isnan(scores), np.inf, scores), wrong)
    order = thresholds.plan(outcomes[:first], second - first, risk)
    threshold = thresholds.certify(order, outcomes[first:second], risk, delta)
    found = Calibration(
        certified=threshold is not None,
        signal=signal or names[0],
        questions=len(labelled),
        independent=total,
        outside=strays,
        fitting=first,
        certifying=second - first,
        held_back=total - second,
        seen=len(spent),
        selected=sum(summary.selected for summary in run.summaries()),
    )
    if threshold is None:
        needed = thresholds.questions_needed(outcomes, risk, delta)
        more = needed and max(math.ceil(needed / CERTIFYING) - total, math.ceil(total / 4))
        return found.model_copy(update={"more_needed": more})
    manifest, held = run.manifest, outcomes[second:]
    tied = manifest.is_original
    gate = Gate(
        signal=found.signal,
        over=over,
        threshold=threshold,
        error_map=error_map,
        risk=risk,
        delta=delta,
        adaptive=rounds is not None,
        from_round=from_round or 0,
        scenario=RunIdentity.of_run(manifest).for_team_scores().settings if tied else {},
        lineups=lineups,
        fields=sorted(kinds),
        code=manifest.code,
        models=[
            model.model_copy(update={"warnings": []}) for model in manifest.models if model.revision
        ],
        scores=[
            round(score, SCORE_DIGITS) if math.isfinite(score) else None
            for score in sorted(outcomes.scores[first:, 0][:_KEPT_SCORES].tolist())
        ],
    )
    accepted, errors = held.tally(threshold)
    misses = (chances - wrong)[second:]
    misses = misses[~np.isnan(misses)]
    taken = np.array(rounds or [0])[held.stops(threshold)] + 1
    return found.model_copy(
        update={
            "gate": gate,
            "coverage": Share.of(accepted, len(held)),
            "errors": Share.of(errors, accepted),
            "brier": float(np.mean(misses**2)) if len(misses) else None,
            "mean_rounds": float(taken.mean()) if rounds and len(taken) else None,
        }
    )
