"""The run store: a versioned folder of append-only files. See `docs/run-format.md`."""

from cusp_agents.store.files import FORMAT_VERSION
from cusp_agents.store.labels import Label
from cusp_agents.store.reader import Run, as_run, open_run
from cusp_agents.store.recorder import RunWriter, add_labels
from cusp_agents.store.summary import RoundSummary, Summary
from cusp_agents.store.table import RunTable

__all__ = [
    "FORMAT_VERSION",
    "Label",
    "RoundSummary",
    "Run",
    "RunTable",
    "RunWriter",
    "Summary",
    "add_labels",
    "as_run",
    "open_run",
]
