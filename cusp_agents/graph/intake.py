"""The first node, which turns an input or a conversation into a checked question."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

from cusp_agents import limits
from cusp_agents.backends.pages import check_count
from cusp_agents.datasets.options import split_options
from cusp_agents.errors import DataError, InputError, LimitError
from cusp_agents.graph.pictures import admit_picture, images_of
from cusp_agents.graph.reply import GraphTurn
from cusp_agents.graph.state import Node, TeamState, Update, call_settings
from cusp_agents.graph.team import Team
from cusp_agents.plans import Plan
from cusp_agents.records import Question
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.text import encodable

_SPEAKERS = {"human": "User", "ai": "Assistant", "tool": "Tool result", "system": "Instructions"}
_MEDIA = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "document")
_CUT = "[Earlier turns are left out.]\n"


@dataclass
class _Line:
    role: str
    text: str
    sources: list[str | None]  # None stands for an attachment that is no picture
    shown: list[list[str]] = field(default_factory=list)  # the pages of each source


def _source(block: Mapping[str, Any]) -> str | None:
    """The URL or the data of a picture or a PDF, in a block of LangChain, OpenAI or Anthropic."""
    inner = block.get("image_url") or block.get("source") or block.get("file") or block
    inner = inner if isinstance(inner, Mapping) else {"url": inner}
    kinds = (block["type"], *(inner.get(key) for key in ("mime_type", "mimeType", "media_type")))
    data = inner.get("base64") or inner.get("data") or inner.get("file_data")
    # Only Anthropic's blocks are of the type "document", and one that has a URL is a PDF.
    is_linked = block["type"] == "document" and "url" in inner
    if not (is_linked or re.search("image|pdf", f"{kinds} {str(data)[:20]}")):
        return None
    if isinstance(data, str):
        return data if data.startswith("data:") else f"data:image/*;base64,{data}"
    return url if isinstance(url := inner.get("url"), str) else None


def _line(message: BaseMessage) -> _Line:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    tables = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
    texts = [each["text"] for each in tables if isinstance(each.get("text"), str)]
    sources = [_source(each) for each in tables if each.get("type") in _MEDIA]
    role = getattr(message, "role", message.type)
    return _Line({"user": "human", "assistant": "ai"}.get(role, role), "\n".join(texts), sources)


def _turns(lines: list[_Line]) -> tuple[list[_Line], list[_Line], list[_Line]]:
    """What came before the user's last turn, its messages, and the tools' results since."""
    end = max((place for place, line in enumerate(lines, 1) if line.role == "human"), default=0)
    if not end:
        raise InputError("the conversation has no message from the user: add the question")
    start = end - 1
    worded = bool(lines[start].text)
    while start and (line := lines[start - 1]).role == "human" and not (worded and line.text):
        start, worded = start - 1, worded or bool(line.text)  # pictures and words came apart
    return lines[:start], lines[start:end], [line for line in lines[end:] if line.role != "ai"]


async def _show(team: Team, lines: list[_Line], room: int) -> None:
    """Read the pictures, the latest first. Only those of the latest message with any must work.

    An older one that fails is marked in the context, or it would stop a thread for good.
    """
    for age, line in enumerate(line for line in reversed(lines) if line.sources):
        if not age and len(line.sources) > room:
            raise LimitError(f"the images are over the limit of {limits.IMAGES_PER_QUESTION}")
        for source in line.sources[: max(room, 0)]:
            try:
                if source is None:
                    raise DataError(
                        "the team reads only text, pictures and PDFs, as data or by URL"
                    )
                pages = await admit_picture(team, source, confined=True)
                check_count(limits.IMAGES_PER_QUESTION - room + len(pages))
                line.shown.append(pages)
                room -= len(pages)
            except DataError:
                room -= 1
                if not age:
                    raise


def _transcript(lines: list[_Line], asked: list[_Line], first: int) -> str:
    told = []
    for line in lines:
        count = sum(map(len, line.shown))
        marks = [f"[picture {first + place}]" for place in range(count)]
        marks += ["[an attachment that is not shown]"] * (len(line.sources) - len(line.shown))
        first += count
        own = any(line is each for each in asked)
        if own and marks and any(other.sources for other in lines if other is not line):
            told.append(f"The question comes with {' '.join(marks)}")
        elif not own and (said := " ".join([*marks, line.text]).strip()):
            told.append(f"{_SPEAKERS.get(line.role, line.role)}: {said}")
    return "\n".join(told)


def latest_pictures(messages: Sequence[Any]) -> list[str]:
    """Find the URLs or the data of the pictures in the latest message that has any."""
    lines = (_line(message) for message in reversed(convert_to_messages(messages)))
    return next((found for line in lines if (found := list(filter(None, line.sources)))), [])


async def read_conversation(
    team: Team, messages: Sequence[Any], hint: str, images: list[str]
) -> tuple[str, str, list[str]]:
    """Read the question's text, its hint and its images, which follow those that are given.

    The assistant's words after the question are left out, so that the team answers on its own.
    """
    before, asked, after = _turns([_line(each) for each in convert_to_messages(messages)])
    lines = [*before, *asked, *after]
    await _show(team, lines, limits.IMAGES_PER_QUESTION - len(images))
    context = _transcript(lines, asked, len(images) + 1)
    if len(context) >= (room := limits.TEXT_CHARS - len(hint)):
        context = _CUT + context[len(context) - room + len(_CUT) + 1 :]
    shown = [page for line in lines for pages in line.shown for page in pages]
    text = "".join(line.text for line in asked)
    return text, "\n".join(filter(None, [hint, context])), [*images, *shown]


# What an earlier question of the thread may have left.
_CLEARED = (
    "evidence",
    "rounds",
    "statement",
    "uncertainty",
    "conflict",
    "caption",
    "crop",
    "subject",
    "direct",
)
_OUTCOME = ("answer", "decision", "error", "failed_role")


def check_question(
    text: object, choices: object, hint: object, images: object, id: object = "", reply: object = ""
) -> Question:
    """Make a `Question`, or refuse one that is malformed or too large. `images` are references."""
    if not (isinstance(choices, list | tuple) and isinstance(images, list | tuple)):
        raise InputError("choices and images must each be a list")
    texts = [text, hint, *choices, *images, *([reply] if reply else [])]
    if not all(isinstance(each, str) for each in texts):
        raise InputError("the question, its hint, each choice and each image path must be text")
    if not (str(text).strip() or (images and choices) or reply):
        raise InputError("the question is empty: give its text")
    if not all(choice.strip() for choice in choices):
        raise InputError("a choice is empty: fill it in or remove it")
    if len(choices) > limits.OPTIONS:
        raise LimitError(f"{len(choices):,} options are over the limit of {limits.OPTIONS}")
    if len(images) > limits.IMAGES_PER_QUESTION:
        raise LimitError(
            f"{len(images):,} images are over the limit of {limits.IMAGES_PER_QUESTION}"
        )
    if max(len(str(each)) for each in (text, hint, reply, *choices)) > limits.TEXT_CHARS:
        raise LimitError(f"a text is over {limits.TEXT_CHARS:,} characters: shorten it")
    return Question(
        id=str(id or fingerprint(texts)[:8]),
        text=encodable(str(text)),
        hint=encodable(str(hint)),
        reply=encodable(str(reply)),
        choices=[encodable(choice) for choice in choices],
        images=list(images),
    )


def _given(state: TeamState) -> list[Any]:
    """The pictures of `image`, which may be one or several, and of `images`."""
    one: Any = state.get("image") or []
    many = state.get("images") or []
    if not isinstance(many, list | tuple):
        raise InputError("choices and images must each be a list")
    return [*(one if isinstance(one, list | tuple) else [one]), *many]


def intake_node(team: Team, plan: Plan | None = None) -> Node:
    """Make the node that checks the question and starts `plan`, by default the scenario's."""
    checked = team.check_plan(plan or team.plan)
    protocol = checked.model_dump(mode="json")
    fixed = checked.with_fixed_counts().model_dump(mode="json")
    structured = "output_schema" in protocol

    async def step(state: TeamState) -> Update:
        given, settings = _given(state), call_settings()
        if team.gate and (changed := settings.changes(team.scenario).keys() - {"seed"}):
            raise InputError(f"the gate holds for one value of '{min(changed)}': leave it out")
        text = state.get("question") or ""
        choices = state.get("choices") or settings.choices
        hint = state.get("hint") or settings.hint
        in_chat = bool(state.get("messages")) and not (text or (given and choices))
        check_question(text or "?", choices, hint, [""] * len(given))  # before reading any image
        images = [page for source in given for page in await admit_picture(team, source)]
        if in_chat:
            text, hint, images = await read_conversation(team, state["messages"], hint, images)
            if not (choices or structured or checked.is_long):
                text, choices = split_options(text, None) or (text, choices)
        if structured and choices:
            raise InputError("a structured answer has no choices: make them an enum of the schema")
        if checked.is_long and choices:
            raise InputError(
                "a long answer has no choices: leave them out, or put them in the text"
            )
        reply = state.get("reply_to_check") or ""
        if reply and not any(each.checks_reply for each in checked.rounds):
            raise InputError("the protocol checks no reply: set long = true")
        question = check_question(text, choices, hint, images, state.get("id"), reply)
        await images_of(team, question)
        turn = GraphTurn.begin(team.scenario, state.get("id"), in_chat=True) if in_chat else None
        asked = {
            "asked": question.model_dump(mode="json"),
            "plan": fixed if settings.samples else protocol,
        }
        start = {"instruction": "", "instructions": {}, "step": 0, "wave": 0, "asking": []}
        cleared = dict.fromkeys((*_CLEARED, *_OUTCOME)) | {
            "degraded_rounds": 0,
            "cusp_served": None,
        }
        return start | cleared | asked | {"cusp_turn": turn and turn.model_dump(mode="json")}

    return Node(step, "intake")
