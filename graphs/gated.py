"""A static ensemble that answers when it is sure enough, and otherwise asks a person.

gate.json was made by `cusp calibrate` on ScienceQA, so its guarantee holds for such questions
alone. Resume a paused thread with `Command(resume="B")`. `cusp view runs/gated` follows it live.
"""

from pathlib import Path

from cusp_agents import Team, build_graph

gate = {"file": str(Path(__file__).with_name("gate.json")), "otherwise": "ask"}
graph = build_graph(Team("scienceqa", overrides={"gate": gate}), record="runs/gated")
