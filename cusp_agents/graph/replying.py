"""A trace as a chat message, whose `response_metadata["cusp"]` holds the scores."""

from langchain_core.messages import AIMessage

from cusp_agents.backends.callbacks import usage_metadata
from cusp_agents.graph.state import Json
from cusp_agents.graph.turns import GraphTurn
from cusp_agents.records import Trace
from cusp_agents.replies.fielded import field_scores
from cusp_agents.signals import signal_values, team_trace

WITHHELD = "I am not sure enough to answer."
_SOURCES = {"answer": "team", "ask": "person", "escalate": "escalation"}


def _failure(trace: Trace) -> str | None:
    """Why the team has no answer that rests on its subagents."""
    answer = team_trace(trace).answer
    if trace.error or answer is None or answer.status != "ok":
        return trace.error or (answer and (answer.error or answer.status)) or "nothing was pooled"
    return None if any(r.scores for r in trace.rounds) else "no subagent gave a valid sample"


def scores_of(trace: Trace) -> Json:
    """The answer, and the scores of the team's own. After a failure every score is None."""
    decision, own, error = trace.decision, team_trace(trace), _failure(trace)
    signals = {} if error else {k: v for k, v in signal_values(own).items() if v is not None}
    source = _SOURCES.get(decision.action) if decision else None if error else "team"
    answer = trace.answer if source and trace.answer and trace.answer.status == "ok" else None
    last = trace.rounds[-1].explanation if trace.rounds else None
    fields = {name: each.model_dump(mode="json") for name, each in field_scores(trace).items()}
    return ({"fields": fields} if fields else {}) | {
        "answer": answer and answer.value,
        "choice": answer and answer.choice,
        "answered_by": answer and source,
        **{name: signals.get(name) for name in ("doubt", "uncertainty", "conflict")},
        "explanation": last and last.text,
        "degraded": trace.health.degraded,
        "faults": trace.health.faults,
        "signals": signals,
        "decision": decision and decision.model_dump(mode="json"),
        "error": error,
    }


def message_of(trace: Trace, turn: GraphTurn) -> AIMessage:
    """The team's reply. It names no model, so that no usage callback counts its calls twice."""
    scores, used = scores_of(trace) | {"id": turn.id}, turn.usage.values()
    lacking = f"There is no answer: {scores['error']}" if scores["error"] else WITHHELD
    return AIMessage(
        scores["answer"] or lacking,
        response_metadata={"cusp": scores},
        usage_metadata=usage_metadata(used),
    )
