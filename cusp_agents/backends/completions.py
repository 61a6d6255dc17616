"""The draws in the body of an OpenAI-style chat completion."""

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


def unfinished(reason: str, **fields: Any) -> Draw:
    """The draw for a reply that the server ended or the model refused."""
    return Draw(status="failed", error=f"the reply was refused or dropped: {reason}", **fields)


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
    draws = []
    for index, choice in enumerate(choices):
        fields: dict[str, Any] = {
            name: tokens // len(choices) + (index < tokens % len(choices))
            for name, tokens in (("input_tokens", read), ("output_tokens", written))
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
