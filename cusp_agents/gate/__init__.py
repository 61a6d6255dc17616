"""The gate: a threshold with a guarantee, fitted on a run. See `docs/gate.md`."""

from cusp_agents.gate.calibration import Calibration, calibrate
from cusp_agents.gate.policy import Gate

__all__ = ["Calibration", "Gate", "calibrate"]
