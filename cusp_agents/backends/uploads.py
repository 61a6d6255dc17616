"""Pictures as a hosted API is sent them: photographs as JPEG, and all within its limits.

Every draw uploads the pictures again, and a photograph's PNG is five to eight times its JPEG.
"""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from PIL import Image as Pillow

from cusp_agents.backends.images import Image

_SMALL = 64_000  # bytes, below which nothing is worth saving
_PHOTOGRAPH = 2.5  # PNG's size over JPEG's. Diagrams and screenshots stay below it
_QUALITY, _LOW_QUALITY = 90, 75
_MANY_PICTURES = 20


class UploadLimits(NamedTuple):
    """What a provider takes, in bytes before base64, and in pixels a side."""

    picture: int
    request: int
    side: int = 8000
    side_of_many: int = 2000  # in a request with more than 20 pictures


STRICTEST = UploadLimits(picture=3_700_000, request=14_000_000)
LIMITS = {
    "anthropic": UploadLimits(picture=3_700_000, request=23_000_000),
    "openai": UploadLimits(picture=14_000_000, request=36_000_000, side=8192, side_of_many=8192),
    "gemini": UploadLimits(picture=5_000_000, request=14_000_000, side=8192, side_of_many=8192),
}


class Upload(NamedTuple):
    """A picture's media type, and its bytes in base64."""

    media_type: str
    data: str

    @classmethod
    def of(cls, kind: str, data: bytes) -> "Upload":
        """Encode the bytes of a "png" or a "jpeg"."""
        return cls(f"image/{kind}", base64.b64encode(data).decode())

    @property
    def url(self) -> str:
        """The picture as a data URL."""
        return f"data:{self.media_type};base64,{self.data}"


_made: WeakKeyDictionary[Image, dict[tuple[int, int], Upload]] = WeakKeyDictionary()


def uploads_of(images: Sequence[Image], limits: UploadLimits | None) -> list[Upload]:
    """Encode one request's pictures. Without `limits`, for a server of one's own, they stay PNG."""
    if limits is None or not images:
        return [Upload.of("png", image.data) for image in images]
    most = min(limits.picture, limits.request // len(images))
    side = limits.side_of_many if len(images) > _MANY_PICTURES else limits.side
    uploads = []
    for image in images:
        made = _made.setdefault(image, {})
        if (most, side) not in made:
            made[most, side] = _encode(image, most, side)
        uploads.append(made[most, side])
    return uploads


def _encode(image: Image, most: int, side: int) -> Upload:
    picture = image.open()
    fits = len(image.data) <= most and max(picture.size) <= side
    if fits and len(image.data) <= _SMALL:
        return Upload.of("png", image.data)
    picture.thumbnail((side, side), Pillow.Resampling.LANCZOS)
    data = _jpeg(picture, _QUALITY)
    if fits and len(image.data) < _PHOTOGRAPH * len(data):
        return Upload.of("png", image.data)
    if len(data) > most:
        data = _jpeg(picture, _LOW_QUALITY)
    while len(data) > most:
        shorter = max(picture.size) * 4 // 5
        picture.thumbnail((shorter, shorter), Pillow.Resampling.LANCZOS)
        data = _jpeg(picture, _LOW_QUALITY)
    return Upload.of("jpeg", data)


def _jpeg(picture: Pillow.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
