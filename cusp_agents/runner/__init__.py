"""Running questions into a record: one or many, here or on Ray, resumably."""

from cusp_agents.runner.checks import adoctor, doctor
from cusp_agents.runner.counterfactuals import aask_counterfactuals, ask_counterfactuals
from cusp_agents.runner.estimating import estimate
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.replaying import areplay, replay
from cusp_agents.runner.running import arun, run
from cusp_agents.runner.single import aask, ask
from cusp_agents.runner.sweeping import sweep

__all__ = [
    "Observer",
    "aask",
    "aask_counterfactuals",
    "adoctor",
    "areplay",
    "arun",
    "ask",
    "ask_counterfactuals",
    "doctor",
    "estimate",
    "replay",
    "run",
    "sweep",
]
