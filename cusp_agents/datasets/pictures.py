"""A row's pictures, the files that they name, and a folder of pictures as a data set."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from PIL import Image as Pillow

from cusp_agents import limits
from cusp_agents.backends.image_sources import image_bytes, is_inline
from cusp_agents.backends.images import ImageSource
from cusp_agents.backends.pages import NUMBERS_IMAGES
from cusp_agents.datasets.base import ImageReference, Row, Source
from cusp_agents.datasets.cells import as_list, is_blank
from cusp_agents.errors import DataError, ImageError, LimitError
from cusp_agents.scenario.specs import DataSpec

_PATH_NAMES = ("images", "image", "image_path", "image_paths", "image_file", "file_name")
IMAGE_NAMES = (*_PATH_NAMES, "decoded_image", "image_bytes", "image_base64", "image_b64", "pdf")
IMAGE_COLUMN = re.compile(r"image(?:_path|_file)?_?(\d\d?)")
_MARKER = re.compile(r"<image[ _]?([0-9]{1,4})>")
_PHOTOGRAPHS = (".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".heic", ".heif")
_SUFFIXES = (*_PHOTOGRAPHS, ".png", ".gif", ".bmp", ".tif", ".tiff", ".pdf")
_OUTSIDE = "is outside the data's folder: move it there, or set data.allow_outside = true"


def take_images(fields: dict[str, object], wording: str) -> list[ImageReference]:
    """Take a row's pictures out of `fields`, in the order that `wording` numbers them.

    Of several columns that could be the main one, the others stay in `fields`.
    """
    numbered = sorted(
        (int(found[1]), found[0]) for found in map(IMAGE_COLUMN.fullmatch, fields) if found
    )
    named = [name for name in IMAGE_NAMES if name in fields and _entries(fields[name])]
    if not named and not numbered:
        named = [name for name, value in fields.items() if _is_embedded(value)]
        if len(named) > 1:
            raise DataError("several fields hold pictures: name yours in data.columns.image")
    # A picture that is in the row needs no file, so it goes before its path.
    named.sort(key=lambda name: not _is_embedded(fields[name]))
    values = _entries(fields.pop(named[0])) if named else []
    values += [fields.pop(name) for _, name in numbered]
    slots = [image_reference(value) for value in values[: limits.COLUMNS]]
    images = [image for image in slots if image is not None]
    if len(images) > limits.IMAGES_PER_QUESTION:
        raise LimitError(f"the row has over {limits.IMAGES_PER_QUESTION} images: use fewer")
    if None in slots[: len(images)] and NUMBERS_IMAGES.search(wording):
        raise DataError(
            f"image {slots.index(None) + 1} is empty, so those after it would get other numbers "
            "than the question gives them: fill it in or close the gap"
        )
    for number in _MARKER.findall(wording) if images else ():
        if not 1 <= int(number) <= len(images):
            raise DataError(f"<image {number}> is mentioned, but the row has {len(images)} images")
    return images


def unshown_columns(fields: Mapping[str, object], shown: Sequence[ImageReference]) -> list[str]:
    """Name the columns that hold other pictures than those `shown`."""
    paths = [PureWindowsPath(one) for one in shown if isinstance(one, str) and not is_inline(one)]

    def is_another(column: str, value: object) -> bool:
        if _is_embedded(value):
            return image_reference(value) not in shown
        if not isinstance(value, str) or not value.rstrip(" '\"]").lower().endswith(_SUFFIXES):
            return False
        if column in IMAGE_NAMES and shown and not paths:  # the name of an embedded picture
            return False
        return not any(value.strip() in (path.name, path.as_posix()) for path in paths)

    return [
        column
        for column, value in fields.items()
        if any(is_another(column, one) for one in (value if isinstance(value, list) else [value]))
    ]


def _entries(value: object) -> list[object]:
    if is_blank(value):
        return []
    return [value] if _is_embedded(value) else as_list(value, "the images", separators="|\n;")


def _is_embedded(value: object) -> bool:
    """Whether `value` is a picture itself, rather than a path."""
    if isinstance(value, Mapping):
        return isinstance(value.get("bytes"), bytes)
    if isinstance(value, str):
        return is_inline(value.lstrip()) and (
            value[:5].lower() != "data:" or ";base64," in value[:99]
        )
    return isinstance(value, Pillow.Image)


def image_reference(value: object) -> ImageReference | None:
    """Give the path or the bytes in a field, which Hugging Face writes as {bytes, path}."""
    if isinstance(value, Mapping) and ("bytes" in value or "path" in value):
        value = value.get("bytes") or value.get("path")
    if is_blank(value):
        return None
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes | Pillow.Image):
        return value
    raise DataError("an image is not a path: give the name of its file")


class Folder:
    """A folder that paths may not leave, by "..", by being absolute or through a link."""

    def __init__(self, path: Path, allow_outside: bool = False) -> None:
        self.path = Path(os.path.realpath(path))
        self._allow_outside = allow_outside
        self._roots = [self.path, *_blob_stores(self.path)]

    def holds(self, path: Path) -> bool:
        """Whether `path`, with its links followed, may be read."""
        if self._allow_outside:
            return True
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self.path):
            return True
        linked_from_here = Path(os.path.realpath(path.parent)).is_relative_to(self.path)
        return linked_from_here and any(real.is_relative_to(root) for root in self._roots)

    def checked(self, path: Path) -> Path:
        """`path`, a data file that was found in the folder rather than named by the user."""
        if not self.holds(path):
            raise DataError(f"{path} is a link to a file that {_OUTSIDE}")
        if not path.is_file():
            raise DataError(f"{path} is missing or is not a file")
        return path

    def image(self, reference: ImageSource, within: Sequence[str] = ("",)) -> ImageSource:
        """The file that `reference` names in the first subfolder that has it, or its own bytes."""
        if not isinstance(reference, str):
            return reference
        if is_inline(reference):
            return image_bytes(reference)
        shown = repr(reference[:200])
        if re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", reference):
            raise ImageError(f"the image {shown} is a URL: download it and give its path")
        name = reference.replace("\\", "/")
        # macOS and other systems spell an accented file name differently.
        spellings = [name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]
        try:
            for subfolder in within:
                for spelling in dict.fromkeys(spellings):
                    path = self.path / subfolder / spelling
                    if not self.holds(path):
                        raise ImageError(f"the image {shown} {_OUTSIDE}")
                    if path.is_file():
                        return path
        except ImageError:
            raise
        except (OSError, ValueError):
            raise ImageError(f"the image {shown} is not a path that can be opened") from None
        raise ImageError(f"the image {shown} is not in {self.path}: add it or correct the path")


def _blob_stores(folder: Path) -> list[Path]:
    """Where the files of a snapshot in the Hugging Face cache really are."""
    for parent in folder.parents:
        if parent.name == "snapshots" and parent.parent.name.startswith("datasets--"):
            return [parent.parent / "blobs", parent.parent.parent / "blobs"]
    return []


def read_pictures(path: Path, spec: DataSpec) -> Source:
    """Read each image under `path`. Its id is its path, and the field `folder` its subfolder."""
    names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    others = [name for name in names if name.suffix.lower() not in _SUFFIXES]
    names = [name for name in names if name.suffix.lower() in _SUFFIXES]
    if not names:
        raise DataError(f"{path} has no problems.json, Parquet file or image: name a data file")
    if not spec.question:
        raise DataError(
            f"{path} is a folder of images: name a file of questions, "
            'or ask each image one with --set data.question="What is shown?"'
        )
    folder = Folder(path, spec.allow_outside)
    files = [folder.checked(path / name) for name in names]
    notes = (
        [f"Files that are not images were left out: {len(others):,}, such as {others[0]}"]
        if others
        else []
    )

    def rows() -> Iterator[Row]:
        for name in names:
            fields = {"id": name.as_posix(), "image": [name.as_posix()], "folder": name.parent.name}
            yield Row(str(path / name), fields)

    return Source(
        files, rows, path, ("",), notes=notes, identity="\n".join(map(Path.as_posix, names))
    )
