"""The last node, which replies with a message that has the scores in its metadata."""

import time
from collections.abc import Awaitable, Callable
from typing import Self
from uuid import uuid4

from langchain_core.messages import AIMessage

from cusp_agents import limits
from cusp_agents.backends.callbacks import usage_metadata
from cusp_agents.errors import LimitError
from cusp_agents.graph.state import Json, Node, TeamState, Update, call_settings, trace_of
from cusp_agents.parts.scores import part_scores
from cusp_agents.records import Record, Trace, Usage
from cusp_agents.scenario import Scenario
from cusp_agents.signals import signal_values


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
    def begin(cls, scenario: Scenario, id: object, *, in_chat: bool) -> Self:
        """Start a turn."""
        if len(name := str(id or uuid4().hex[:16])) > limits.ID_CHARS:
            raise LimitError(f"the id is over {limits.ID_CHARS} characters: shorten it")
        changes = call_settings().changes(scenario)
        return cls(id=name, started=time.time(), in_chat=in_chat, changes=changes)

    @property
    def usage(self) -> dict[str, Usage]:
        """What each role has spent in all."""
        totals: dict[str, Usage] = {}
        for role, usage in (pair for node in self.spent for pair in node.items()):
            totals[role] = totals.get(role, Usage()) + usage
        return dict(sorted(totals.items()))


WITHHELD = "I am not sure enough to answer."
_SOURCES = {"answer": "team", "ask": "person", "escalate": "escalation"}


def _failure(trace: Trace) -> str | None:
    """Why the team has no answer that rests on its subagents."""
    answer = trace.team_answer
    if trace.error or answer is None or answer.status != "ok":
        return trace.error or (answer and (answer.error or answer.status)) or "nothing was pooled"
    return None if any(r.scores for r in trace.rounds) else "no subagent gave a valid sample"


def _form(trace: Trace) -> str:
    """What the members were asked for: a "short" answer, a "long" one, or an "object"."""
    if trace.plan and trace.plan.output_schema:
        return "object"
    return "long" if trace.plan and trace.plan.is_long else "short"


def scores_of(trace: Trace) -> Json:
    """Gather the answer and the team's scores. If it failed or is degraded, each score is None."""
    decision, error, health = trace.decision, _failure(trace), trace.health
    values = {} if error or health.degraded else signal_values(trace)
    signals = {name: value for name, value in values.items() if value is not None}
    source = _SOURCES.get(decision.action) if decision else None if error else "team"
    if decision and trace.answer and trace.answer.claims:  # what a gate has kept of the reply
        source = "team"
    answer = trace.answer if source and trace.answer and trace.answer.status == "ok" else None
    last = trace.rounds[-1].explanation if trace.rounds else None
    return part_scores(trace) | {
        "form": _form(trace),
        "answer": answer and answer.value,
        "choice": answer and answer.choice,
        "answered_by": answer and source,
        **{name: signals.get(name) for name in ("doubt", "uncertainty", "conflict")},
        "explanation": last and last.text,
        "degraded": health.degraded,
        "faults": health.faults,
        "signals": signals,
        "decision": decision and decision.model_dump(mode="json"),
        "error": error,
    }


def message_of(trace: Trace, turn: GraphTurn) -> AIMessage:
    """Write the team's reply. It names no model, so that no callback counts its calls twice."""
    scores, used = scores_of(trace) | {"id": turn.id}, turn.usage.values()
    lacking = f"There is no answer: {scores['error']}" if scores["error"] else WITHHELD
    return AIMessage(
        scores["answer"] or lacking,
        response_metadata={"cusp": scores},
        usage_metadata=usage_metadata(used),
    )


def to_reply(state: TeamState) -> list[str]:
    """Route to the reply node, if the question has anything for it to do."""
    return ["reply"] if state.get("cusp_turn") else []


def reply_node(keep: Callable[[TeamState], Awaitable[None]] | None = None) -> Node:
    """Make the node that adds an `AIMessage`, if the question came as a message.

    `keep` is given the final state first, to record it.
    """

    async def step(state: TeamState) -> Update:
        if not state.get("cusp_turn"):
            return {}
        if keep is not None:
            await keep(state)
        turn = GraphTurn.model_validate(state["cusp_turn"])
        return {"messages": [message_of(trace_of(state), turn)]} if turn.in_chat else {}

    return Node(step, "reply")
