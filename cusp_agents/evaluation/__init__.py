"""Tables, plots and paired comparisons, from a run's record alone. See `docs/evaluation.md`."""

from cusp_agents.evaluation.headlines import headline
from cusp_agents.evaluation.report import Estimate, Headline

__all__ = ["Estimate", "Headline", "headline"]
