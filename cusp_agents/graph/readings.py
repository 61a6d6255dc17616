"""A picture as text, for the subagents that read it: its caption, and the words printed in it."""

import asyncio
import subprocess
from collections.abc import Sequence
from functools import lru_cache

from cusp_agents.backends.images import Image
from cusp_agents.errors import BackendUnavailable, RequestRejected
from cusp_agents.graph.team import Team
from cusp_agents.protocol.orchestrating import describe_scene
from cusp_agents.records import Slot
from cusp_agents.support.text import one_line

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


async def readings(
    team: Team, slot: Slot, images: tuple[Image, ...], kinds: Sequence[str]
) -> dict[str, str]:
    """The values of the template `read`. Raises `RequestRejected` if one cannot be had."""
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
