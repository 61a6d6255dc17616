"""The demo's trajectory, which needs no server. `build_graph("paper")` gives the paper's.

It takes {"messages": [...]} with image blocks, as Studio's chat sends them.
"""

from cusp_agents import build_graph

graph = build_graph("demo")
