"""How nodes get at a question's images, which state holds only as references."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from cusp_agents.backends.images import Image, apply_view, cropped, prepare_image
from cusp_agents.graph.team import Team
from cusp_agents.records import Question
from cusp_agents.scenario.specs import View
from cusp_agents.store.journal import current_journal


@lru_cache(maxsize=32)
def _prepared(path: str, max_side: int, _version: tuple[int, int] | None) -> Image:
    return prepare_image(path, max_side)


def _from_path(path: str, max_side: int) -> Image:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return prepare_image(path, max_side)  # a data URI, or else it says what is wrong
    return _prepared(path, max_side, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=32)
def _viewed(image: Image, view: View, crop: tuple[float, ...]) -> Image:
    return apply_view(cropped(image, crop) if crop else image, view)


async def images_of(
    team: Team, question: Question, view: View = "whole", crop: Sequence[float] | None = None
) -> tuple[Image, ...]:
    """The question's images: from the journal in a recorded run, and by path otherwise."""
    journal, side = current_journal(), team.scenario.data.max_image_side
    images = []
    for name in question.images:
        image = journal and journal.images.get(name)
        image = image or await asyncio.to_thread(_from_path, name, side)
        if view != "whole" or crop:
            image = await asyncio.to_thread(_viewed, image, view, tuple(crop or ()))
        images.append(image)
    return tuple(images)
