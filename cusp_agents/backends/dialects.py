"""What each kind of OpenAI-compatible server must be sent to sample as the method says."""

from typing import Any, Literal

from pydantic import Field, JsonValue

from cusp_agents.backends.base import Request
from cusp_agents.backends.messages import LABEL_TOKENS, TOP_LOGPROBS
from cusp_agents.support.validation import Settings

Server = Literal["openai", "openrouter", "vllm", "llama-server", "other"]

BY_HOST: dict[str, Server] = {"api.openai.com": "openai", "openrouter.ai": "openrouter"}
BY_OWNER: dict[str, Server] = {"vllm": "vllm", "llamacpp": "llama-server"}

# Left unsaid, these come from the model's own files or the server's flags, and narrow the samples.
_NEUTRAL: dict[Server, dict[str, JsonValue]] = {
    "vllm": {"top_k": -1, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0},
    "llama-server": {"top_k": 0, "top_p": 1.0, "min_p": 0.0, "repeat_penalty": 1.0},
}


class OpenAIOptions(Settings):
    """The options of the openai backend."""

    server: Server | Literal["auto"] = "auto"
    n: int = Field(1, ge=1, le=128)  # the most choices to ask for in one request
    omit: list[Literal["temperature", "seed", "response_format"]] = []  # what the model refuses
    providers: list[str] = []  # on OpenRouter, the only ones to use
    extra_body: dict[str, JsonValue] = {}


def settings_for(request: Request, server: Server, options: OpenAIOptions) -> dict[str, JsonValue]:
    """The body for the leading draws of `request` that share a temperature, less its messages."""
    first = request.draws[0]
    alike = (i for i, draw in enumerate(request.draws) if draw.temperature != first.temperature)
    count = min(next(alike, len(request.draws)), options.n)
    length = "max_completion_tokens" if server == "openai" else "max_tokens"
    body: dict[str, Any] = {
        "temperature": first.temperature,
        "seed": first.seed,
        length: LABEL_TOKENS if request.labels else request.max_tokens,
        **_NEUTRAL.get(server, {}),
    }
    if count > 1:
        body["n"] = count
    if request.labels:
        body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
    if request.schema:
        schema = {"name": "reply", "schema": request.schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if server == "openrouter":
        body |= {"transforms": [], "provider": {"require_parameters": True}}
        if options.providers:
            body["provider"] |= {"order": options.providers, "allow_fallbacks": False}
    return {k: v for k, v in body.items() if k not in options.omit} | options.extra_body
