"""What chat servers and LangChain share: the shape of a turn, and what a reply's text means."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from cusp_agents.backends.base import Request
from cusp_agents.errors import RequestRejected
from cusp_agents.records import Draw
from cusp_agents.replies.families import Wrapper
from cusp_agents.replies.reasoning import spoken

Place = tuple[str, list[tuple[str, float]]]

TOP_LOGPROBS = 20
LABEL_TOKENS = 8  # room for "Answer: (B" before the label

ALL_REASONING = (
    "the reply is empty: its tokens went on reasoning, so raise max_tokens or family.reasoning_room"
)
_LABEL_MASS = 0.05  # with less on all labels together, the model is not answering with one


def chat_messages(request: Request) -> list[dict[str, Any]]:
    """The request as OpenAI-style messages, the images first."""
    pictures = [{"type": "image_url", "image_url": {"url": i.data_url}} for i in request.images]
    content = [*pictures, {"type": "text", "text": request.prompt}] if pictures else request.prompt
    system = [{"role": "system", "content": request.system}] if request.system else []
    return [*system, {"role": "user", "content": content}]


def reply_draw(
    content: str | None, *, cut_off: bool, wrappers: tuple[Wrapper, ...] = (), **fields: Any
) -> Draw:
    """The draw for a reply's content. Reasoning is never the answer."""
    if text := spoken(content or "", wrappers):
        if cut_off:
            return Draw(status="cut_off", text=text, error="the reply reached max_tokens", **fields)
        return Draw(text=text, **fields)
    return Draw(status="empty", error=ALL_REASONING if cut_off else "the reply is empty", **fields)


def logprob_places(logprobs: Any) -> list[Place]:
    """The places in an OpenAI-style `logprobs` object, which may be missing."""
    return [
        (
            place["token"],
            [(top["token"], top["logprob"]) for top in place.get("top_logprobs") or ()],
        )
        for place in (logprobs or {}).get("content") or ()
    ]


def label_draw(labels: Sequence[str], positions: Iterable[Place], **fields: Any) -> Draw:
    """The labels' probabilities, from (token, top log-probabilities) at each place of a reply.

    They are read where the reply first has a label, or else at its first token.
    """
    places = list(positions)
    if not places:
        raise RequestRejected("the server gave no logprobs: sample the answers instead")
    top = next((top for token, top in places if token.strip(" \n(*") in labels), places[0][1])
    mass = dict.fromkeys(labels, 0.0)
    for token, logprob in dict(top).items():
        if (label := token.strip(" \n(*")) in mass:
            mass[label] += math.exp(min(logprob, 0.0))
    if not (total := sum(mass.values())) >= _LABEL_MASS:
        said = "".join(token for token, _ in places)
        return Draw(status="failed", text=said, error="the reply is no option letter", **fields)
    shares = {label: value / total for label, value in mass.items()}
    return Draw(text=max(shares, key=shares.__getitem__), probabilities=shares, **fields)
