"""Tells you when a team of vision-language models should not be trusted, and why.

Each name is imported on first use, so `from cusp_agents import pool` loads no LangGraph or torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cusp_agents.support import display as _display

if TYPE_CHECKING:
    from cusp_agents.calibration.certify import calibrate
    from cusp_agents.calibration.fits import fit
    from cusp_agents.calibration.gate import Gate
    from cusp_agents.calibration.monitor import drift
    from cusp_agents.calibration.picking import next_to_label
    from cusp_agents.calibration.sets import AnswerSets, calibrate_sets
    from cusp_agents.consensus import Aggregator, PoolResult, apool, pool
    from cusp_agents.errors import CuspError
    from cusp_agents.evaluation import compare, evaluate
    from cusp_agents.graph import (
        CuspState,
        Subagent,
        Team,
        build_graph,
        cusp_node,
        route_on,
        trace_of,
    )
    from cusp_agents.parts.scores import claim_scores, field_scores
    from cusp_agents.plans import Plan, RoundPlan
    from cusp_agents.records import Trace
    from cusp_agents.replies import read_choice
    from cusp_agents.runner import (
        CheckResult,
        aask,
        acheck,
        adoctor,
        areplay,
        arun,
        ask,
        check,
        doctor,
        estimate,
        replay,
        run,
        sweep,
    )
    from cusp_agents.scenario import Scenario, load_scenario
    from cusp_agents.scenario.fit import Fit
    from cusp_agents.signals import signal
    from cusp_agents.store import Run, open_run
    from cusp_agents.tuning.api import tune

__all__ = [
    "Aggregator",
    "AnswerSets",
    "CheckResult",
    "CuspError",
    "CuspState",
    "Fit",
    "Gate",
    "Plan",
    "PoolResult",
    "RoundPlan",
    "Run",
    "Scenario",
    "Subagent",
    "Team",
    "Trace",
    "aask",
    "acheck",
    "adoctor",
    "apool",
    "areplay",
    "arun",
    "ask",
    "build_graph",
    "calibrate",
    "calibrate_sets",
    "check",
    "claim_scores",
    "compare",
    "cusp_node",
    "doctor",
    "drift",
    "estimate",
    "evaluate",
    "field_scores",
    "fit",
    "load_scenario",
    "next_to_label",
    "open_run",
    "pool",
    "read_choice",
    "replay",
    "route_on",
    "run",
    "signal",
    "sweep",
    "trace_of",
    "tune",
]

_HOMES = {
    "replies": ("read_choice",),
    "parts.scores": ("claim_scores", "field_scores"),
    "consensus": ("Aggregator", "PoolResult", "apool", "pool"),
    "calibration.fits": ("fit",),
    "tuning.api": ("tune",),
    "calibration.gate": ("Gate",),
    "calibration.certify": ("calibrate",),
    "calibration.monitor": ("drift",),
    "calibration.picking": ("next_to_label",),
    "calibration.sets": ("AnswerSets", "calibrate_sets"),
    "scenario.fit": ("Fit",),
    "errors": ("CuspError",),
    "evaluation": ("compare", "evaluate"),
    "graph": ("CuspState", "Subagent", "Team", "build_graph", "cusp_node", "route_on", "trace_of"),
    "plans": ("Plan", "RoundPlan"),
    "signals": ("signal",),
    "records": ("Trace",),
    "runner": (
        "CheckResult",
        "aask",
        "acheck",
        "adoctor",
        "areplay",
        "arun",
        "ask",
        "check",
        "doctor",
        "estimate",
        "replay",
        "run",
        "sweep",
    ),
    "scenario": ("Scenario", "load_scenario"),
    "store": ("Run", "open_run"),
}

_display.renderers["html"] = lambda trace: import_module(f"{__name__}.viewer.page").trace_html(
    trace
)
_display.framers["pandas"] = lambda run, by: import_module(f"{__name__}.evaluation.frames").frame(
    run, by
)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
