"""`drift`: watching a run's scores, its members and a gate's guarantee, at any time."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from cusp_agents.calibration import changes
from cusp_agents.calibration.betting import Indices
from cusp_agents.calibration.documents import coverage_and_errors, mean_by_document, promised_losses
from cusp_agents.calibration.gate import SCORE_DIGITS, Gate, at_each_decision
from cusp_agents.calibration.questions import kind_of_field, randomly_labelled, read_intact
from cusp_agents.calibration.shares import Share
from cusp_agents.errors import InputError
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.records import Record, Trace
from cusp_agents.store import Run, Summary, as_run
from cusp_agents.store.table import RunTable
from cusp_agents.support.seeds import derive_seed

Watched = Literal["scores", "member", "guarantee"]

_AFTERMATH = 30  # questions after an alarm that count in the size of the change
_COLLAPSE = 0.65  # a member with less of its usual agreement has changed, whatever the topic
_MAIN_FALL = 0.5  # a member is named if its agreement fell by this share of the largest fall


class Alarm(Record):
    """One thing that has changed.

    Attributes:
        name: The signal, or the member. For a gate on parts, "parts", "whole answers" or a field.
        began: The id of the question at which the change likeliest began.
        found: The id of the question that raised the alarm.
        before: The mean score or agreement until it began, or the risk that was promised.
        after: The same from `began` until soon after `found`, or the share of errors.
    """

    kind: Watched
    name: str
    began: str
    found: str
    before: float | None
    after: float | None


class Drift(Record):
    """What `drift` found. The counts are of independent questions, and shares need a gate.

    With a gate on fields or claims, the shares count those.

    Attributes:
        drifted: Whether there is an alarm, which is when `p_value` is at most `alpha`.
        members: Those that have changed.
        refuted: Whether random labels show more errors than the gate promises.
        accepted_then: The calibration's questions that the gate accepts at its first decision.
        errors: The wrong ones among the accepted answers that have random labels.
        outside: The run's questions that have no score, or not the health of the calibration.
        changes: The models and the code that are not the calibration's.
        void: Why the gate accepts nothing, if that is so.
    """

    drifted: bool
    p_value: float
    alpha: float
    signal: str
    questions: int
    alarms: list[Alarm]
    members: list[str]
    refuted: bool
    outside: int
    accepted_then: Share | None = None
    accepted_now: Share | None = None
    errors: Share | None = None
    changes: list[str] = []
    void: str = ""


class _Series(NamedTuple):
    """One thing that is followed, with the `share` of false alarms that it has to itself.

    Attributes:
        overall_p: Of a test that must agree before there is an alarm. That only makes one rarer.
    """

    kind: Watched
    name: str
    ids: list[str]
    values: Floats
    reference: Sequence[float]
    evidence: changes.Wealth
    share: float
    overall_p: float = 0.0

    @property
    def p_value(self) -> float:
        return max(self.evidence.p_value, self.overall_p) / self.share

    def in_any_order(self, alpha: float) -> "_Series":
        """Ask that the values as a whole differ from the reference, or that a member collapsed.

        A file that is sorted by topic changes as it goes, though it is what was calibrated on.
        """
        from scipy.stats import ks_2samp

        if (alarm := self.alarm(alpha)) is None:
            return self
        if self.kind == "member":
            lowest = min(alarm.after or 0, self.values[-_AFTERMATH:].mean())
            if lowest < _COLLAPSE * (alarm.before or 0):
                return self
        overall = ks_2samp(self.reference, self.values, method="asymp")
        return self._replace(overall_p=float(overall.pvalue))

    def alarm(self, alpha: float) -> Alarm | None:
        span = self.evidence.alarm(alpha * self.share)
        if span is None or self.overall_p > alpha * self.share:
            return None
        began, found = span
        earlier = self.values[: 0 if self.kind == "guarantee" else began]
        return Alarm(
            kind=self.kind,
            name=self.name,
            began=self.ids[began],
            found=self.ids[found],
            before=_mean([*self.reference, *earlier]),
            after=_mean(self.values[began : found + _AFTERMATH]),
        )


def drift(
    gate: Gate | str | Path | None,
    run: Run | str | Path,
    alpha: float = 0.05,
    *,
    since: str | datetime | None = None,
) -> Drift:
    """Test whether a run's scores or members have changed, and whether a gate's guarantee holds.

    Only the last needs labels. If they refute the guarantee, the gate's file is made void.

    Args:
        gate: Without one, each question is compared with the run's earlier ones alone.
        alpha: The most that the chance of any alarm can be while nothing changes, over all
            checks of a growing run together.
        since: The id of the first question to watch, or a time in a run of `record=`.
    """
    if not 0 < alpha < 1:
        raise InputError("alpha must lie between 0 and 1")
    gate, run = None if gate is None else Gate.load(gate), as_run(run)
    table = read_intact(run, {"decided": lambda trace: _decide(gate, trace)} if gate else {})
    if not len(table):
        raise InputError(f"{run.path} has no finished question: name a run that has some")
    signal = gate.signal if gate else table.recommended
    if gate:
        scores, losses = np.array(table.extra("decided")).T
    else:
        scores = table.scores(signal)

    own_scores = scores
    if gate is None or gate.parts:  # earlier gates kept the score of one field of each document
        scores = mean_by_document(table, scores)
    # Rounded once, as the gate's were, equal scores stay equal.
    scores = np.nan_to_num(scores, nan=np.inf, posinf=np.inf).round(SCORE_DIGITS)

    start, fields = _first_position(run, since), gate.fields if gate else []
    judged = np.array([not fields or kind_of_field(row) in (None, *fields) for row in table.rows])
    later = np.array([row.position >= start for row in table.rows])
    earlier, watched = _in_order(table, judged & ~later), _in_order(table, judged & later)

    then = [math.inf if score is None else score for score in gate.scores] if gate else []
    series = [_follow("scores", signal, table, scores, then or scores[earlier].tolist(), watched)]
    for name, values in changes.member_agreement(table).items():
        usual = gate.agreement.get(name) if gate else None
        usual = usual or [value for value in values[earlier].tolist() if not math.isnan(value)]
        series.append(_follow("member", name, table, values, usual, watched))
    if gate and run.manifest.made_by != "record":  # so its order need not be that of time
        series = [each.in_any_order(alpha) if each.reference else each for each in series]
    if gate:
        promises = [(signal, gate.risk, losses)]
        if gate.parts:
            promises = [*promised_losses(gate.parts, gate.risk, table, own_scores)]
        series += [_audit(table, judged & later, *each, len(promises)) for each in promises]

    alarms = _main_alarms([alarm for each in series if (alarm := each.alarm(alpha))])
    found = Drift(
        drifted=bool(alarms),
        p_value=min(1, *(each.p_value for each in series)),
        alpha=alpha,
        signal=signal,
        questions=len(watched),
        alarms=alarms,
        members=[alarm.name for alarm in alarms if alarm.kind == "member"],
        refuted=any(alarm.kind == "guarantee" for alarm in alarms),
        outside=int(np.isinf(scores[watched]).sum()),
    )
    if gate is None:
        return found
    audited = series[-1].values
    if gate.parts:
        accepted_then = gate.parts.coverage
        accepted_now, errors = coverage_and_errors(gate.parts.bounds, table, watched, own_scores)
    else:
        accepted_then = Share.of(sum(score <= gate.threshold for score in then), len(then))
        accepted_now = Share.of(int((scores[watched] <= gate.threshold).sum()), len(watched))
        errors = Share.of(int(audited.sum()), len(audited))
    if found.refuted:
        unit = "parts" if gate.parts else "answers"
        wrong = f"{errors.count:,} of {errors.total:,} accepted {unit} in {run.path} were wrong"
        gate.revoke(f"an audit refuted it ({wrong}): calibrate on new questions")
    of_gate = {
        "accepted_then": accepted_then,
        "accepted_now": accepted_now,
        "errors": errors,
        "changes": gate.changes(run.manifest.code, run.manifest.models),
        "void": gate.why_void(),
    }
    return found.model_copy(update=of_gate)


def _decide(gate: Gate, trace: Trace) -> tuple[float, float]:
    """Return the score at the first decision, and the loss if the answer is accepted at any."""
    rounds = None
    if gate.adaptive:
        rounds = range(gate.from_round, max(len(trace.rounds), gate.from_round + 1))
    chances = at_each_decision(trace, rounds)
    assessed = [None if gate.outside(seen) else gate.assess(seen) for seen in chances]
    scores = [found[0] if found else math.inf for found in assessed]
    accepted = (seen for seen, s in zip(chances, scores, strict=True) if s <= gate.threshold)
    loss = next((float(not seen.team_correct) for seen in accepted), math.nan)
    return scores[0], loss


def _first_position(run: Run, since: str | datetime | None) -> int:
    summaries = run.summaries()
    if since is None:
        return summaries[0].position
    if named := [summary.position for summary in summaries if summary.id == since]:
        return named[0]
    try:
        moment = (datetime.fromisoformat(since) if isinstance(since, str) else since).astimezone()
    except ValueError:
        raise InputError(
            f"--since {since} is no question of {run.path}: give an id, or a time as 2026-01-31"
        ) from None

    def is_later(summary: Summary) -> bool:
        recorded = run.trace(summary.id).recorded
        return bool(recorded) and datetime.fromisoformat(recorded) >= moment

    if not run.trace(summaries[-1].id).recorded:
        raise InputError(f"{run.path} keeps no times: give --since the id of a question")
    first = bisect_left(summaries, True, key=is_later)
    return summaries[first].position if first < len(summaries) else summaries[-1].position + 1


def _in_order(table: RunTable, among: Flags, times: Sequence[str] = ()) -> Indices:
    """Keep the first row of each group, in an order to which a growing run only appends."""

    def arrival(place: int) -> tuple[str, int, int]:
        row = table.rows[place]
        return times[place] if times else "", row.position, derive_seed("field", row.id)

    first: dict[str, int] = {}
    for place in sorted(np.flatnonzero(among).tolist(), key=arrival):
        first.setdefault(table.group_names[place], place)
    return np.array([*first.values()], np.intp)


def _follow(
    kind: Watched, name: str, table: RunTable, values: Floats, usual: list[float], rows: Indices
) -> _Series:
    """Follow scores in both directions, or a member's agreement downwards."""
    rows = rows[~np.isnan(values[rows])]
    ids = [table.rows[row].item for row in rows]
    ties = (np.array([derive_seed("tie", name, id) for id in ids]) + 0.5) / 2**31
    ranks = changes.conformal_p_values(usual, values[rows], ties)
    if kind == "scores":
        evidence, share = changes.against_uniform(ranks, 1 - ranks), changes.SHARES[kind]
    else:
        evidence, share = changes.against_uniform(ranks), changes.SHARES[kind] / len(table.members)
    return _Series(kind, name, ids, values[rows], usual, evidence, share)


