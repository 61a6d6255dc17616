"""Models behind one seam. `connect` gives a backend with its limits, retries and checks."""

from collections.abc import Callable, Sequence

from cusp_agents.backends.base import Backend, Request, Sampling
from cusp_agents.backends.findings import VersionedBackend
from cusp_agents.backends.pacing import PacedBackend, throttle_at
from cusp_agents.backends.retry import RetryingBackend
from cusp_agents.backends.wrappers import BatchedBackend, CheckedBackend, TracedBackend
from cusp_agents.scenario import ModelSpec
from cusp_agents.support.plugins import Registry

__all__ = ["BACKENDS", "Backend", "Request", "Sampling", "connect", "guard"]

BACKENDS: Registry[Callable[[ModelSpec], Backend]] = Registry(
    "backend",
    "cusp_agents.backends",
    {
        "ollama": "cusp_agents.backends.ollama:OllamaBackend",
        "openai": "cusp_agents.backends.openai:OpenAIBackend",
        "azure": "cusp_agents.backends.openai:OpenAIBackend",
        "anthropic": "cusp_agents.backends.anthropic:AnthropicBackend",
        "gemini": "cusp_agents.backends.openai:OpenAIBackend",
        "openrouter": "cusp_agents.backends.openai:OpenAIBackend",
        "langchain": "cusp_agents.backends.langchain:from_spec",
        "embedded": "cusp_agents.backends.embedded:EmbeddedBackend",
    },
)


def connect(spec: ModelSpec) -> Backend:
    """Make the backend for `spec`, in all its wrappers. Nothing is contacted yet.

    The factory is called once for each url, with a spec that holds that url alone.
    """
    spec = spec.connection()
    factory = BACKENDS.get(spec.backend)
    singles = [spec.model_copy(update={"url": [url]}) for url in dict.fromkeys(spec.url)]
    return _wrap([_endpoint(factory(single), single) for single in singles or [spec]], spec)


def guard(backend: Backend, spec: ModelSpec | None = None) -> Backend:
    """Give a bare `backend` the concurrency limit, timeout, retries and checks of `spec`.

    The result gives exactly one draw for each sampling, and raises only `BackendUnavailable`.
    """
    spec = (spec or ModelSpec()).connection()
    return _wrap([_endpoint(backend, spec)], spec)


def _endpoint(backend: Backend, spec: ModelSpec) -> PacedBackend:
    from cusp_agents.backends.callbacks import ReportedBackend  # LangChain is slow to import

    # Models of one server share its pace. Where that is not known, each has its own.
    url = next(iter(spec.url), getattr(backend, "url", None))
    throttle = throttle_at(url, spec.api_key_env) if url else None
    reported = ReportedBackend(VersionedBackend(CheckedBackend(backend, spec)), spec)
    return PacedBackend(reported, spec.concurrency, throttle, spec.timeout)


def _wrap(endpoints: Sequence[PacedBackend], spec: ModelSpec) -> Backend:
    return TracedBackend(BatchedBackend(RetryingBackend(endpoints, spec)), spec)
