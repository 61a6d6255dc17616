"""Images, prepared once so that every backend gets the same bytes."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal

from PIL import Image as Pillow
from PIL import ImageOps

from cusp_agents.errors import ImageError

View = Literal["whole", "centre", "padded", "grey"]
ImageSource = str | Path | bytes | Pillow.Image


@dataclass(frozen=True)
class Image:
    """An upright, opaque RGB picture, as PNG bytes."""

    data: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        """The name that the picture has in state and in a run."""
        return sha256(self.data).hexdigest()

    def open(self) -> Pillow.Image:
        """The picture as a Pillow image."""
        return Pillow.open(io.BytesIO(self.data))


def _encode(picture: Pillow.Image) -> Image:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return Image(buffer.getvalue())


def prepare_image(source: ImageSource, max_side: int = 1536) -> Image:
    """Decode, turn upright, flatten onto white and shrink to at most `max_side` pixels a side."""
    try:
        if not isinstance(source, Pillow.Image):
            source = Pillow.open(io.BytesIO(source) if isinstance(source, bytes) else source)
        picture = ImageOps.exif_transpose(source).convert("RGBA")
    except OSError as error:
        raise ImageError(f"cannot read the image: {error}") from error
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    flat.thumbnail((max_side, max_side))
    return _encode(flat)


def apply_view(image: Image, view: View) -> Image:
    """Another look at `image`: its middle 80%, set in a white square, or without colour."""
    if view == "whole":
        return image
    picture = image.open()
    width, height = picture.size
    if view == "centre":
        left, top = width // 10, height // 10
        return _encode(picture.crop((left, top, width - left, height - top)))
    if view == "padded":
        side = max(width, height) * 11 // 10
        square = Pillow.new("RGB", (side, side), "white")
        square.paste(picture, ((side - width) // 2, (side - height) // 2))
        return _encode(square)
    return _encode(picture.convert("L").convert("RGB"))
