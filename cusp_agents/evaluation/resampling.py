"""See `metrics.bootstrap`."""

from cusp_agents.metrics.bootstrap import (
    RESAMPLES,
    Measure,
    Resamples,
    average,
    estimate,
    only,
    rank,
)

__all__ = ["RESAMPLES", "Measure", "Resamples", "average", "estimate", "only", "rank"]
