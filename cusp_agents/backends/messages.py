"""What chat servers and LangChain share: the shape of a turn, and the draws in a reply."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from cusp_agents.backends.base import Request
from cusp_agents.backends.uploads import UploadLimits, uploads_of
from cusp_agents.records import Draw
from cusp_agents.replies.families import Wrapper, shipped_families
from cusp_agents.replies.markup import answer_spans, plain
from cusp_agents.replies.reasoning import outside_reasoning, spoken

Place = tuple[str, list[tuple[str, float]]]  # a token, and its alternatives' log-probabilities

_VOCABULARY_MARKS = str.maketrans("▁ĠĊ", "  \n")
_AROUND = " \t\n*_`$\"'()[]{}:.,：。（）"
_WORDS = ("A", "I")  # letters that also begin sentences
_GOES_ON = re.compile(r"['’-]?[^\W_]")
_NEXT_WORD = re.compile(r" (?!(?:is|because|since)\b)\w")
_STATED = re.compile(r"(?:it is|it's|option|choice)", re.IGNORECASE)
_MARK = re.compile(r"<\|[^<>\s]*\|>(?:assistant)?")
_CONTEXT = 200  # characters before a letter in which its marker is looked for


def _label(token: str, labels: Sequence[str]) -> str | None:
    """The label that `token` spells, whatever marks, spaces and case it comes with."""
    bare = token.translate(_VOCABULARY_MARKS).strip(_AROUND)
    if bare not in labels and bare.upper() not in _WORDS:
        bare = bare.upper()
    return bare if bare in labels else None


def answer_place(
    labels: Sequence[str], places: Sequence[Place], wrappers: tuple[Wrapper, ...] = ()
) -> Place | None:
    """The first label after a marker such as "Answer:", or else one that opens the reply."""
    tokens = [token.translate(_VOCABULARY_MARKS) for token, _ in places]
    text, opening = "".join(tokens), None
    stretches = outside_reasoning(text, wrappers)
    for place, token, end in zip(places, tokens, accumulate(map(len, tokens)), strict=True):
        if (label := _label(token, labels)) is None:
            continue
        at = end - len(token.lstrip(_AROUND))
        after = at + len(label)
        start = next((start for start, stop in stretches if start <= at < stop), None)
        if start is None or text[start:at][-1:].isalnum() or _GOES_ON.match(text, after):
            continue
        if label in _WORDS and _NEXT_WORD.match(text, after):
            continue
        before = plain(spoken(text[max(start, at - _CONTEXT) : at]))
        if any(not before[marked:].strip(_AROUND) for marked, _ in answer_spans(before)):
            return place
        ends = not spoken(text[after:]).strip(_AROUND)
        if not (lead := before.strip(_AROUND)) or (ends and _STATED.fullmatch(lead)):
            opening = opening or place
    return opening


def label_mass(labels: Sequence[str], place: Place) -> dict[str, float]:
    """Each label's probability at `place`, summed over its spellings."""
    mass = dict.fromkeys(labels, 0.0)
    for token, logprob in dict.fromkeys(place[1]):  # vLLM may list the sampled token twice
        if label := _label(token, labels):
            mass[label] += math.exp(min(logprob, 0.0))
    return mass


TOP_LOGPROBS = 20
LABEL_TOKENS = 16  # room for "The correct answer is (B" and the token that shows it to be whole

# The fields of a draw with one of the faults that the code acts on.
ALL_REASONING: dict[str, Any] = {
    "fault": "all_reasoning",
    "error": "the reply's tokens went on reasoning: raise max_tokens or family.reasoning_room",
}
NO_PROBABILITIES: dict[str, Any] = {
    "fault": "no_probabilities",
    "error": "the model gives no probabilities (logprobs with alternatives): "
    'sample its answers, with opinions = "sampled" and orchestrator.answers = "text"',
}
AFTER_REASONING: dict[str, Any] = {
    "fault": "no_probabilities",
    "error": "the model gives no probabilities that count, as it reasons first and they speak only "
    'of that one chain: sample its answers, with opinions = "sampled" and '
    'orchestrator.answers = "text"',
}
_LEAST_MASS = 0.1  # with less on all labels together, the model is not answering with one
_CERTAIN = 0.99  # with less on a lone alternative, the rest of the mass is unknown


def parts_to_cache(request: Request) -> list[int]:
    """Give the places, among the pictures and then the text, that end a part worth caching.

    Writing to a provider's cache costs a quarter more, so only what is sent again is marked: a
    member's pictures, and the prompt that it is sampled on.
    """
    if request.slot and request.slot.role not in ("subagent", "direct"):
        return []
    text = len(request.images)
    places = [text - 1] if request.images else []
    return places if request.labels else [*places, text]


def chat_messages(
    request: Request, limits: UploadLimits | None = None, *, marks_cache: bool = False
) -> list[dict[str, Any]]:
    """The request as OpenAI-style messages, the images first and within a provider's `limits`."""
    uploads = uploads_of(request.images, limits)
    parts: list[dict[str, Any]] = [
        *({"type": "image_url", "image_url": {"url": upload.url}} for upload in uploads),
        {"type": "text", "text": request.prompt},
    ]
    marked = parts_to_cache(request) if marks_cache else []
    for place in marked:
        parts[place]["prompt_cache_breakpoint"] = {"mode": "explicit"}
    system = [{"role": "system", "content": request.system}] if request.system else []
    return [*system, {"role": "user", "content": parts if uploads or marked else request.prompt}]


