"""`calibrate`: fitting a gate on a labelled run, and trying it on questions held back."""

import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cusp_agents.calibration import thresholds
from cusp_agents.calibration.gate import (
    COMBINED,
    REGRADE,
    SCORE_DIGITS,
    Gate,
    Kind,
    Logistic,
    at_each_decision,
    kind_of_question,
    read_signals,
)
from cusp_agents.calibration.questions import (
    kind_of_field,
    made_by_current_versions,
    one_of_each_group,
    randomly_labelled,
    read_intact,
    seen_by_fit,
)
from cusp_agents.calibration.team_profile import (
    Lineup,
    TeamRecord,
    profile_violations,
    usual_profile,
)
from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.records import Record, Trace
from cusp_agents.replies.comparison import RULES_VERSION
from cusp_agents.signals import Over, find_signal, preferred
from cusp_agents.store import Run, as_run
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.table import RunTable

FITTING, CERTIFYING = 0.2, 0.6  # shares of the questions; the rest are held back
COMBINATION = ("doubt", "entropy_bits", "conflict", "probe_shift")
_KEPT_SCORES = 2000
_USUAL_KIND = 0.05  # a rarer kind of question is certified only as a small part of a mixture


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
        superseded: Those that are left out because a model has changed since it answered them.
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
    superseded: int = 0


class _Chance(NamedTuple):
    """A question as a gate sees it at one of its decisions."""

    signals: list[float]
    wrong: bool
    team: TeamRecord


def _read(run: Run, names: list[str], over: Over, rounds: range | None) -> RunTable:
    def chances(trace: Trace) -> list[_Chance]:
        return [
            _Chance(read_signals(seen, names, over), not seen.team_correct, TeamRecord.of(seen))
            for seen in at_each_decision(trace, rounds)
        ]

    table = read_intact(
        run,
        {"chances": chances, "kind": kind_of_question, "served": lambda t: (t.position, t.served)},
    )
    is_free_form = any(not row.question.choices for row in table.rows)
    if is_free_form and run.manifest.comparison_rules != RULES_VERSION:
        raise InputError(f"other rules compared the answers in {run.path}: {REGRADE}")
    return table


def _kinds(table: RunTable) -> list[Kind]:
    pairs = zip(table.rows, table.extra("kind"), strict=True)
    return ["fields" if kind_of_field(row) else kind for row, kind in pairs]


def _usual_kinds(table: RunTable) -> list[Kind]:
    counts = Counter(_kinds(table))
    return sorted(kind for kind, count in counts.items() if count >= _USUAL_KIND * len(table))


def _arrays(table: RunTable, profile: list[Lineup], kinds: list[Kind]) -> tuple[Floats, Flags, int]:
    """Return the signals [question, chance, name], the errors, and how many are outside."""
    rows: list[list[_Chance]] = table.extra("chances")
    signals = np.array([[chance.signals for chance in row] for row in rows])
    wrong = np.array([[chance.wrong for chance in row] for row in rows])
    outside = np.array([[bool(profile_violations(c.team, profile)) for c in row] for row in rows])
    outside[~np.isin(_kinds(table), kinds)] = True
    signals[outside] = np.nan
    return signals, wrong, int(outside.all(1).sum())


def _deciding_rounds(run: Run, from_round: int | None) -> range | None:
    plan = run.plan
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
    rounds = _deciding_rounds(run, from_round)
    wanted = [*preferred(run.plan)]
    if signal:
        wanted = [*COMBINATION] if signal == COMBINED else [find_signal(signal).name]
    table = _read(run, wanted, over, rounds)
    spent = seen_by_fit(table)
    labelled = randomly_labelled(table) & ~spent
    if spent.any() and not labelled.any():
        raise InputError(f"the fit was fitted on all labelled questions of {run.path}: run others")
    if not labelled.any():
        raise InputError(
            f"{run.path} has no labelled question, or only ones that were picked for labelling: "
            "a gate needs gold answers for a random sample"
        )
    served, current = made_by_current_versions(table)
    superseded, labelled = labelled & ~current, labelled & current
    if not labelled.any():
        raise InputError(
            f"a model of {run.path} has changed since it answered the labelled questions: "
            "label later ones, or calibrate on a new run"
        )
    chosen = table[one_of_each_group(table, labelled, seed)]
    total = len(chosen)
    first, second = math.ceil(FITTING * total), round((FITTING + CERTIFYING) * total)
    lineups = usual_profile(chances[-1].team for chances in chosen.extra("chances")[:first])
    kinds = _usual_kinds(chosen)
    values, wrong, strays = _arrays(chosen, lineups, kinds)
    known = np.count_nonzero(~np.isnan(values), axis=0).min(0)
    usable = np.flatnonzero((known > 0) & (known >= 0.9 * known.max()))
    if not len(usable):
        raise InputError(f"{run.path} has no values of '{wanted[-1]}': choose another --signal")
    usable = usable if signal == COMBINED else usable[:1]
    names, values = [wanted[index] for index in usable], values[:, :, usable]
    # A combined score is the map itself, which must not have seen the questions that test it.
    seen = slice(first if signal == COMBINED else second)
    error_map = Logistic.fit(names, values[seen], wrong[seen])
    chances = error_map(values)
    scores = chances if signal == COMBINED else values[:, :, 0]
    outcomes = thresholds.Outcomes(np.where(np.isnan(scores), np.inf, scores), wrong)
    order = thresholds.plan(outcomes[:first], second - first, risk)
    threshold = thresholds.certify(order, outcomes[first:second], risk, delta)
    found = Calibration(
        certified=threshold is not None,
        signal=signal or names[0],
        questions=len({row.item for row in table[labelled].rows}),
        independent=total,
        outside=strays,
        fitting=first,
        certifying=second - first,
        held_back=total - second,
        seen=int(spent.sum()),
        superseded=len({row.item for row in table[superseded].rows}),
        selected=len({row.item for row in table[table.selected].rows}),
    )
    if threshold is None:
        needed = thresholds.questions_needed(outcomes, risk, delta)
        more = needed and max(math.ceil(needed / CERTIFYING) - total, math.ceil(total / 4))
        return found.model_copy(update={"more_needed": more})
    manifest, held = run.manifest, outcomes[second:]
    tied = manifest.asked_team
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
        fields=sorted({kind for kind in map(kind_of_field, table[labelled].rows) if kind}),
        comparison_rules=manifest.comparison_rules,
        code=manifest.code,
        served=served,
        kinds=kinds,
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
