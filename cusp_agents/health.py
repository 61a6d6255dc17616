"""How much of what was planned stands behind a score. `docs/method.md` gives the rule.

A team that has lost members agrees with itself, so a score is only read together with its health.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from cusp_agents.support.text import listed

SPARE = 0.1  # the share of a round's samples that it may lose; it may always lose one


class Contribution(NamedTuple):
    """What one counted member put into a round's pool. An exact opinion is one sample."""

    valid: int
    drawn: int
    exact: bool = False  # it gave its own probabilities of the options


def sample_shortfalls(valid: Mapping[str, int], expected: Mapping[str, float]) -> list[str]:
    """Say why these members' valid samples are too few to stand for those `expected`, if so."""
    if thin := [name for name in valid if 2 * valid[name] <= expected[name]]:
        return [f"{name} has {valid[name]} of {expected[name]:.3g} samples" for name in thin]
    total = sum(expected[name] for name in valid)
    lost = sum(max(0, expected[name] - valid[name]) for name in valid)
    if lost > max(1, SPARE * total) + 1e-9:
        return [f"{lost:.3g} of {total:.4g} samples are lost"]
    return []


class Health(BaseModel):
    """The members, samples, verdicts and branches behind a round's or a question's score.

    Attributes:
        degraded: Whether so much is missing that the score must not be taken for confidence.
        faults: Each reason for that, in words.
        absent: Planned members that are not counted.
        members: Counted opinions, summed over the rounds like the figures after it.
    """

    model_config = ConfigDict(frozen=True)

    degraded: bool = False
    faults: list[str] = []
    absent: list[str] = []
    members: int = 0
    planned_members: int = 0
    samples: int = 0
    planned_samples: int = 0
    verdicts: int = 0
    failed_verdicts: int = 0
    branches: int = 0
    failed_branches: int = 0

    @classmethod
    def of_team(cls, counted: Mapping[str, Contribution], absent: Mapping[str, int]) -> Self:
        """Assess one pool. `absent` has the samples drawn for each member that is not in it."""
        faults = [f"no opinion from {listed([*absent])}"] if absent else []
        faults += sample_shortfalls(
            {name: each.valid for name, each in counted.items()},
            {name: each.drawn for name, each in counted.items()},
        )
        faults = faults if counted or absent else ["no opinion was given"]
        return cls(
            degraded=bool(faults),
            faults=faults,
            absent=[*absent],
            members=len(counted),
            planned_members=len(counted) + len(absent),
            samples=sum(each.valid for each in counted.values()),
            planned_samples=sum(each.drawn for each in counted.values()) + sum(absent.values()),
        )

    @classmethod
    def of_rounds(cls, rounds: Sequence["Health"]) -> Self:
        """Assess a question. A fault that only some of its rounds have names them."""
        faults = []
        for fault in dict.fromkeys(fault for each in rounds for fault in each.faults):
            places = [f"R{index}" for index, each in enumerate(rounds) if fault in each.faults]
            faults.append(fault if len(places) == len(rounds) else f"{fault} in {listed(places)}")
        counts = (name for name, field in cls.model_fields.items() if field.annotation is int)
        return cls(
            degraded=bool(faults),
            faults=faults,
            absent=[*dict.fromkeys(name for each in rounds for name in each.absent)],
            **{name: sum(getattr(each, name) for each in rounds) for name in counts},
        )

    def with_faults(self, faults: Iterable[str], **counts: int) -> Self:
        """Add further faults and counts."""
        found = [*self.faults, *faults]
        if found == self.faults and all(getattr(self, name) == counts[name] for name in counts):
            return self
        return self.model_copy(update={"degraded": bool(found), "faults": found, **counts})

    @property
    def mark(self) -> str:
        """The sentence that stands beside a degraded score; empty for any other."""
        return f"Degraded: {'; '.join(self.faults)}." if self.degraded else ""
