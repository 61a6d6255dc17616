"""Named scores of a question, where higher means less trust. `docs/method.md` defines them."""

from cusp_agents.signals.own import load_signals, own_values, signal
from cusp_agents.signals.table import (
    RECOMMENDED,
    SIGNALS,
    Over,
    Signal,
    find_signal,
    preferred,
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
    "load_signals",
    "own_values",
    "preferred",
    "recommended",
    "signal",
    "signal_values",
    "team_trace",
]

load_signals()