def content_text(content: Any) -> str:
    """A message's content, which may be missing, or a list of chunks of which some are text."""
    if isinstance(content, list):
        return "".join(map(content_text, content))
    if isinstance(content, dict):
        is_text = content.get("type", "text") in ("text", "output_text")
        return content_text(content.get("text")) if is_text and not content.get("thought") else ""
    return content if isinstance(content, str) else ""


def shows_reasoning(message: Mapping[str, Any]) -> bool:
    """Say whether a message has reasoning beside its text, in a field or in a chunk of its own."""
    chunks = message.get("content") if isinstance(message.get("content"), list) else None
    kinds = {chunk.get("type") for chunk in chunks or () if isinstance(chunk, dict)}
    beside = (message.get(name) for name in ("reasoning", "reasoning_content"))
    return bool(kinds & {"thinking", "reasoning"}) or any(str(t).strip() for t in beside if t)


def _holds_reasoning(content: str, wrappers: tuple[Wrapper, ...]) -> bool:
    """Whether there are words within reasoning's marks. A model that skips it leaves them empty."""
    for start, end in reversed(outside_reasoning(content, wrappers)):
        content = content[:start] + content[end:]
    if not content:
        return False
    known = [*wrappers, *(pair for one in shipped_families().values() for pair in one.wrappers)]
    marks = (mark for pair in known for mark in pair)
    for mark in sorted(marks, key=len, reverse=True):
        content = content.replace(mark, "")
    return any(map(str.isalnum, _MARK.sub("", content)))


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
    fields["reasoned"] = reasoned or _holds_reasoning(content, wrappers)
    if not cut_off:
        empty = Draw(status="empty", error="the reply is empty", **fields)
        return Draw(text=text, **fields) if text else empty
    # With no content at all, the tokens went on something that the server does not show.
    hidden = reasoned or not content or outside_reasoning(content, wrappers) != [(0, len(content))]
    cause = ALL_REASONING if hidden else {"error": "the reply reached max_tokens"}
    return Draw(status="cut_off" if text else "empty", text=text, **cause, **fields)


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
        return Draw(status="failed", text=said, **NO_PROBABILITIES, **fields)
    place = answer_place(labels, places, wrappers) or ("", [])
    mass = label_mass(labels, place)
    total = sum(mass.values())
    # With speculative decoding, llama-server calls each token after the first certain.
    others_have_more = any(len(top) > 1 for _, top in places)
    if place[0] and len(place[1]) < 2 and (total < _CERTAIN or others_have_more):
        return Draw(status="failed", text=said, **NO_PROBABILITIES, **fields)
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
    places = logprob_places(logprobs)
    # Reasoning may also be in plain sight, where the limit leaves room for it.
    in_sight = len(places) > LABEL_TOKENS and not answer_place(
        request.labels, places[:LABEL_TOKENS], wrappers
    )
    if draw.reasoned or in_sight:
        return Draw(status="failed", text=draw.text, reasoned=True, **AFTER_REASONING, **fields)
    weighed = label_draw(request.labels, places, wrappers=wrappers, **fields)
    if draw.fault == "all_reasoning" and not (draw.text and weighed.status == "ok"):
        return draw.model_copy(update={"status": "empty", "text": ""})
    return weighed


# Finish reasons, of any provider, after which the text is not what the model had to say.
UNFINISHED = {
    *("abort", "aborted", "cancelled", "error", "insufficient_system_resource"),
    *("content_filter", "refusal", "safety", "recitation", "prohibited_content"),
    *("guardrail_intervened", "content_filtered", "blocklist", "spii", "image_safety"),
    "schema_enforcement_failed",
}
AT_THE_LIMIT = {
    "length",
    "max_tokens",
    "model_length",
    "model_context_window_exceeded",
    "context_exceeded",
}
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
    *,
    prefilled: bool = False,
    **common: Any,
) -> list[Draw]:
    """Make one draw of each choice. They share the request's tokens, and the fields `common`."""
    read, shown = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    written = max(shown, (usage.get("total_tokens") or 0) - read)  # Gemini's has no reasoning
    hidden = written > shown or (usage.get("completion_tokens_details") or {}).get(
        "reasoning_tokens"
    )
    details = usage.get("prompt_tokens_details") or {}
    cached = min(max(details.get("cached_tokens") or 0, 0), read)
    counts = {"input_tokens": read, "cached_tokens": cached, "output_tokens": written}
    counts["cache_write_tokens"] = min(
        max(details.get("cache_write_tokens") or 0, 0), read - cached
    )
    draws = []
    for index, choice in enumerate(choices):
        fields: dict[str, Any] = {
            name: tokens // len(choices) + (index < tokens % len(choices))
            for name, tokens in counts.items()
        }
        fields |= common
        message = choice.get("message") or {}
        finish = str(choice.get("finish_reason")).lower().partition(":")[0]
        if finish in UNFINISHED or message.get("refusal"):
            draws.append(unfinished(message.get("refusal") or finish, **fields))
            continue
        content = content_text(message.get("content"))
        draws.append(
            read_reply(
                request,
                request.reply_start + content if prefilled and content.strip() else content,
                choice.get("logprobs"),
                cut_off=finish in AT_THE_LIMIT,
                reasoned=bool(hidden) or shows_reasoning(message),
                wrappers=wrappers,
                **fields,
            )
        )
    return draws
