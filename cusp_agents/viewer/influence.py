"""What each subagent did in a question's rounds, and what leaving it out does to their pools."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cusp_agents.evaluation.systems import Ballot, System, Systems
from cusp_agents.evaluation.tallies import statuses_of
from cusp_agents.records import Manifest, Record, Round, Trace
from cusp_agents.viewer.wording import class_names

_NAME_CHARS = 160


class Without(Record):
    """A round's pool without one of the subagents that are counted in it."""

    agent: str
    winner: int
    uncertainty: float
    conflict: float


class Swing(Record):
    """A round whose winner is another without some subagent."""

    id: str
    round: int
    with_it: str
    without_it: str


@dataclass(slots=True)
class Conduct:
    """One subagent on one question. The sums are over the rounds."""

    sums: Counter[str] = field(default_factory=Counter)
    uncertainty_shift: float = 0.0
    conflict_shift: float = 0.0
    swings: list[Swing] = field(default_factory=list)

    def fractions(self) -> dict[str, tuple[float, float]]:
        """What it adds above and below the line of each rate."""
        sums = self.sums
        return {
            "dissent": (sums["dissents"], sums["counted"]),
            "lost_draws": (sums["lost"], sums["draws"]),
            "winner_changes": (len(self.swings), sums["compared"]),
            "uncertainty_shift": (self.uncertainty_shift, sums["compared"]),
            "conflict_shift": (self.conflict_shift, sums["compared"]),
        }


def all_but(systems: Systems, model: int) -> System:
    """The system of the other models."""
    return tuple(other for other in range(len(systems.models)) if other != model)


def _ungraded(round_: Round) -> Ballot:
    size = len(round_.classes)
    mass = {o.agent: np.array(o.mass) for o in round_.opinions if any(o.mass)}
    mass = {agent: each for agent, each in mass.items() if len(each) == size}
    options = size * round_.multiple_choice
    return Ballot(mass, {}, {}, [None] * (size + 1), options, {}, {}, lost=False)


def leave_each_out(rounds: Sequence[Round], manifest: Manifest) -> list[list[Without]]:
    """For each round, its pool without each subagent, where that leaves one."""
    ballots = [*map(_ungraded, rounds)]
    found: list[list[Without]] = [[] for _ in rounds]
    if not any(len(ballot.mass) > 1 for ballot in ballots):
        return found
    systems = Systems(ballots, manifest)
    for model, agent in enumerate(systems.models):
        pooled = systems.pool(all_but(systems, model))
        columns = pooled.winner.tolist(), pooled.uncertainty.tolist(), pooled.conflict.tolist()
        for pools, ballot, top, u, d in zip(found, ballots, *columns, strict=True):
            if agent in ballot.mass and top >= 0:
                pools.append(Without(agent=agent, winner=top, uncertainty=u, conflict=d))
    return found


def _add(
    conducts: dict[str, Conduct], trace: Trace, round_: Round, pools: Sequence[Without]
) -> None:
    dissenters = round_.explanation.dissenters if round_.explanation else []
    for opinion in round_.opinions:
        sums, statuses = conducts[opinion.agent].sums, statuses_of(opinion)
        sums["draws"] += len(statuses)
        sums["lost"] += len(statuses) - statuses.count("ok")
        sums["counted"] += opinion.counted
        sums["dissents"] += opinion.agent in dissenters
    if round_.scores is None or round_.winner is None:
        return
    for without in pools:
        conduct = conducts[without.agent]
        conduct.sums["compared"] += 1
        conduct.uncertainty_shift += without.uncertainty - round_.scores.uncertainty
        conduct.conflict_shift += without.conflict - round_.scores.conflict
        if without.winner != round_.winner:
            names = [name[:_NAME_CHARS] for name in class_names(round_, trace.question)]
            winners = {"with_it": names[round_.winner], "without_it": names[without.winner]}
            conduct.swings.append(Swing(id=trace.question.id, round=round_.index, **winners))


def conducts_in(traces: Sequence[Trace], manifest: Manifest) -> list[dict[str, Conduct]]:
    """For each trace, the conduct of each subagent. All their rounds are pooled at once."""
    pools = iter(leave_each_out([r for trace in traces for r in trace.rounds], manifest))
    found: list[dict[str, Conduct]] = [defaultdict(Conduct) for _ in traces]
    for conducts, trace in zip(found, traces, strict=True):
        for round_ in trace.rounds:
            _add(conducts, trace, round_, next(pools))
    return found
