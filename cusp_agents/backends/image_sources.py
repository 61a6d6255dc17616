"""An image file's bytes, from a path, a data URI, base64 or a file object."""

import base64
import re
import stat
from pathlib import Path
from typing import BinaryIO

from cusp_agents import limits
from cusp_agents.errors import ImageError, LimitError

Encoded = str | Path | bytes | bytearray | memoryview | BinaryIO

# How PNG, JPEG, GIF, WebP, BMP, TIFF and AVIF files begin in base64, then more than a name holds.
_BASE64 = re.compile(
    r"(?:iVBORw0KGg|/9j/|R0lGOD|UklGR|Qk[0-3]|SUkqA|TU0AK|AAAA..Z0eXB)[A-Za-z0-9+/\s]{32}"
)
_NAME_CHARS = 300


def is_inline(text: str) -> bool:
    """Whether `text` is an image itself, as a data URI or bare base64, rather than its path."""
    return text[:5].lower() == "data:" or bool(_BASE64.match(text) and "." not in text)


def name_of(source: object) -> str:
    """What messages call an image. One that is written out is never repeated."""
    if not isinstance(source, str | Path) or is_inline(str(source)):
        return "the image"
    return f"the image {str(source)[:_NAME_CHARS]}"


def image_bytes(source: Encoded) -> bytes:
    """The content of `source`. A file object is read from its start, so it can be used again."""
    name = name_of(source)
    try:
        data = _content(source)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        remedy = "check the path" if isinstance(source, str | Path) else 'open it with "rb"'
        if isinstance(source, str) and is_inline(source):
            remedy = "write it as data:image/png;base64,..."
        raise ImageError(f"cannot read {name} ({reason}): {remedy}") from None
    if len(data) > limits.IMAGE_BYTES:
        raise LimitError(f"{name} is over {limits.IMAGE_BYTES:,} bytes: shrink it")
    return data


def _content(source: Encoded) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str) and is_inline(source):
        header, _, payload = source[: 2 * limits.IMAGE_BYTES].rpartition(",")
        if header and not header.lower().endswith(";base64"):
            raise ValueError("it is not base64")
        return base64.urlsafe_b64decode(payload + "==")  # either alphabet, padded or not
    if isinstance(source, str | Path):
        status = Path(source).stat()
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
            raise ValueError("it is not a file")
        with Path(source).open("rb") as file:
            return file.read(min(status.st_size, limits.IMAGE_BYTES + 1))
    if not hasattr(source, "read"):
        kinds = "a path, bytes, a binary file or a Pillow image"
        raise ImageError(f"an image cannot be a {type(source).__name__}: give {kinds}")
    if source.seekable():
        source.seek(0)
    if not isinstance(data := source.read(limits.IMAGE_BYTES + 1), bytes):
        raise ValueError("the file is open as text")
    return data
