"""Images, prepared once so that every backend gets the same bytes."""

import base64
import io
import logging
import math
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from importlib import import_module
from typing import Any

from PIL import ExifTags, ImageChops, ImageFilter, JpegImagePlugin, UnidentifiedImageError
from PIL import Image as Pillow

from cusp_agents import limits
from cusp_agents.backends.image_sources import Encoded, image_bytes, name_of
from cusp_agents.errors import CuspError, ImageError, LimitError, MissingExtra
from cusp_agents.scenario.model_specs import View

ImageSource = Encoded | Pillow.Image

# Pillow reads many more, some by running another program on the file.
_FORMATS = ("PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
_UPRIGHT = {
    2: Pillow.Transpose.FLIP_LEFT_RIGHT,
    3: Pillow.Transpose.ROTATE_180,
    4: Pillow.Transpose.FLIP_TOP_BOTTOM,
    5: Pillow.Transpose.TRANSPOSE,
    6: Pillow.Transpose.ROTATE_270,
    7: Pillow.Transpose.TRANSVERSE,
    8: Pillow.Transpose.ROTATE_90,
}
_ANIMATED = ("PNG", "WEBP", "GIF", "AVIF")
_HEIC = re.compile(rb"....ftyp(?:he[iv][cxms]|m(?:if|sf)1(?!.{0,32}avi[fs]))", re.DOTALL)
_WARNING_FILTERS = threading.Lock()  # they belong to the process, not to a thread


@dataclass(frozen=True)
class Image:
    """An upright, opaque RGB picture, as PNG bytes."""

    data: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        """The name that the picture has in state and in a run."""
        return sha256(self.data).hexdigest()

    @property
    def data_url(self) -> str:
        """The picture as chat APIs take it."""
        return f"data:image/png;base64,{base64.b64encode(self.data).decode()}"

    def open(self) -> Pillow.Image:
        """The picture as a Pillow image."""
        return Pillow.open(io.BytesIO(self.data))


def prepare_image(source: ImageSource, max_side: int = 1536, *, name: str = "") -> Image:
    """Decode, turn upright, flatten and shrink to at most `max_side` pixels a side.

    `source` is a path, a data URI, bytes, a binary file or a Pillow image. The format is known by
    the content, not by the name. Raises `ImageError` or `LimitError`. A user's file, which may
    have several pages, goes through `pages.prepare_images`.
    """
    name = name or name_of(source)
    with decoding(name):
        picture = source if isinstance(source, Pillow.Image) else open_picture(image_bytes(source))
        _check_size(picture, name)
        if picture is not source:
            if picture.format in _ANIMATED and getattr(picture, "is_animated", False):
                logging.getLogger(__name__).warning(
                    "%s is animated: only its first frame is used", name
                )
            picture.draft(None, _fitted(picture.size, 2 * max_side))  # JPEG shrinks as it decodes
        picture.load()
        flat = _flattened(picture)
        size = _fitted(_square_size(picture), max_side)
    small = flat.resize(size, Pillow.Resampling.LANCZOS, reducing_gap=2)
    return _encode(_upright(small, picture))


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises into an error that names the image and the remedy."""
    try:
        yield
    except CuspError:
        raise
    except Pillow.DecompressionBombError:
        raise LimitError(f"{name} is {_too_large(limits.IMAGE_PIXELS)}") from None
    except UnidentifiedImageError:
        kinds = "PNG, JPEG, HEIC, WebP, GIF, BMP, TIFF or PDF"
        raise ImageError(f"{name} is damaged or is not {kinds}: save it as one of them") from None
    except Exception as error:  # Pillow's decoders raise a dozen kinds on a damaged file
        raise ImageError(f"{name} is damaged or cut short ({error}): replace it") from error


def data_uri(source: ImageSource) -> str:
    """`source` as text, for `prepare_image` to read later."""
    if isinstance(source, Pillow.Image):
        return prepare_image(source, limits.IMAGE_SIDE).data_url
    return f"data:image/*;base64,{base64.b64encode(image_bytes(source)).decode()}"


def cropped(image: Image, box: Sequence[float]) -> Image:
    """The part of `image` within left, top, right and bottom, each a share of its size."""
    if not (len(box) == 4 and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise ImageError(f"{list(box)} is no crop: give left, top, right and bottom, from 0 to 1")
    picture = image.open()
    left, top, right, bottom = (
        edge * side for edge, side in zip(box, picture.size * 2, strict=True)
    )
    return _encode(picture.crop((int(left), int(top), math.ceil(right), math.ceil(bottom))))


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


def open_picture(data: bytes) -> Pillow.Image:
    """Read the header. Pillow's own warnings about its size would only precede our refusal."""
    # Photographs are opened by their own classes, as `Pillow.open` refuses the largest.
    if data.startswith(b"\xff\xd8\xff"):
        return JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    if _HEIC.match(data):
        try:
            heif: Any = import_module("pillow_heif")
        except ImportError:
            raise ImageError(str(MissingExtra("heic", "a HEIC photograph"))) from None
        photograph: Pillow.Image = heif.HeifImageFile(io.BytesIO(data))
        return photograph
    Pillow.init()
    formats = [name for name in _FORMATS if name in Pillow.OPEN]
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
        return Pillow.open(io.BytesIO(data), formats=formats)


def _check_size(picture: Pillow.Image, name: str) -> None:
    width, height = picture.size
    most = limits.PHOTO_PIXELS if picture.format in ("JPEG", "HEIF") else limits.IMAGE_PIXELS
    if width * height > most or max(width, height) > limits.IMAGE_SIDE:
        raise LimitError(f"{name} is {width:,} × {height:,}, {_too_large(most)}")
    if not width * height:
        raise ImageError(f"{name} has no pixels: replace it")


def _too_large(pixels: int) -> str:
    return f"over the limit of {pixels:,} pixels, or {limits.IMAGE_SIDE:,} a side: shrink it"


def _square_size(picture: Pillow.Image) -> tuple[int, int]:
    """Give the size in square pixels. Those of a fax are twice as high as they are wide."""
    across, down = map(float, picture.info.get("dpi", (1, 1)))
    if picture.format != "TIFF" or not 0 < down < across <= 4 * down:
        return picture.size
    return picture.width, round(picture.height * across / down)


def _fitted(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = min(1.0, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _flattened(picture: Pillow.Image) -> Pillow.Image:
    """`picture` in sRGB, on a plain ground where it is transparent."""
    if picture.mode.startswith(("I", "F")):
        return _eight_bit(picture).convert("RGB")
    if not picture.has_transparency_data:
        return _in_srgb(picture)
    clear = picture if picture.mode == "RGBA" else picture.convert("RGBA")
    flat = Pillow.new("RGB", picture.size, _ground(clear))
    flat.paste(_in_srgb(clear), mask=clear)
    return flat


def _ground(picture: Pillow.Image) -> str:
    """White, unless what is drawn on the transparent part would vanish into it."""
    drawn = picture.getchannel("A").point(lambda alpha: 255 * (alpha > 32))
    grey = picture.convert("L")
    tones = grey.histogram(drawn)
    light, dark, total = sum(tones[224:]), sum(tones[:64]), sum(tones)
    # A page with clear corners or margins is not a drawing on a clear ground.
    if light <= 0.02 * total or (light < total > 0.7 * picture.width * picture.height):
        return "white"
    beside_clear = ImageChops.invert(drawn).filter(ImageFilter.BoxBlur(1))
    outline = grey.histogram(ImageChops.darker(drawn, beside_clear))
    if sum(outline[224:]) <= 0.25 * sum(outline):
        return "white"
    return "grey" if dark > 0.02 * total else "black"


def _in_srgb(picture: Pillow.Image) -> Pillow.Image:
    """Apply the colour profile, without which CMYK and wide-gamut colours come out wrong."""
    profile = picture.info.get("icc_profile")
    if profile and picture.mode in ("RGB", "RGBA", "CMYK"):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError, OSError):  # viewers pass over a bad profile too
            own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if "sRGB" not in (own.profile.profile_description or ""):
                srgb = ImageCms.createProfile("sRGB")
                return ImageCms.profileToProfile(picture, own, srgb, outputMode="RGB") or picture
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _eight_bit(picture: Pillow.Image) -> Pillow.Image:
    """Scale deep grey, which Pillow would clip to white, from the range that its values use."""
    import numpy as np

    values = np.nan_to_num(np.array(picture, np.float32), copy=False, posinf=0, neginf=0)
    clear = values == picture.info.get("transparency", np.nan)
    low, high = min(float(values.min()), 0.0), float(values.max())
    ranges = (1, 255, 4095, 65535) if picture.mode == "F" else (255, 4095, 65535)
    scale = 255 / (next((top for top in ranges if high <= top), high) - low)
    values *= scale
    values += 0.5 - low * scale
    values[clear] = 255
    return Pillow.fromarray(values.astype(np.uint8))


def _upright(pixels: Pillow.Image, original: Pillow.Image) -> Pillow.Image:
    with suppress(Exception):  # damaged EXIF data leaves the pixels usable
        if (turn := _UPRIGHT.get(original.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
            return pixels.transpose(turn)
    return pixels


def _encode(picture: Pillow.Image) -> Image:
    """The pixels alone, so that equal pictures have one hash whatever file they came from."""
    picture.info = {}
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return Image(buffer.getvalue())
