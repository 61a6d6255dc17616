"""The figures of any selection of a run's questions, from the code behind `cusp eval`."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from cusp_agents.calibration.questions import seen_by_fit
from cusp_agents.evaluation.breakdown import breakdown_table, parts_by, values_of
from cusp_agents.evaluation.evaluating import why_no_baseline
from cusp_agents.evaluation.report import Table
from cusp_agents.evaluation.standing import describe_standing, next_command
from cusp_agents.evaluation.summary import (
    best_member_table,
    members_table,
    seen_warning,
    summary_table,
    unsettled_warning,
)
from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.metrics.bootstrap import Estimate, Resamples, estimate
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.records import Record
from cusp_agents.signals import SIGNALS
from cusp_agents.store import RunTable
from cusp_agents.store.rows import QuestionRow, RoundRow
from cusp_agents.tuning.results import Tuning
from cusp_agents.viewer.payloads import Without, leave_each_out, shown_signals
from cusp_agents.viewer.wording import option

RISK = 0.1
_SHOWN_SWINGS = 200
_NAME_CHARS = 160
_RATES = {  # each is one sum over another
    "dissent": ("dissents", "counted"),
    "lost_draws": ("lost", "draws"),
    "winner_changes": ("swings", "compared"),
    "uncertainty_shift": ("uncertainty_shift", "compared"),
    "conflict_shift": ("conflict_shift", "compared"),
}


class SignalFigures(Record):
    """How well one signal finds the wrong answers. `coverage` is the share answered at `RISK`."""

    key: str
    name: str
    auroc: Estimate
    auarc: Estimate
    coverage: Estimate


class RoundFigures(Record):
    """One round of all the questions that have it."""

    uncertainty: Estimate
    probe_accuracy: Estimate


class Swing(Record):
    """A round whose winner is another without some subagent."""

    id: str
    round: int
    with_it: str
    without_it: str


class AgentFigures(Record):
    """One subagent. A shift is what leaving it out changes in the uniform pool."""

    name: str
    rounds: int
    dissent: Estimate
    lost_draws: Estimate
    winner_changes: Estimate
    uncertainty_shift: Estimate
    conflict_shift: Estimate
    accuracy_shift: Estimate
    swing_count: int
    swings: list[Swing]


class Standing(Record):
    """What a whole run comes to. `versus` sets the team against its best member."""

    verdict: str
    next_command: str
    versus: Table | None
    tuned: Tuning | None = None
    notes: list[str] = []


class Figures(Record):
    """The figures of some questions. `models` is each member alone, if they were asked them."""

    by_field: Table | None = None
    questions: int = 0
    independent: int = 0
    labelled: int = 0
    unsettled: int = 0
    accuracy: Estimate = Estimate()
    signals: list[SignalFigures] = []
    rounds: list[RoundFigures] = []
    agents: list[AgentFigures] = []
    models: Table | None = None
    notes: list[str] = []


def _class_name(row: QuestionRow, round_: RoundRow, index: int) -> str:
    name = option(row.question, index) if round_.multiple_choice else round_.classes[index]
    return name[:_NAME_CHARS]


class _Influence:
    """What each member did in each question's rounds, and what leaving it out does to the pools."""

    def __init__(self, table: RunTable) -> None:
        # By member and quantity, each question's sum over its rounds.
        self._sums: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(len(table)))
        self._swings: dict[str, list[tuple[int, Swing]]] = defaultdict(list)
        for place, (row, pools) in enumerate(zip(table.rows, leave_each_out(table), strict=True)):
            for round_, withouts in zip(row.rounds, pools, strict=True):
                self._add_draws(place, round_)
                for without in withouts:
                    self._add_shift(place, row, round_, without)

    def _add_draws(self, place: int, round_: RoundRow) -> None:
        for name, member in round_.members.items():
            self._sums[name, "draws"][place] += len(member.statuses)
            self._sums[name, "lost"][place] += len(member.statuses) - member.statuses.count("ok")
            self._sums[name, "counted"][place] += member.counted
            self._sums[name, "dissents"][place] += name in round_.dissenters

    def _add_shift(self, place: int, row: QuestionRow, round_: RoundRow, without: Without) -> None:
        name, scores = without.agent, round_.scores
        if scores is None or round_.winner is None:
            return
        self._sums[name, "compared"][place] += 1
        self._sums[name, "uncertainty_shift"][place] += without.uncertainty - scores.uncertainty
        self._sums[name, "conflict_shift"][place] += without.conflict - scores.conflict
        if without.winner != round_.winner:
            swing = Swing(
                id=row.id,
                round=round_.index,
                with_it=_class_name(row, round_, round_.winner),
                without_it=_class_name(row, round_, without.winner),
            )
            self._sums[name, "swings"][place] += 1
            self._swings[name].append((place, swing))

    def figures(self, name: str, gain: Estimate, chosen: Flags, drawn: Resamples) -> AgentFigures:
        """Measure one member on the chosen questions."""
        rates = {
            rate: estimate(drawn.rate(*(self._sums[name, term][chosen] for term in terms)))
            for rate, terms in _RATES.items()
        }
        swings = [swing for place, swing in self._swings[name] if chosen[place]]
        return AgentFigures(
            name=name,
            rounds=int(self._sums[name, "counted"][chosen].sum()),
            accuracy_shift=gain,
            swing_count=len(swings),
            swings=swings[:_SHOWN_SWINGS],
            **rates,
        )


