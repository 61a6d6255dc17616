"""Running questions into a record: one or many, here or on Ray, resumably."""

from cusp_agents.runner.api import aask, adoctor, arun, ask, doctor, run, sweep
from cusp_agents.runner.checking import CheckResult, acheck, check
from cusp_agents.runner.counterfactuals import aask_counterfactuals, ask_counterfactuals
from cusp_agents.runner.estimates import estimate
from cusp_agents.runner.observer import Observer
from cusp_agents.runner.replays import areplay, replay

__all__ = [
    "CheckResult",
    "Observer",
    "aask",
    "aask_counterfactuals",
    "acheck",
    "adoctor",
    "areplay",
    "arun",
    "ask",
    "ask_counterfactuals",
    "check",
    "doctor",
    "estimate",
    "replay",
    "run",
    "sweep",
]
