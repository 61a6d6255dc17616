"""The members and the health that a gate was calibrated on, and whether a question is within them.

A gate keeps to what was usual in its calibration. What merely occurred there, such as an hour's
outage, was certified only as a small part of a mixture, and says nothing of a day of outage.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from cusp_agents.health import SPARE, Contribution, thinning
from cusp_agents.records import Record, Round, Trace
from cusp_agents.support.text import listed

_USUAL = 0.05  # the share of rounds from which something is more than an accident


class Member(Record):
    """What a member usually gave: the medians of its `Contribution`."""

    valid: float
    drawn: float
    exact: bool = False


class _Turnout(NamedTuple):
    counted: dict[str, Contribution]
    absent: frozenset[str]
    unjudged: int

    @classmethod
    def of(cls, round_: Round) -> "_Turnout":
        counted = {o.agent: o.contribution for o in round_.opinions if o.counted}
        planned = {*round_.planned, *(opinion.agent for opinion in round_.opinions)}
        return cls(counted, frozenset(planned - counted.keys()), round_.unjudged)


class Lineup(Record):
    """One usual state of the team in one step of the plan.

    Attributes:
        absent: Planned members that usually gave nothing.
        spare: How many more may be absent. Only a large team that often lost one has any.
        unjudged: The samples that failed verdicts usually left without a class.
    """

    step: int = 0
    members: dict[str, Member]
    absent: list[str] = []
    spare: int = 0
    unjudged: float = 0

    def faults(self, turnout: _Turnout, *, waves: bool) -> list[str]:
        """How a round falls outside this state. With `waves`, it may have stopped drawing early."""
        counted, usual = turnout.counted, self.members
        lacking = sorted((usual.keys() | turnout.absent.difference(self.absent)) - counted.keys())
        if strangers := sorted(counted.keys() - usual.keys()):
            return [f"{listed(strangers)} had no part in the calibration"]
        if len(lacking) > self.spare:
            return [f"no opinion from {listed(lacking)}"]
        faults, expected = [], {}
        for name, given in counted.items():
            member = usual[name]
            drawn = given.drawn if waves else max(given.drawn, member.drawn)
            expected[name] = drawn * member.valid / member.drawn
            if given.exact != member.exact:
                faults.append(f"{name} gave {'' if given.exact else 'no '}probabilities")
            elif not waves and given.drawn > 2 * member.drawn:
                faults.append(f"{name} has {given.drawn} samples in place of {member.drawn:g}")
        faults += ["the judge failed"] * (turnout.unjudged > self.unjudged)
        return faults + thinning({name: each.valid for name, each in counted.items()}, expected)


def _lineup(step: int, turnouts: list[_Turnout]) -> Lineup:
    [(names, _)] = Counter(tuple(sorted(each.counted)) for each in turnouts).most_common(1)
    usual = [each for each in turnouts if each.counted.keys() == set(names)]
    members = {}
    for name in names:
        valid, drawn, exact = map(median, zip(*(each.counted[name] for each in usual), strict=True))
        members[name] = Member(valid=valid, drawn=drawn, exact=exact > 0.5)
    spare = int(SPARE * len(names))
    short = sum(0 < len(set(names) - each.counted.keys()) <= spare for each in turnouts)
    return Lineup(
        step=step,
        members=members,
        absent=sorted(usual[0].absent),
        spare=spare if short >= _USUAL * len(turnouts) else 0,
        unjudged=median(each.unjudged for each in usual),
    )


def usual_lineups(traces: Iterable[Trace]) -> list[Lineup]:
    """The usual state of each set of members that the plan often asks, in each of its steps."""
    seen: dict[tuple[int, bool, frozenset[str]], list[_Turnout]] = defaultdict(list)
    rounds: Counter[int] = Counter()
    for round_ in (round_ for trace in traces for round_ in trace.rounds if round_.scores):
        step, turnout = round_.step or 0, _Turnout.of(round_)
        seen[step, round_.multiple_choice, turnout.absent.union(turnout.counted)].append(turnout)
        rounds[step] += 1
    return [
        _lineup(step, turnouts)
        for (step, _, _), turnouts in seen.items()
        if len(turnouts) >= _USUAL * rounds[step]
    ]


def outside(trace: Trace, lineups: Sequence[Lineup]) -> list[str]:
    """How a question's rounds fall outside every line-up; empty if each is within one."""
    if trace.error or any(b.answer.status != "ok" for r in trace.rounds for b in r.branches):
        return trace.health.faults
    for round_ in trace.rounds:
        step, turnout = round_.step or 0, _Turnout.of(round_)
        waves = bool(trace.plan and trace.plan.at(step).waves)
        found = [each.faults(turnout, waves=waves) for each in lineups if each.step == step]
        if faults := min(found, key=len, default=[f"it seldom or never reached R{round_.index}"]):
            return faults
    return []
