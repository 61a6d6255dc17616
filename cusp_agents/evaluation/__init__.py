"""Tables, plots and paired comparisons, from a run's record alone. See `docs/evaluation.md`."""

from cusp_agents.evaluation.comparing import compare
from cusp_agents.evaluation.evaluating import evaluate
from cusp_agents.evaluation.files import save
from cusp_agents.evaluation.headlines import headline
from cusp_agents.evaluation.report import Comparison, Estimate, Headline, Report

__all__ = [
    "Comparison",
    "Estimate",
    "Headline",
    "Report",
    "compare",
    "evaluate",
    "headline",
    "save",
]
