"""Named scores of a question, where higher means less trust. `docs/method.md` defines them."""

from cusp_agents.signals.table import (
    RECOMMENDED,
    SIGNALS,
    Over,
    Signal,
    find_signal,
    recommended,
    signal_values,
    team_trace,
)

__all__ = [
    "RECOMMENDED",
    "SIGNALS",
    "Over",
    "Signal",
    "find_signal",
    "recommended",
    "signal_values",
    "team_trace",
]
