"""From a `ModelSpec` to a backend that is safe to call."""

from collections.abc import Callable

from cusp_agents.backends.base import Backend
from cusp_agents.backends.guarded import GuardedBackend
from cusp_agents.scenario.specs import ModelSpec
from cusp_agents.support.plugins import Registry

BACKENDS: Registry[Callable[[ModelSpec], Backend]] = Registry(
    "backend",
    "cusp_agents.backends",
    {
        "ollama": "cusp_agents.backends.ollama:OllamaBackend",
        "openai": "cusp_agents.backends.openai:OpenAIBackend",
        "anthropic": "cusp_agents.backends.openai:OpenAIBackend",
        "gemini": "cusp_agents.backends.openai:OpenAIBackend",
        "openrouter": "cusp_agents.backends.openai:OpenAIBackend",
        "langchain": "cusp_agents.backends.langchain:from_spec",
        "embedded": "cusp_agents.backends.embedded:EmbeddedBackend",
    },
)


def connect(spec: ModelSpec) -> Backend:
    """The guarded backend for `spec`. Its options are validated; nothing is contacted yet.

    The factory is called once for each url, with a spec that holds that url alone.
    """
    spec = spec.connection()
    factory = BACKENDS.get(spec.backend)
    singles = [spec.model_copy(update={"url": [url]}) for url in dict.fromkeys(spec.url)]
    return GuardedBackend([factory(single) for single in singles or [spec]], spec)


def guard(backend: Backend, spec: ModelSpec | None = None) -> Backend:
    """`backend` with the concurrency limit, timeout, retries and checks that `spec` asks for.

    Its `draw` gives exactly one draw for each sampling, and raises only `BackendUnavailable`.
    """
    if isinstance(backend, GuardedBackend):
        return backend
    return GuardedBackend([backend], (spec or ModelSpec()).connection())
