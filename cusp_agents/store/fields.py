"""Whether a run has structured answers."""

from cusp_agents.store.reader import Run


def is_structured(run: Run) -> bool:
    """Tell whether any of a run's answers has fields."""
    return any(summary.fields for summary in run.summaries())
