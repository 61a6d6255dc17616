"""The figures of any selection of a run's questions, from the code behind `cusp eval`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cusp_agents.evaluation.breakdown import parts_by
from cusp_agents.evaluation.detection import Answerer
from cusp_agents.evaluation.headlines import seen_warning
from cusp_agents.evaluation.items import Items
from cusp_agents.evaluation.report import Estimate, Table
from cusp_agents.evaluation.resampling import RESAMPLES, Resamples, estimate, only
from cusp_agents.evaluation.sizes import Size
from cusp_agents.evaluation.static import each_alone
from cusp_agents.evaluation.systems import Systems
from cusp_agents.evaluation.verdicts import sample_notes
from cusp_agents.records import Record
from cusp_agents.signals import SIGNALS
from cusp_agents.store import Run
from cusp_agents.store.independence import groups_of
from cusp_agents.viewer.facts import Facts, shown
from cusp_agents.viewer.influence import Conduct, Swing, all_but

RISK = 0.1
_SHOWN_SWINGS = 200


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


class Figures(Record):
    """The figures of some questions. `models` is each member alone, if they were asked them."""

    questions: int = 0
    independent: int = 0
    labelled: int = 0
    accuracy: Estimate = Estimate()
    signals: list[SignalFigures] = []
    rounds: list[RoundFigures] = []
    agents: list[AgentFigures] = []
    models: Table | None = None
    notes: list[str] = []


def _signal(items: Items, name: str, drawn: Resamples) -> SignalFigures:
    measures = Answerer.of(items, name).measures(drawn, RISK)
    found = {key: estimate(measures[key]) for key in ("auroc", "auarc", "coverage")}
    return SignalFigures(key=name, name=SIGNALS[name].label, **found)


def _round(items: Items, index: int, drawn: Resamples) -> RoundFigures:
    probed = index in items.probed_rounds
    return RoundFigures(
        uncertainty=estimate(drawn.mean(items.round_scores("uncertainty", index))),
        probe_accuracy=estimate(drawn.mean(items.probes(index))) if probed else Estimate(),
    )


def _gain_without(systems: Systems, name: str, drawn: Resamples) -> Estimate:
    everyone = tuple(range(len(systems.models)))
    if name not in systems.models or len(everyone) < 2:
        return Estimate()
    model = systems.models.index(name)
    rest, whole = (
        systems.grades(systems.pool(system).winner)
        for system in (all_but(systems, model), everyone)
    )
    return estimate(drawn.mean(only(rest - whole, systems.asked((model,)))))


def _agent(facts: Sequence[Facts], name: str, gain: Estimate, drawn: Resamples) -> AgentFigures:
    conducts = [each.agents.get(name) or Conduct() for each in facts]
    fractions = [conduct.fractions() for conduct in conducts]
    rates = {
        rate: estimate(drawn.rate(*np.array([each[rate] for each in fractions], np.float64).T))
        for rate in fractions[0]
    }
    swings = [swing for conduct in conducts for swing in conduct.swings]
    return AgentFigures(
        name=name,
        rounds=sum(conduct.sums["counted"] for conduct in conducts),
        accuracy_shift=gain,
        swing_count=len(swings),
        swings=swings[:_SHOWN_SWINGS],
        **rates,
    )


class Snapshot:
    """A run as it stood at one moment. Every selection is measured on the whole run's resamples.

    Attributes:
        signal: The recommended one.
        signals: Those that some question has, and always the recommended one, which is first.
    """

    def __init__(self, facts: Iterable[Facts], run: Run) -> None:
        self._facts, self._manifest = sorted(facts, key=lambda each: each.row.id), run.manifest
        self.signal = Items([each.outcome for each in self._facts]).recommended(run.plan)
        known = {name for each in self._facts for name in each.row.signals}
        self.signals = [*dict.fromkeys([self.signal, *filter(known.__contains__, shown())])]

    @cached_property
    def _groups(self) -> list[str]:
        groups = groups_of([*{each.whole.id: each.whole for each in self._facts}.values()])
        if any(each.marks is not each.whole for each in self._facts):
            groups = groups_of([replace(f.marks, group=groups[f.whole.id]) for f in self._facts])
        return [groups[each.row.id] for each in self._facts]

    @cached_property
    def _drawn(self) -> Resamples:
        return Resamples(len(self._facts), RESAMPLES, 0, self._groups)

    @cached_property
    def _seen(self) -> np.ndarray:
        spent = [group for group, each in zip(self._groups, self._facts, strict=True) if each.seen]
        return np.isin(self._groups, spent)

    def selections(self) -> list[list[str]]:
        """The ids in each row that `cusp eval --by` gives, for every field."""
        ids = np.array([each.row.id for each in self._facts], object)
        held = [each.outcome.fields for each in self._facts]
        names = sorted({name for fields in held for name in fields})
        parts = (parts_by([fields.get(name) for fields in held]) for name in names)
        return [ids[chosen].tolist() for each in parts for _, chosen in each]

    def figures(self, ids: Collection[str] | None = None, *, agents: bool = True) -> Figures:
        """The figures of the questions with these ids, or of all."""
        wanted = set(ids or ())
        chosen = np.array([ids is None or each.row.id in wanted for each in self._facts], np.bool_)
        if not (facts := [self._facts[place] for place in np.flatnonzero(chosen)]):
            return Figures()
        drawn = self._drawn if chosen.all() else self._drawn.among(chosen)
        items, seen = Items([each.outcome for each in facts]), int(self._seen[chosen].sum())
        found = Figures(
            questions=len(items),
            independent=drawn.independent,
            labelled=items.labelled,
            accuracy=estimate(drawn.mean(items.right)),
            signals=[_signal(items, name, drawn) for name in self.signals if items.labelled],
            rounds=[_round(items, index, drawn) for index in range(items.rounds)],
            notes=[*seen_warning(seen, len(items)), *sample_notes(items.right, drawn)],
        )
        return self._with_agents(found, facts, drawn) if agents else found

    def _with_agents(self, found: Figures, facts: Sequence[Facts], drawn: Resamples) -> Figures:
        systems = Systems([each.ballot for each in facts], self._manifest)
        graded = bool(found.labelled) and any(ballot.mass for ballot in systems.ballots)
        names = dict.fromkeys([*systems.models, *(name for each in facts for name in each.agents)])
        gains = {name: _gain_without(systems, name, drawn) for name in names if graded}
        agents = [_agent(facts, name, gains.get(name, Estimate()), drawn) for name in names]
        alone = graded and each_alone(systems, Size(systems, 1, drawn, in_full=True), drawn)
        return found.model_copy(update={"agents": agents, "models": alone or None})
