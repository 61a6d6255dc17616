"""The nodes that the built graphs are made of, one in each file."""

from cusp_agents.graph.nodes.base import Node, Route

__all__ = ["Node", "Route"]
