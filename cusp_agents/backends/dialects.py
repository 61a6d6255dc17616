"""What each kind of OpenAI-compatible server must be sent to sample as the method says."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, JsonValue

from cusp_agents.backends.adapting import Adaptation
from cusp_agents.backends.base import Request
from cusp_agents.replies.families import Family, Refusable
from cusp_agents.support.validation import Settings

Server = Literal["openai", "anthropic", "gemini", "openrouter", "vllm", "llama-server", "other"]


class Service(NamedTuple):
    """A hosted API, and the variable that usually holds its key."""

    server: Server
    url: str
    key_variable: str


SERVICES = {
    service.server: service
    for service in (
        Service("openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        Service("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        Service(
            "gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"
        ),
        Service("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    )
}
BY_HOST: dict[str, Server] = {one.url.split("/")[2]: one.server for one in SERVICES.values()}
BY_OWNER: dict[str, Server] = {"vllm": "vllm", "llamacpp": "llama-server"}
MOST_CHOICES = 128

# Left unsaid, these come from the model's own files or the server's flags, and narrow the samples.
_NEUTRAL: dict[Server, dict[str, JsonValue]] = {
    "vllm": {"top_k": -1, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0},
    "llama-server": {"top_k": 0, "top_p": 1.0, "min_p": 0.0, "repeat_penalty": 1.0},
}


class OpenAIOptions(Settings):
    """The options of the openai backend."""

    server: Server | Literal["auto"] = "auto"
    n: int | None = Field(None, ge=1, le=MOST_CHOICES)  # the most choices in one request
    omit: list[Refusable] = []  # what the model refuses
    providers: list[str] = []  # on OpenRouter, the only ones to use
    extra_body: dict[str, JsonValue] = {}


def settings_for(
    request: Request,
    server: Server,
    options: OpenAIOptions,
    model: Adaptation | None = None,
    found: int = 1,
) -> dict[str, JsonValue]:
    """The body for the leading draws of `request` that share a temperature, less its messages.

    `found` is the `n` that the server takes, for options that set none.
    """
    model = model or Adaptation(Family(), options.omit)
    first = request.draws[0]
    alike = (i for i, draw in enumerate(request.draws) if draw.temperature != first.temperature)
    most = options.n or (found if first.temperature else 1)  # vLLM refuses `n` at temperature 0
    count = min(next(alike, len(request.draws)), most)
    usual = "max_completion_tokens" if server == "openai" else "max_tokens"
    length = usual if server == "openrouter" else model.token_field or usual  # it translates
    body: dict[str, Any] = {
        **model.settings(request),
        length: model.limit(request),
        **_NEUTRAL.get(server, {}),
    }
    if count > 1:
        body["n"] = count
    if request.schema:
        schema = {"name": "reply", "schema": request.schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if server == "openrouter":
        body |= {"transforms": [], "provider": {"require_parameters": True}}
        if options.providers:
            body["provider"] |= {"order": options.providers, "allow_fallbacks": False}
    return {k: v for k, v in body.items() if k not in model.omitted} | options.extra_body
