"""What leaving one subagent out does to a round's pool."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cusp_agents._moved import renamed
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Manifest, Question, Record, Round


class Without(Record):
    """A round's pool without one subagent. With nobody else counted, there is no winner."""

    agent: str
    winner: int | None
    uncertainty: float
    conflict: float


@dataclass(frozen=True)
class Votes:
    """The counted opinions of a round: all that is needed to pool it again."""

    agents: list[str]
    mass: list[list[float]]
    options: int | None  # what the signals are normalized by, if not J

    @classmethod
    def of(cls, round_: Round, question: Question, manifest: Manifest) -> "Votes":
        size = len(round_.classes)
        counted = [o for o in round_.opinions if any(o.mass) and len(o.mass) == size]
        by_options = manifest.setting("normalize") == "options" and round_.multiple_choice
        return cls(
            [opinion.agent for opinion in counted],
            [opinion.mass for opinion in counted],
            size if by_options else None,
        )


def leave_each_out(panels: Sequence[Votes]) -> list[list[Without]]:
    """For each panel, the pool without each of its subagents. Equal shapes are pooled at once."""
    groups: dict[tuple[int, int, int | None], list[int]] = defaultdict(list)
    for place, panel in enumerate(panels):
        if panel.agents:
            groups[len(panel.agents), len(panel.mass[0]), panel.options].append(place)
    results: list[list[Without]] = [[] for _ in panels]
    for (models, _, options), places in groups.items():
        mass = np.array([panels[place].mass for place in places])
        pooled = pool_counts(mass[:, None] * (1 - np.eye(models))[:, :, None], options)
        columns = pooled.winner.tolist(), pooled.uncertainty.tolist(), pooled.conflict.tolist()
        for place, *values in zip(places, *columns, strict=True):
            results[place] = [
                Without(agent=agent, winner=None if top < 0 else top, uncertainty=u, conflict=d)
                for agent, top, u, d in zip(panels[place].agents, *values, strict=True)
            ]
    return results


__getattr__ = renamed(__name__, Panel="Votes")
