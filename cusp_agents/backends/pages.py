"""A question's files as pictures: each page of a PDF or a TIFF, and a tall scan in strips."""

import math
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

from PIL import ExifTags
from PIL import Image as Pillow

from cusp_agents import limits
from cusp_agents.backends.image_sources import image_bytes, name_of
from cusp_agents.backends.images import Image, ImageSource, decoding, open_picture, prepare_image
from cusp_agents.errors import ImageError, LimitError

NUMBERS_IMAGES = re.compile(r"\b(?:image|picture|photo|figure)[ _]?[0-9]", re.IGNORECASE)

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TALL = 3  # times as high as wide; a phone's screenshot is not
_STRIP_WIDTH = 2 / 3  # of the longest side, about that of a page
_SLACK = 0.1  # of a strip's height, within which a cut looks for a gap between lines
_PDF_DPI = 400  # at most
_PDFIUM = threading.Lock()  # the library is not thread-safe

_Page = Callable[[int], Image]  # prepares a page, given its longest side


def prepare_images(
    sources: Sequence[ImageSource], max_side: int = 1536, pages: str | None = None, text: str = ""
) -> tuple[Image, ...]:
    """Prepare a question's files, each of which may give several pictures.

    Args:
        pages: Those to take from each PDF and TIFF, as in "1-3,last"; by default all.
        text: The question. If it numbers its pictures, they keep those numbers.

    Raises:
        ImageError: A file cannot be read.
        LimitError: There are more pages than a question may have. None is left out in silence.
    """
    numbered = len(sources) > 1 and bool(NUMBERS_IMAGES.search(text))
    images: list[Image] = []
    for later, source in zip(reversed(range(len(sources))), sources, strict=True):
        name = name_of(source)
        with _open_pages(source, name, pages) as chosen:
            if numbered and later and len(chosen) > 1:
                raise ImageError(
                    f"{name} has several pages, which would renumber the pictures that the "
                    "question names: put it last"
                )
            check_count(count := len(images) + len(chosen) + later)
            spare = limits.IMAGES_PER_QUESTION - count
            for page in chosen:
                images += _strips(page, max_side, 1 if numbered else 1 + spare // len(chosen))
    return tuple(images)


def check_count(pages: int) -> None:
    """Refuse a question with more pictures than the limit."""
    if pages > limits.IMAGES_PER_QUESTION:
        raise LimitError(
            f"the question has {pages:,} pictures or pages, over the limit of "
            f'{limits.IMAGES_PER_QUESTION}: choose some pages, as with data.pages = "1-3,last"'
        )


def _choose(count: int, pages: str | None, name: str) -> list[int]:
    """List the pages that a range names, from 0. It may run past the last one."""
    chosen: set[int] = set()
    for part in (pages or "1-").replace("last", str(count)).split(","):
        first, dash, last = (each.strip() for each in part.partition("-"))
        chosen.update(range(int(first) - 1, min(count, int(last or count) if dash else int(first))))
    if not chosen:
        raise ImageError(f"{name} ends on page {count}, before those of data.pages: change that")
    return sorted(chosen)


@contextmanager
def _open_pages(source: ImageSource, name: str, pages: str | None) -> Iterator[list[_Page]]:
    if isinstance(source, Pillow.Image):
        yield [partial(prepare_image, source)]
        return
    data = image_bytes(source)
    if data.startswith(_TIFF):
        with decoding(name):
            frames = _tiff_frames(tiff := open_picture(data))
        chosen = _choose(len(frames), pages, name) if len(frames) > 1 else [0]
        yield [partial(_tiff_page, tiff, frames[index], name) for index in chosen]
    elif re.match(rb"[^\0]{0,1024}?%PDF-", data):
        with _open_pdf(data, name) as pdf:
            yield [partial(_pdf_page, pdf, index) for index in _choose(len(pdf), pages, name)]
    else:
        yield [partial(prepare_image, data, name=name)]


def _tiff_frames(tiff: Pillow.Image) -> list[int]:
    """List the frames that are pages, and not thumbnails or masks."""
    frames: list[int] = []
    for frame in range(limits.TIFF_FRAMES):
        try:
            tiff.seek(frame)
        except EOFError:
            return frames or [0]
        if not tiff.getexif().get(ExifTags.Base.NewSubfileType, 0) & 0b101:
            frames.append(frame)
    raise LimitError(f"a TIFF has over {limits.TIFF_FRAMES:,} pages: split it")


def _tiff_page(tiff: Pillow.Image, frame: int, name: str, max_side: int) -> Image:
    with decoding(name):
        tiff.seek(frame)
    return prepare_image(tiff, max_side, name=name)


@contextmanager
def _open_pdf(data: bytes, name: str) -> Iterator[Any]:
    import pypdfium2

    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
            pdf.init_forms()  # or what was typed into a form would not be drawn
            yield pdf
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise ImageError(f"{name} needs a password: save a copy without one") from None
        raise ImageError(f"{name} is a damaged PDF ({error}): replace it") from None


def _pdf_page(pdf: Any, index: int, max_side: int) -> Image:
    with closing(pdf[index]) as page:
        width, height = page.get_size()  # in points
        largest = math.sqrt(limits.IMAGE_PIXELS / (width * height)) / 2
        scale = min((max_side - 1e-6) / max(width, height), _PDF_DPI / 72, largest)
        with closing(page.render(scale)) as bitmap:
            return prepare_image(bitmap.to_pil(), max_side)


def _strips(page: _Page, max_side: int, most: int) -> list[Image]:
    """Cut a page that is too tall to read whole into at most `most` strips, between its lines."""
    whole = page(max_side)
    width, height = whole.open().size
    if most == 1 or height < max_side or height <= _TALL * width:
        return [whole]
    step = int(max_side * (1 - _SLACK))
    wanted = min(_STRIP_WIDTH * max_side * height / width, most * step, limits.IMAGE_SIDE)
    picture = page(int(wanted)).open()
    cuts = [0]
    while picture.height - cuts[-1] > max_side:
        cuts.append(_plainest_row(picture, cuts[-1] + step, cuts[-1] + max_side))
    return [
        prepare_image(picture.crop((0, top, picture.width, bottom)), max_side)
        for top, bottom in pairwise([*cuts, picture.height])
    ]


def _plainest_row(picture: Pillow.Image, top: int, bottom: int) -> int:
    import numpy as np

    rows = np.asarray(picture.crop((0, top, picture.width, bottom)).convert("L"), dtype=np.int16)
    return top + int(np.abs(np.diff(rows)).sum(axis=1).argmin())
