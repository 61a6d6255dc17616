"""Scenarios: which models, which data, how many rounds and samples."""

from cusp_agents.scenario.loading import load_scenario, shipped_scenarios
from cusp_agents.scenario.specs import (
    DataSpec,
    GateSpec,
    JudgeSpec,
    ModelSpec,
    OrchestratorSpec,
    RoleSpec,
    Scenario,
    ScoreSettings,
    SubagentSpec,
)

__all__ = [
    "DataSpec",
    "GateSpec",
    "JudgeSpec",
    "ModelSpec",
    "OrchestratorSpec",
    "RoleSpec",
    "Scenario",
    "ScoreSettings",
    "SubagentSpec",
    "load_scenario",
    "shipped_scenarios",
]
