"""Tables, plots and paired comparisons, from a run's record alone. See `docs/evaluation.md`."""

from cusp_agents.evaluation.comparing import compare, tabulate
from cusp_agents.evaluation.evaluating import evaluate
from cusp_agents.evaluation.files import save
from cusp_agents.evaluation.labelling import label
from cusp_agents.evaluation.report import Comparison, Report
from cusp_agents.evaluation.review import finished_objects
from cusp_agents.metrics.bootstrap import Estimate

__all__ = [
    "Comparison",
    "Estimate",
    "Report",
    "compare",
    "evaluate",
    "finished_objects",
    "label",
    "save",
    "tabulate",
]
