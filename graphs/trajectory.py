"""The paper's trajectory. Input: {"question": ..., "images": [PATH], "choices": [...]}."""

from cusp_agents import build_graph

graph = build_graph("demo")
