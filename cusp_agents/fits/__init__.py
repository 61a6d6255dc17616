"""What is learnt from a labelled run: a fitted pool, and answer sets. See `docs/fit.md`."""

from cusp_agents.fits.conformal import SetsCalibration, calibrate_sets
from cusp_agents.fits.fitting import Fitted, fit

__all__ = ["Fitted", "SetsCalibration", "calibrate_sets", "fit"]
