"""Scenarios: which models, which data, how many rounds and samples."""

from cusp_agents.scenario.loading import load_scenario, shipped_scenarios
from cusp_agents.scenario.model_specs import (
    JudgeSpec,
    ModelSpec,
    OrchestratorSpec,
    RoleSpec,
    SubagentSpec,
)
from cusp_agents.scenario.specs import DataSpec, GateSpec, Scenario, ScoreSettings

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
