"""What is kept of a question that ends in a message or in a run."""

import time
from typing import Self
from uuid import uuid4

from cusp_agents import limits
from cusp_agents.errors import LimitError
from cusp_agents.graph.context import call_settings
from cusp_agents.records import Record, Usage
from cusp_agents.scenario import Scenario


class GraphTurn(Record):
    """One passage through a graph.

    Attributes:
        id: The input's `id`, or else a new one, so that a repeated question replaces no trace.
        changes: The settings that this call has changed.
        spent: What each node's calls used, by role.
    """

    id: str
    started: float
    in_chat: bool
    changes: dict[str, int | float] = {}
    spent: list[dict[str, Usage]] = []

    @classmethod
    def begun(cls, scenario: Scenario, id: object, *, in_chat: bool) -> Self:
        """A turn that starts now."""
        if len(name := str(id or uuid4().hex[:16])) > limits.ID_CHARS:
            raise LimitError(f"the id is over {limits.ID_CHARS} characters: shorten it")
        changes = call_settings().changes(scenario)
        return cls(id=name, started=time.time(), in_chat=in_chat, changes=changes)

    @property
    def usage(self) -> dict[str, Usage]:
        """What each role has spent in all."""
        totals: dict[str, dict[str, float]] = {}
        for role, usage in (pair for node in self.spent for pair in node.items()):
            total = totals.setdefault(role, {})
            for key, value in usage.model_dump(exclude_none=True).items():
                total[key] = total.get(key, 0) + value
        return {role: Usage.model_validate(totals[role]) for role in sorted(totals)}
