"""A question's pictures, which state holds as paths or data: admitting and reading them."""

import asyncio
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from langchain_core.runnables import ensure_config

from cusp_agents.backends.image_sources import fetch_image, is_inline, name_of
from cusp_agents.backends.images import Image, ImageSource, apply_view, cropped
from cusp_agents.backends.pages import check_count, prepare_images
from cusp_agents.errors import BackendUnavailable, ImageError, RequestRejected
from cusp_agents.graph.team import Team
from cusp_agents.protocol.roles import describe_scene
from cusp_agents.records import Question, Slot
from cusp_agents.scenario.model_specs import View
from cusp_agents.store.journal import current_journal
from cusp_agents.support.text import one_line

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{1,30}://")


@lru_cache(maxsize=32)
def _prepared(
    path: str, max_side: int, pages: str | None, _version: tuple[int, int] | None
) -> tuple[Image, ...]:
    return prepare_images([path], max_side, pages)


def _is_served() -> bool:
    """LangGraph's server names the graph in every run's config, whatever the client sends."""
    return "graph_id" in ensure_config()["configurable"]


def _within(folder: str | None, path: str) -> str:
    """`path`, from `folder` and with its links followed. The refusal tells nothing of the file."""
    if folder is not None:
        with suppress(OSError, ValueError, RuntimeError):
            root = Path(folder).resolve()
            if (found := (root / path).resolve()).is_relative_to(root):
                return str(found)
    raise ImageError(
        f"{name_of(path)} is not in images.folder: send its bytes, or name its folder there"
    )


def _read(team: Team, reference: str, confined: bool) -> tuple[Image, ...]:
    folder, data, version = team.scenario.images.folder, team.scenario.data, None
    if not is_inline(reference):
        reference = _within(folder, reference) if confined or folder else reference
        with suppress(OSError, ValueError):  # preparing it says what is wrong
            status = Path(reference).stat()
            version = status.st_mtime_ns, status.st_size
    return _prepared(reference, data.max_image_side, data.pages, version)


@lru_cache(maxsize=32)
def _viewed(image: Image, view: View, crop: tuple[float, ...]) -> Image:
    return apply_view(cropped(image, crop) if crop else image, view)


async def admit_picture(team: Team, source: ImageSource, *, confined: bool = False) -> list[str]:
    """Give what state holds for a file: a program's own path, or else the data of each page.

    A `confined` path, which someone else may have chosen, must be in the scenario's folder.
    """
    if isinstance(source, str) and _URL.match(source):
        source = await fetch_image(source, team.scenario.images)
    elif isinstance(source, str | Path) and not is_inline(path := str(source)):
        if not confined:
            return [path]
        return [page.data_url for page in await asyncio.to_thread(_read, team, path, True)]
    data = team.scenario.data
    pages = await asyncio.to_thread(prepare_images, [source], data.max_image_side, data.pages)
    return [page.data_url for page in pages]


async def images_of(
    team: Team, question: Question, view: View = "whole", crop: Sequence[float] | None = None
) -> tuple[Image, ...]:
    """Load the question's images: from the journal in a recorded run, or else by reference.

    Paths are checked here, where they are read, as a server's client can write any state.
    """
    journal = current_journal()
    images: list[Image] = []
    for name in question.images:
        known = journal and journal.images.get(name)
        images += [known] if known else await asyncio.to_thread(_read, team, name, _is_served())
        check_count(len(images))
    if view != "whole" or crop:
        images = [await asyncio.to_thread(_viewed, one, view, tuple(crop or ())) for one in images]
    return tuple(images)


_OCR_CHARS = 2_000
_OCR_SECONDS = 120


@lru_cache(maxsize=32)
def _printed(image: Image) -> str:
    command = ["tesseract", "stdin", "stdout", "--psm", "11"]
    try:
        done = subprocess.run(
            command, input=image.data, capture_output=True, check=True, timeout=_OCR_SECONDS
        )
    except FileNotFoundError:
        raise BackendUnavailable('reads = ["ocr"] needs Tesseract: put it on the PATH') from None
    except subprocess.SubprocessError as error:
        raise RequestRejected(f"Tesseract could not read the picture: {error}") from None
    return one_line(done.stdout.decode(errors="replace"))[:_OCR_CHARS]


async def read_pictures(
    team: Team, slot: Slot, images: tuple[Image, ...], kinds: Sequence[str]
) -> dict[str, str]:
    """Put pictures into words, for the template `read`, or raise `RequestRejected`."""
    found = {"caption": "", "ocr": ""}
    if "caption" in kinds:
        scene = await describe_scene(team.speaker(Slot(item=slot.item, role="captioner"), images))
        if scene.claim is None:
            raise RequestRejected(f"the captioner failed: {scene.error}")
        found["caption"] = scene.claim
    if "ocr" in kinds:
        found["ocr"] = " ".join(
            [await asyncio.to_thread(_printed, each) for each in images]
        ).strip()
    return found
