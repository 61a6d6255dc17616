"""A static ensemble: each model answers the question itself, and the answers are pooled."""

from cusp_agents import build_graph

graph = build_graph("scienceqa")
