"""Models behind one seam. `connect` gives a backend with its limits, retries and checks."""

from cusp_agents.backends.base import Backend, Request, Sampling
from cusp_agents.backends.connecting import BACKENDS, connect, guard

__all__ = ["BACKENDS", "Backend", "Request", "Sampling", "connect", "guard"]
