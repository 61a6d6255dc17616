"""Models that run in this process, on torch and transformers. Both are imported on first use."""

import os

from cusp_agents.backends.embedded.backend import EmbeddedBackend

__all__ = ["EmbeddedBackend"]

# Torch's threads spin while they wait for each other, which on a busy machine takes the cores
# from the very thread that they wait for. OpenMP reads this when torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
