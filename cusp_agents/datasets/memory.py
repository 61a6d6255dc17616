"""Questions that a program holds: a list of dicts, a data frame or a Hugging Face data set."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from PIL import Image as Pillow

from cusp_agents.backends.image_sources import image_bytes
from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.cells import with_label_names
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.validation import suggest

_SHAPE = 'give a list such as [{"question": ..., "image": ...}], or a data frame'


def read_objects(data: Any, spec: DataSpec) -> Source:
    """The rows of `data`. Image paths start at the working directory."""
    if isinstance(data, Mapping):  # of splits
        if not data or not all(hasattr(split, "features") for split in data.values()):
            raise DataError(f"a dict is not a data set: {_SHAPE}")
        if spec.split not in data:
            raise DataError(f"the data has no split {spec.split!r}; {suggest(spec.split, data)}")
        data = data[spec.split]
    records = _records(data)

    def rows() -> Iterator[Row]:
        for number, record in enumerate(records(), 1):
            if isinstance(record, Mapping):
                pictured = hasattr(data, "features") and "image" in record and "options" in record
                yield Row(f"row {number}", record, text_in_image=pictured)  # as in MMMU-Pro
            else:
                yield Row(f"row {number}", problem=f"the row is not a dict: {_SHAPE}")

    digest = hashlib.sha256()
    for record in records():
        digest.update(json.dumps(record, default=_digest).encode())
    return Source([], rows, Path.cwd(), identity=digest.hexdigest())


def _records(data: Any) -> Callable[[], Iterator[object]]:
    if hasattr(data, "with_format"):
        if hasattr(data, "__len__"):
            return lambda: _hugging_face(data)
        data = _hugging_face(data)  # a stream, which is fetched once
    elif hasattr(data, "iloc") and hasattr(data, "columns"):  # pandas
        if not data.columns.is_unique:
            raise DataError("two columns of the data frame have one name: keep one")
        if named := [name for name in data.index.names if name and name not in data.columns]:
            data = data.reset_index(named)
        data = data.convert_dtypes().to_dict("records")  # a gap has turned 7 into 7.0
    elif hasattr(data, "to_dicts"):  # Polars
        data = data.to_dicts()
    elif hasattr(data, "to_pylist"):  # Arrow
        data = data.to_pylist()
    if not isinstance(data, Iterable):
        raise DataError(f"a {type(data).__name__} is not a data set: {_SHAPE}")
    held = [_plain(record) for record in data]
    return lambda: iter(held)


def _hugging_face(data: Any) -> Iterator[object]:
    """Read as Arrow, so that no image is decoded, and with each class label's name."""
    features = data.features or {}
    labels = {name: kind.names for name, kind in features.items() if hasattr(kind, "int2str")}
    for batch in data.with_format("arrow").iter(batch_size=16):
        yield from (with_label_names(record, labels) for record in batch.to_pylist())


def _plain(value: Any) -> object:
    """`value` with numpy's types, paths and open files as a file of questions would give them."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if hasattr(value, "tolist") and getattr(value, "ndim", 0) <= 1:
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return image_bytes(value) if hasattr(value, "read") or isinstance(value, bytearray) else value


def _digest(value: object) -> str:
    """What stands for a value that JSON cannot hold. Others than images are never read."""
    if isinstance(value, Pillow.Image):
        return f"{value.mode} {value.size} {value.getpalette()} {_digest(value.tobytes())}"
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else type(value).__name__