def _audit(
    table: RunTable, among: Flags, name: str, risk: float, losses: Floats, promises: int
) -> _Series:
    """Follow the errors among accepted answers, in the order in which they got random labels."""
    labels = table.run.labels
    times = [labels[row.item][0].created if row.item in labels else "" for row in table.rows]
    rows = _in_order(table, among & randomly_labelled(table), times)
    rows = rows[~np.isnan(losses[rows])]
    evidence = changes.against_risk(losses[rows], risk)
    ids, share = [table.rows[row].item for row in rows], changes.SHARES["guarantee"] / promises
    return _Series("guarantee", name, ids, losses[rows], [risk], evidence, share)


def _main_alarms(alarms: list[Alarm]) -> list[Alarm]:
    """Drop the members whose agreement only fell a little, because another one changed."""

    def fall(alarm: Alarm) -> float:
        return (alarm.before or 0) - (alarm.after or 0)

    largest = max((fall(alarm) for alarm in alarms if alarm.kind == "member"), default=0)
    least = min(largest, _MAIN_FALL * largest)
    return [alarm for alarm in alarms if alarm.kind != "member" or fall(alarm) >= least]


def _mean(values: Iterable[float]) -> float | None:
    finite = [value for value in values if math.isfinite(value)]
    return sum(finite) / len(finite) if finite else None
