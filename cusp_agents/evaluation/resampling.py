"""What `fit` takes from `metrics.bootstrap`."""

from cusp_agents.metrics.bootstrap import RESAMPLES, Measure, Resamples, estimate

__all__ = ["RESAMPLES", "Measure", "Resamples", "estimate"]
