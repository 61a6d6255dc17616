"""A run's questions as a gate would score them: what certifying and picking labels both read."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cusp_agents.calibration.betting import Indices, Ladder, threshold_ladder
from cusp_agents.calibration.gate import (
    COMBINED,
    REGRADE,
    Kind,
    at_each_decision,
    kind_of_question,
    read_signals,
)
from cusp_agents.calibration.questions import (
    Stream,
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
from cusp_agents.records import Served, Trace
from cusp_agents.replies.comparison import RULES_VERSION
from cusp_agents.signals import Over, find_signal, preferred
from cusp_agents.store import Run, as_run
from cusp_agents.store.table import RunTable

COMBINATION = ("doubt", "entropy_bits", "conflict", "probe_shift")
_USUAL_KIND = 0.05  # a rarer kind of question is certified only as a small part of a mixture


class _Chance(NamedTuple):
    """A question as a gate sees it at one of its decisions."""

    signals: list[float]
    right: bool | None
    team: TeamRecord


def check_rates(risk: float, delta: float) -> None:
    """Refuse a risk or a δ that is no probability."""
    if not (0 < risk < 1 and 0 < delta < 1):
        raise InputError("risk and delta must lie between 0 and 1")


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


def _read_chances(run: Run, names: list[str], over: Over, rounds: range | None) -> RunTable:
    def chances(trace: Trace) -> list[_Chance]:
        return [
            _Chance(read_signals(seen, names, over), seen.team_correct, TeamRecord.of(seen))
            for seen in at_each_decision(trace, rounds)
        ]

    versions = {"served": lambda trace: (trace.position, trace.served)}
    table = read_intact(run, {"chances": chances, "kind": kind_of_question, **versions})
    if not len(table):
        raise InputError(f"{run.path} has no finished question yet: let it run, or resume it")
    is_free_form = any(not row.question.choices for row in table.rows)
    if is_free_form and run.manifest.comparison_rules != RULES_VERSION:
        raise InputError(f"other rules compared the answers in {run.path}: {REGRADE}")
    return table


def _usual_kinds(table: RunTable) -> tuple[list[Kind], Flags]:
    """Find the kinds of question that the random labels, or else the run, often have, and those."""
    pairs = zip(table.rows, table.extra("kind"), strict=True)
    kinds = np.array(["fields" if kind_of_field(row) else kind for row, kind in pairs])
    labelled = randomly_labelled(table)
    counts = Counter((kinds[labelled] if labelled.any() else kinds).tolist())
    usual = sorted(kind for kind in counts if counts[kind] >= _USUAL_KIND * counts.total())
    return usual, np.isin(kinds, usual)


@dataclass(frozen=True)
class GateScores:
    """The signals and errors of a run's questions, at each chance that a gate has to accept them.

    A gate has one chance, at the end, unless it decides after each of several `rounds`.

    Attributes:
        table: The questions, or fields, that the run's fit was not fitted on, and that the
            current versions of its models, which are `served`, answered.
        seen: How many it was fitted on.
        superseded: How many labelled ones an earlier version answered.
        signal: The gate's. It is the one of `names`, or else "combined".
        signals: [question, chance, name]. NaN is missing, or outside the `profile`.
        losses: [question, chance]: 1 for an answer that is not right, NaN without a label.
        outside: Whether a question's members or health are never the usual ones.
        kinds: The usual kinds of question.
        fields: The kinds of field that have labels.
    """

    table: RunTable
    seen: int
    served: list[Served]
    superseded: int
    signal: str
    names: list[str]
    over: Over
    rounds: range | None
    profile: list[Lineup]
    signals: Floats
    losses: Floats
    outside: Flags
    kinds: list[Kind]
    fields: list[str]

    @classmethod
    def read(
        cls,
        run: Run | str | Path,
        signal: str | None = None,
        over: Over = "mean",
        from_round: int | None = None,
    ) -> "GateScores":
        """Read a run. The arguments are those of `calibrate`."""
        if over not in ("mean", "max"):
            raise InputError("over must be mean or max")
        run = as_run(run)
        rounds, wanted = _deciding_rounds(run, from_round), [*preferred(run.plan)]
        if signal:
            wanted = [*COMBINATION] if signal == COMBINED else [find_signal(signal).name]
        whole = _read_chances(run, wanted, over, rounds)
        if (seen := seen_by_fit(whole)).all():
            raise InputError(f"the fit was fitted on all questions of {run.path}: run others")
        served, current = made_by_current_versions(whole)
        table, superseded = whole[current & ~seen], whole[whole.labelled & ~current & ~seen]
        if not len(table):
            raise InputError(f"a model of {run.path} has changed: calibrate on a new run")
        rows: list[list[_Chance]] = table.extra("chances")
        profile = usual_profile(row[-1].team for row in rows)
        outside = np.array([[bool(profile_violations(c.team, profile)) for c in r] for r in rows])
        signals = np.array([[chance.signals for chance in row] for row in rows])
        kinds, is_usual = _usual_kinds(table)
        outside[~is_usual] = True
        signals[outside] = np.nan
        known = np.count_nonzero(~np.isnan(signals), axis=0).min(0)
        usable = np.flatnonzero((known > 0) & (known >= 0.9 * known.max()))
        if not len(usable):
            raise InputError(f"{run.path} has no values of '{wanted[-1]}': choose another --signal")
        usable = usable if signal == COMBINED else usable[:1]
        fields = map(kind_of_field, table[randomly_labelled(table)].rows)
        return cls(
            table=table,
            seen=int(seen.sum()),
            served=served,
            superseded=len({row.item for row in superseded.rows}),
            signal=signal or wanted[usable[0]],
            names=[wanted[index] for index in usable],
            over=over,
            rounds=rounds,
            profile=profile,
            signals=signals[:, :, usable],
            losses=1 - np.array([[chance.right for chance in row] for row in rows], np.float64),
            outside=np.asarray(outside.all(1)),
            kinds=kinds,
            fields=sorted({kind for kind in fields if kind}),
        )

    @property
    def setting(self) -> str:
        """What a try on these scores tests, in the words of the command line."""
        later = f" --from-round {self.rounds.start}" if self.rounds else ""
        return f"--signal {self.signal} --over {self.over}{later}{self.table.run.variant}"

    def independent(self) -> Indices:
        """Pick a question, labelled or not, from each group. A field's kind must have labels."""
        judged = [kind_of_field(row) in (None, *self.fields) for row in self.table.rows]
        return one_of_each_group(self.table, np.array(judged, np.bool_))

    def ladder(
        self, scores: Floats, stream: Stream, risk: float, delta: float
    ) -> tuple[Floats, Ladder]:
        """Place thresholds on `scores` [question, chance], and test them on a stream."""
        thresholds, shares = threshold_ladder(np.fmin.reduce(scores[stream.reference], axis=1))
        within = scores[stream.order, :, None] <= thresholds
        losses = np.take_along_axis(self.losses[stream.order], within.argmax(1), axis=1)
        return thresholds, Ladder(np.asarray(within.any(1)), losses, shares, risk, delta)
