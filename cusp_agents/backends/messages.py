"""What chat servers and LangChain share: the shape of a turn, and what a reply's text means."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from cusp_agents.backends.base import Request
from cusp_agents.backends.letters import Place, answer_place, label_mass
from cusp_agents.records import Draw
from cusp_agents.replies.families import Wrapper
from cusp_agents.replies.reasoning import outside_reasoning, spoken

TOP_LOGPROBS = 20
LABEL_TOKENS = 16  # room for "The correct answer is (B" and the token that shows it to be whole

ALL_REASONING = "the reply's tokens went on reasoning: raise max_tokens or family.reasoning_room"
NO_PROBABILITIES = (
    "the model gives no probabilities (logprobs with alternatives): "
    'sample its answers, with opinions = "sampled" and orchestrator.answers = "text"'
)
_LEAST_MASS = 0.1  # with less on all labels together, the model is not answering with one
_CERTAIN = 0.99  # with less on a lone alternative, the rest of the mass is unknown


def chat_messages(request: Request) -> list[dict[str, Any]]:
    """The request as OpenAI-style messages, the images first."""
    pictures = [{"type": "image_url", "image_url": {"url": i.data_url}} for i in request.images]
    content = [*pictures, {"type": "text", "text": request.prompt}] if pictures else request.prompt
    system = [{"role": "system", "content": request.system}] if request.system else []
    return [*system, {"role": "user", "content": content}]


def content_text(content: Any) -> str:
    """A message's content, which may be missing, or a list of chunks of which some are text."""
    if isinstance(content, list):
        return "".join(map(content_text, content))
    if isinstance(content, dict):
        is_text = content.get("type", "text") in ("text", "output_text")
        return content_text(content.get("text")) if is_text and not content.get("thought") else ""
    return content if isinstance(content, str) else ""


def reply_draw(
    content: str | None,
    *,
    cut_off: bool,
    reasoned: bool = False,
    wrappers: tuple[Wrapper, ...] = (),
    **fields: Any,
) -> Draw:
    """The draw for a reply's content. `reasoned` says that tokens went on reasoning outside it."""
    content = content or ""
    text = spoken(content, wrappers)
    if not cut_off:
        empty = Draw(status="empty", error="the reply is empty", **fields)
        return Draw(text=text, **fields) if text else empty
    reasoned = reasoned or outside_reasoning(content, wrappers) != [(0, len(content))]
    error = ALL_REASONING if reasoned else "the reply reached max_tokens"
    return Draw(status="cut_off" if text else "empty", text=text, error=error, **fields)


def logprob_places(logprobs: Any) -> list[Place]:
    """The places in an OpenAI-style `logprobs` object, in its chat or its older layout."""

    def known(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[str, float]]:
        return [(str(t), p) for t, p in pairs if isinstance(p, int | float) and not math.isnan(p)]

    table = logprobs if isinstance(logprobs, dict) else {"content": logprobs}
    if not table.get("content"):
        older = zip(table.get("tokens") or (), table.get("top_logprobs") or (), strict=False)
        return [(str(token), known((top or {}).items())) for token, top in older]
    return [
        (
            place.get("token") or "",
            known((t.get("token"), t.get("logprob")) for t in place.get("top_logprobs") or () if t),
        )
        for place in table["content"]
        if place
    ]


def label_draw(
    labels: Sequence[str],
    positions: Iterable[Place],
    *,
    wrappers: tuple[Wrapper, ...] = (),
    **fields: Any,
) -> Draw:
    """The labels' probabilities at the token that is the reply's answer, or why there are none."""
    places = list(positions)
    said = spoken("".join(token for token, _ in places), wrappers)
    if not any(top for _, top in places):
        return Draw(status="failed", text=said, error=NO_PROBABILITIES, **fields)
    place = answer_place(labels, places, wrappers) or ("", [])
    mass = label_mass(labels, place)
    total = sum(mass.values())
    if place[0] and len(place[1]) < 2 and total < _CERTAIN:
        return Draw(status="failed", text=said, error=NO_PROBABILITIES, **fields)
    if total < _LEAST_MASS:
        return Draw(status="failed", text=said, error="the reply is no option letter", **fields)
    shares = {label: value / total for label, value in mass.items()}
    return Draw(text=max(shares, key=shares.__getitem__), probabilities=shares, **fields)


def read_reply(
    request: Request,
    content: str,
    logprobs: Any,
    *,
    cut_off: bool,
    reasoned: bool,
    wrappers: tuple[Wrapper, ...],
    **fields: Any,
) -> Draw:
    """The draw that `request` asked for: the reply's text, or its labels' probabilities."""
    draw = reply_draw(content, cut_off=cut_off, reasoned=reasoned, wrappers=wrappers, **fields)
    if not request.labels:
        return draw
    weighed = label_draw(request.labels, logprob_places(logprobs), wrappers=wrappers, **fields)
    if draw.error == ALL_REASONING and not (draw.text and weighed.status == "ok"):
        return draw.model_copy(update={"status": "empty", "text": ""})
    return weighed
