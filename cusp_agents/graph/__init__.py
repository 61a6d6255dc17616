"""The LangGraph side: state, nodes and builders. See `docs/graphs.md`."""

from cusp_agents.graph.builders import build_graph, graph_of
from cusp_agents.graph.context import CallSettings
from cusp_agents.graph.nodes.answer import answer_node
from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.nodes.captioner import captioner_node
from cusp_agents.graph.nodes.cusp import cusp_node
from cusp_agents.graph.nodes.escalation import escalation_node
from cusp_agents.graph.nodes.gate import gate_node
from cusp_agents.graph.nodes.intake import intake_node
from cusp_agents.graph.nodes.orchestrator import orchestrator_node
from cusp_agents.graph.nodes.person import person_node
from cusp_agents.graph.nodes.probe import probe_node
from cusp_agents.graph.nodes.reply import reply_node
from cusp_agents.graph.nodes.subagent import subagent_node
from cusp_agents.graph.pictures import images_of
from cusp_agents.graph.routing import route_on
from cusp_agents.graph.state import (
    CuspState,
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
