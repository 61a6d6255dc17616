"""Finding the files that a data set names, without leaving its folder."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from cusp_agents.backends.image_sources import image_bytes, is_inline
from cusp_agents.backends.images import ImageSource
from cusp_agents.errors import DataError, ImageError

_OUTSIDE = "is outside the data's folder: move it there, or set data.allow_outside = true"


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
