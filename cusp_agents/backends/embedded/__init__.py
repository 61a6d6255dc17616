"""Models that run in this process, on torch and transformers. Both are imported on first use."""

from cusp_agents.backends.embedded.backend import EmbeddedBackend

__all__ = ["EmbeddedBackend"]
