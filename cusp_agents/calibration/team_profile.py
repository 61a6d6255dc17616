"""The members and the health that a gate was calibrated on, and whether a question is within them.

A gate keeps to what was usual in its calibration. An hour's outage there was certified only as a
small part of a mixture, and says nothing of a day of outage.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import not_
from statistics import median
from typing import NamedTuple

from pydantic import Field

from cusp_agents.health import SPARE, Contribution, sample_shortfalls
from cusp_agents.records import Record, Round, Trace
from cusp_agents.support.text import listed

_USUAL = 0.05  # the share of rounds from which something is more than an accident


class Attendance(NamedTuple):
    """Who gave what in one round. With `waves`, the round may have stopped drawing early.

    Members that were heard though a fit did not need them are `unneeded`, and nothing else.
    """

    round: int
    step: int
    multiple_choice: bool
    waves: bool
    counted: dict[str, Contribution]
    absent: frozenset[str]
    unjudged: int
    aggregator: str = ""
    unneeded: frozenset[str] = frozenset()

    @classmethod
    def of(cls, round_: Round, trace: Trace) -> "Attendance":
        """Take the attendance of one of a trace's rounds."""
        step = round_.step or 0
        counted = {o.agent: o.contribution for o in round_.needed_opinions if o.counted}
        planned = {*round_.planned, *(opinion.agent for opinion in round_.needed_opinions)}
        unneeded = frozenset(opinion.agent for opinion in round_.opinions) - planned
        waves = bool(trace.plan and trace.plan.at(step).stops)
        absent = frozenset(planned - counted.keys())
        place = round_.index, step, round_.multiple_choice, waves
        return cls(*place, counted, absent, round_.unjudged, round_.aggregator, unneeded)


class TeamRecord(NamedTuple):
    """The attendance of each of a question's rounds, and the failures that no gate tolerates."""

    rounds: list[Attendance]
    failures: list[str]

    @classmethod
    def of(cls, trace: Trace) -> "TeamRecord":
        """Keep what a profile is made from, and checked against."""
        branches = (branch for round_ in trace.rounds for branch in round_.branches)
        failed = trace.error or any(branch.answer.status != "ok" for branch in branches)
        made = (each for round_ in trace.rounds for each in (round_, *round_.examinations))
        rounds = [Attendance.of(round_, trace) for round_ in made]
        return cls(rounds, trace.health.faults if failed else [])


class Member(Record):
    """What a member usually gave: the medians of its `Contribution`."""

    valid: float
    drawn: float
    exact: bool = False


class Lineup(Record):
    """One usual state of the team in one step of the plan. A profile is a list of these.

    Attributes:
        absent: Planned members that usually gave nothing.
        spare: How many more may be absent. Only a large team that often lost one has any.
        unjudged: The samples that failed verdicts usually left without a class.
        aggregator: The rule that pooled them, if not the uniform pool or a fit.
    """

    step: int = 0
    members: dict[str, Member]
    absent: list[str] = []
    spare: int = 0
    unjudged: float = 0
    aggregator: str = Field("", exclude_if=not_)

    def violations(self, present: Attendance) -> list[str]:
        """Say how a round falls outside this state."""
        counted, usual = present.counted, self.members
        if present.aggregator != self.aggregator:
            return [f"it is not pooled by {self.aggregator or 'the default rule'}"]
        if strangers := sorted(counted.keys() - usual.keys()):
            return [f"{listed(strangers)} had no part in the calibration"]
        due = (usual.keys() - present.unneeded) | present.absent.difference(self.absent)
        lacking = sorted(due - counted.keys())
        if len(lacking) > self.spare:
            return [f"no opinion from {listed(lacking)}"]
        faults, expected = [], {}
        for name, given in counted.items():
            member = usual[name]
            drawn = given.drawn if present.waves else max(given.drawn, member.drawn)
            expected[name] = drawn * member.valid / member.drawn
            if given.exact != member.exact:
                faults.append(f"{name} gave {'' if given.exact else 'no '}probabilities")
            elif not present.waves and given.drawn > 2 * member.drawn:
                faults.append(f"{name} has {given.drawn} samples in place of {member.drawn:g}")
        if present.unjudged > self.unjudged:
            faults.append("the judge failed")
        return faults + sample_shortfalls(
            {name: each.valid for name, each in counted.items()}, expected
        )


def _usual_lineup(rounds: list[Attendance]) -> Lineup:
    [(names, _)] = Counter(tuple(sorted(each.counted)) for each in rounds).most_common(1)
    usual = [each for each in rounds if each.counted.keys() == set(names)]
    members = {}
    for name in names:
        valid, drawn, exact = map(median, zip(*(each.counted[name] for each in usual), strict=True))
        members[name] = Member(valid=valid, drawn=drawn, exact=exact > 0.5)
    spare = int(SPARE * len(names))
    short = sum(0 < len(set(names) - each.counted.keys()) <= spare for each in rounds)
    return Lineup(
        step=rounds[0].step,
        members=members,
        absent=sorted(usual[0].absent),
        spare=spare if short >= _USUAL * len(rounds) else 0,
        unjudged=median(each.unjudged for each in usual),
        aggregator=usual[0].aggregator,
    )


def usual_profile(records: Iterable[TeamRecord]) -> list[Lineup]:
    """Find the usual state of each set of members that the plan often asks, in each step."""
    alike: dict[tuple[int, bool, frozenset[str]], list[Attendance]] = defaultdict(list)
    in_step: Counter[int] = Counter()
    for each in (round_ for record in records for round_ in record.rounds if round_.counted):
        alike[each.step, each.multiple_choice, each.absent.union(each.counted)].append(each)
        in_step[each.step] += 1
    return [
        _usual_lineup(rounds)
        for (step, _, _), rounds in alike.items()
        if len(rounds) >= _USUAL * in_step[step]
    ]


def profile_violations(record: TeamRecord, profile: Sequence[Lineup]) -> list[str]:
    """Say how a question falls outside a profile. It is within if each round fits a line-up."""
    if record.failures:
        return record.failures
    for present in record.rounds:
        found = [lineup.violations(present) for lineup in profile if lineup.step == present.step]
        if faults := min(found, key=len, default=[f"it seldom or never reached R{present.round}"]):
            return faults
    return []
