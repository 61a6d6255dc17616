"""The first node, which checks the question, and how later nodes get at its images."""

import asyncio
from functools import lru_cache
from pathlib import Path

from cusp_agents import limits
from cusp_agents.backends.images import Image, apply_view, prepare_image
from cusp_agents.errors import InputError, LimitError
from cusp_agents.graph.state import TeamState, Update
from cusp_agents.graph.team import Team
from cusp_agents.records import Question
from cusp_agents.scenario.specs import View
from cusp_agents.store.journal import current_journal
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.text import encodable

_FRESH: Update = dict.fromkeys(
    ("evidence", "rounds", "statement", "uncertainty", "conflict"),
) | {"caption": None, "instruction": "", "wave": 0, "answer": None, "decision": None, "error": None}
# Inputs outlive an invocation on a thread, where they would become part of the next question.
_TAKEN: Update = {"question": "", "images": [], "choices": [], "hint": "", "id": ""}


def checked_question(
    text: object, choices: object, hint: object, images: object, id: object = ""
) -> Question:
    """A user's question within the limits. `images` are references."""
    if not (isinstance(choices, list | tuple) and isinstance(images, list | tuple)):
        raise InputError("choices and images must each be a list")
    texts = [text, hint, *choices, *images]
    if not all(isinstance(each, str) for each in texts):
        raise InputError("the question, its hint, each choice and each image path must be text")
    if not (str(text).strip() or (images and choices)):
        raise InputError("the question is empty: give its text")
    if not all(choice.strip() for choice in choices):
        raise InputError("a choice is empty: fill it in or remove it")
    if len(choices) > limits.OPTIONS:
        raise LimitError(f"{len(choices):,} options are over the limit of {limits.OPTIONS}")
    if len(images) > limits.IMAGES_PER_QUESTION:
        raise LimitError(
            f"{len(images):,} images are over the limit of {limits.IMAGES_PER_QUESTION}"
        )
    if max(len(str(each)) for each in texts) > limits.TEXT_CHARS:
        raise LimitError(f"a text is over {limits.TEXT_CHARS:,} characters: shorten it")
    return Question(
        id=str(id or fingerprint(texts)[:8]),
        text=encodable(str(text)),
        hint=encodable(str(hint)),
        choices=[encodable(choice) for choice in choices],
        images=list(images),
    )


@lru_cache(maxsize=32)
def _prepared(path: str, max_side: int, _version: tuple[int, int] | None) -> Image:
    return prepare_image(path, max_side)


def _from_path(path: str, max_side: int) -> Image:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return prepare_image(path, max_side)  # which says what is wrong
    return _prepared(path, max_side, (status.st_mtime_ns, status.st_size))


_viewed = lru_cache(maxsize=32)(apply_view)


async def images_of(team: Team, question: Question, view: View = "whole") -> tuple[Image, ...]:
    """The question's images: by hash in a recorded run, and by path otherwise."""
    journal, side = current_journal(), team.scenario.data.max_image_side
    images = []
    for name in question.images:
        image = (journal and journal.images.get(name)) or await asyncio.to_thread(
            _from_path, name, side
        )
        images.append(image if view == "whole" else await asyncio.to_thread(_viewed, image, view))
    return tuple(images)


async def intake(team: Team, state: TeamState) -> Update:
    """Check the question, and clear whatever an earlier one left on this thread."""
    question = checked_question(
        state.get("question") or "",
        state.get("choices") or [],
        state.get("hint") or "",
        state.get("images") or [],
        state.get("id"),
    )
    await images_of(team, question)
    return _FRESH | _TAKEN | {"asked": question.model_dump(mode="json")}