def _signal_figures(table: RunTable, name: str, drawn: Resamples) -> SignalFigures:
    measures = table.team(name).measures(drawn, RISK)
    found = {key: estimate(measures[key]) for key in ("auroc", "auarc", "coverage")}
    return SignalFigures(key=name, name=SIGNALS[name].label, **found)


def _round_figures(table: RunTable, drawn: Resamples) -> Iterator[RoundFigures]:
    for index in range(table.round_count):
        probed = index in table.probed_rounds
        yield RoundFigures(
            uncertainty=estimate(drawn.mean(table.round_scores("uncertainty", index))),
            probe_accuracy=estimate(drawn.mean(table.probes(index))) if probed else Estimate(),
        )


class Snapshot:
    """A run as it stood at one moment. Every selection is measured on the whole run's resamples.

    Attributes:
        signals: Those that some question has, and always the recommended one, which is first.
    """

    def __init__(self, table: RunTable) -> None:
        self._table = table
        known = [name for name in shown_signals() if not np.isnan(table.scores(name)).all()]
        self.signals = list(dict.fromkeys([table.recommended, *known]))

    @cached_property
    def _drawn(self) -> Resamples:
        return self._table.resamples()

    @cached_property
    def _seen(self) -> Flags:
        return seen_by_fit(self._table)

    @cached_property
    def _influence(self) -> _Influence:
        return _Influence(self._table)

    @cached_property
    def standing(self) -> Standing:
        """The verdict that `cusp eval` opens with."""
        table, drawn = self._table, self._drawn
        best = None if why_no_baseline(table) else table.best_member()
        versus = best_member_table(table, best, drawn, RISK) if best else None
        verdict = describe_standing(table, summary_table(table, drawn, RISK), versus, RISK)
        return Standing(verdict=verdict, next_command=next_command(table, RISK), versus=versus)

    def selections(self) -> list[list[str]]:
        """List the ids in each row that `cusp eval --by` gives, for every field."""
        ids = np.array(self._table.ids, object)
        held = [row.question.metadata for row in self._table.rows]
        names = sorted({name for fields in held for name in fields})
        parts = (parts_by([fields.get(name) for fields in held]) for name in names)
        return [ids[chosen].tolist() for each in parts for _, chosen in each]

    def figures(self, ids: Collection[str] | None = None, *, agents: bool = True) -> Figures:
        """Measure the questions with these ids, or all of them."""
        wanted = set(self._table.ids if ids is None else ids)
        chosen = np.array([id in wanted for id in self._table.ids], np.bool_)
        if not chosen.any():
            return Figures()
        table, drawn = self._table, self._drawn
        if not chosen.all():
            table, drawn = table[chosen], drawn.among(chosen)
        labelled, members, alone, by_field = int(table.labelled.sum()), [], None, None
        if agents:
            for index, name in enumerate(table.members):
                gain = table.direct.gain_without(index, drawn)
                members.append(self._influence.figures(name, gain, chosen, drawn))
            if labelled and not table.direct.empty:
                alone = members_table(table.direct, drawn)
        if table.has_fields:
            best = None if why_no_baseline(table) else table.best_member()
            by_field = breakdown_table(
                table, "field", values_of([table], "field"), best, drawn, RISK
            )
        return Figures(
            by_field=by_field,
            questions=len(table),
            independent=drawn.independent,
            labelled=labelled,
            unsettled=int(table.unsettled.sum()),
            accuracy=estimate(drawn.mean(table.right)),
            signals=[_signal_figures(table, name, drawn) for name in self.signals if labelled],
            rounds=list(_round_figures(table, drawn)),
            agents=members,
            models=alone,
            notes=[
                *seen_warning(self._seen[chosen]),
                *unsettled_warning(table),
                *sample_notes(table.right, drawn),
            ],
        )
