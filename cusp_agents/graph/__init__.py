"""The LangGraph side: state, nodes and builders. See `docs/graphs.md`."""

from cusp_agents.graph.builders import build_graph
from cusp_agents.graph.cusp import cusp_node, route_on
from cusp_agents.graph.state import CuspState, TeamState, merge_evidence, merge_rounds, trace_of
from cusp_agents.graph.team import Subagent, Team

__all__ = [
    "CuspState",
    "Subagent",
    "Team",
    "TeamState",
    "build_graph",
    "cusp_node",
    "merge_evidence",
    "merge_rounds",
    "route_on",
    "trace_of",
]
