"""A folder of images, each of which is asked one question."""

from collections.abc import Iterator
from pathlib import Path

from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.folders import Folder
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import DataSpec

_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif"}


def read_pictures(path: Path, spec: DataSpec) -> Source:
    """Every image under `path`. Its id is its path, and the field `folder` its subfolder's name."""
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
