"""The demo's trajectory, which needs no server. `build_graph("paper")` gives the paper's.

Input: {"question": ..., "images": [PATH], "choices": [...]}.
"""

from cusp_agents import build_graph

graph = build_graph("demo")
