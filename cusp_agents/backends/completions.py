"""The draws in the body of an OpenAI-style chat completion."""

import math
from typing import Any

from pydantic import JsonValue

from cusp_agents.backends.base import Request
from cusp_agents.backends.messages import content_text, read_reply
from cusp_agents.records import Draw
from cusp_agents.replies.families import Wrapper

# Finish reasons, of any provider, after which the text is not what the model had to say.
UNFINISHED = {
    *("abort", "aborted", "cancelled", "error", "insufficient_system_resource"),
    *("content_filter", "refusal", "safety", "recitation", "prohibited_content"),
}
AT_THE_LIMIT = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
_CHARS_A_TOKEN = 4


def unfinished(reason: str, **fields: Any) -> Draw:
    """The draw for a reply that the server ended or the model refused."""
    return Draw(status="failed", error=f"the reply was refused or dropped: {reason}", **fields)


def usage_in(reply: dict[str, Any], choices: list[dict[str, Any]]) -> dict[str, Any]:
    """A completion's `usage`, with what llama-server says only in its `timings`.

    Where it has counted the tokens of the first choice alone, the others' go by their lengths.
    """
    usage, timings = dict(reply.get("usage") or {}), reply.get("timings")
    if not isinstance(timings, dict):
        return usage
    usage.setdefault("prompt_tokens_details", {"cached_tokens": timings.get("cache_n")})
    if (first := usage.get("completion_tokens")) and first == timings.get("predicted_n"):
        lengths = [_length(choice.get("message") or {}) for choice in choices]
        usage["completion_tokens"] = round(first * sum(lengths) / lengths[0])
    return usage


def _length(message: dict[str, Any]) -> int:
    """About how many tokens a message took, the one that ends it included."""
    parts = [message.get("content"), message.get("reasoning_content")]
    return 1 + math.ceil(len(content_text(parts)) / _CHARS_A_TOKEN)


def completion_draws(
    request: Request,
    choices: list[dict[str, Any]],
    usage: dict[str, Any],
    wrappers: tuple[Wrapper, ...],
    sent: dict[str, JsonValue],
) -> list[Draw]:
    """One draw for each choice. They share the request's tokens."""
    read, shown = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    written = max(shown, (usage.get("total_tokens") or 0) - read)  # Gemini's has no reasoning
    hidden = written > shown or (usage.get("completion_tokens_details") or {}).get(
        "reasoning_tokens"
    )
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    cached = min(max(cached, 0), read)
    counts = {"input_tokens": read, "cached_tokens": cached, "output_tokens": written}
    draws = []
    for index, choice in enumerate(choices):
        fields: dict[str, Any] = {
            name: tokens // len(choices) + (index < tokens % len(choices))
            for name, tokens in counts.items()
        }
        message = choice.get("message") or {}
        finish = str(choice.get("finish_reason")).lower().partition(":")[0]
        if finish in UNFINISHED or message.get("refusal"):
            draws.append(unfinished(message.get("refusal") or finish, sent=sent, **fields))
            continue
        content = content_text(message.get("content"))
        draws.append(
            read_reply(
                request,
                content,
                choice.get("logprobs"),
                cut_off=finish in AT_THE_LIMIT,
                reasoned=bool(hidden) or not content,
                wrappers=wrappers,
                sent=sent,
                **fields,
            )
        )
    return draws
