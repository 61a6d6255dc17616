"""The gate: a threshold with a guarantee, fitted on a run. See `docs/gate.md`."""

from cusp_agents.gate.calibration import Calibration, calibrate
from cusp_agents.gate.drifting import Drift, drift
from cusp_agents.gate.policy import Gate

__all__ = ["Calibration", "Drift", "Gate", "calibrate", "drift"]
