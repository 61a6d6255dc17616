"""Forwards to `questions`."""

from cusp_agents.calibration.questions import fit_of

__all__ = ["fit_of"]
