"""Named scores of a question, where higher means less trust. `docs/method.md` defines them."""

from cusp_agents.signals.table import SIGNALS, Over, Signal, find_signal, signal_values, team_trace

__all__ = ["SIGNALS", "Over", "Signal", "find_signal", "signal_values", "team_trace"]
