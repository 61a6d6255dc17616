"""The LangGraph side: state, nodes and builders. See `docs/graphs.md`."""

from cusp_agents.graph.builders import build_graph, graph_of
from cusp_agents.graph.cusp import cusp_node, route_on
from cusp_agents.graph.gate import gate_node, person_node
from cusp_agents.graph.intake import intake_node
from cusp_agents.graph.pictures import images_of
from cusp_agents.graph.reply import reply_node
from cusp_agents.graph.roles import (
    answer_node,
    captioner_node,
    escalation_node,
    orchestrator_node,
    probe_node,
    subagent_node,
)
from cusp_agents.graph.state import (
    CallSettings,
    CuspState,
    Node,
    TeamInput,
    TeamState,
    merge_evidence,
    merge_rounds,
    trace_of,
)
from cusp_agents.graph.team import Subagent, Team

__all__ = [
    "CallSettings",
    "CuspState",
    "Node",
    "Subagent",
    "Team",
    "TeamInput",
    "TeamState",
    "answer_node",
    "build_graph",
    "captioner_node",
    "cusp_node",
    "escalation_node",
    "gate_node",
    "graph_of",
    "images_of",
    "intake_node",
    "merge_evidence",
    "merge_rounds",
    "orchestrator_node",
    "person_node",
    "probe_node",
    "reply_node",
    "route_on",
    "subagent_node",
    "trace_of",
]
