"""Typed rows: Parquet files, Hugging Face's data sets, data frames and lists of dicts."""

import glob
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, time
from pathlib import Path, PurePath
from typing import Any

from PIL import Image as Pillow

from cusp_agents import limits
from cusp_agents.backends.image_sources import image_bytes
from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.fields import NAMES, is_withheld, plain_name
from cusp_agents.datasets.pictures import Folder
from cusp_agents.datasets.tables import is_read
from cusp_agents.errors import DataError, LimitError, MissingExtra
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import suggest

HUB = "hf://datasets/"
_BATCH_ROWS = 16
_SHAPE = 'give a list such as [{"question": ..., "image": ...}], or a data frame'


def download(spec: DataSpec) -> Path:
    """Fetch one split of a data set on the Hugging Face hub, or the file that its path names."""
    try:
        from huggingface_hub import list_repo_files, snapshot_download
    except ImportError:
        raise MissingExtra("data", "a Hugging Face data set") from None
    owner, name, *inside = [*(spec.path or "").removeprefix(HUB).split("/"), ""]
    name, _, revision = f"{owner}/{name}".partition("@")
    where: dict[str, Any] = {"repo_type": "dataset", "revision": revision or None}

    def fetch(files: Iterable[PurePath]) -> Path:
        patterns = [glob.escape(file.as_posix()) for file in files]
        return Path(snapshot_download(name, allow_patterns=patterns, **where))

    try:
        if (path := PurePath(*inside)).suffix:
            return fetch([path]) / path
        try:
            listed = [PurePath(file) for file in list_repo_files(name, **where)]
        except Exception as error:
            with suppress(OSError):  # with no connection, what was fetched earlier will do
                return Path(snapshot_download(name, local_files_only=True, **where)) / path
            raise error
        files = [file for file in listed if file.is_relative_to(path)]
        return fetch(_shards(files, spec, spec.path or "")) / path
    except DataError:
        raise
    except Exception as error:  # the client's transport errors share no base class
        raise DataError(
            f"cannot download the data set '{name}' ({one_line(str(error))[:160]}): "
            "check the name and the connection, or give a local copy with --data"
        ) from error


def parquet_files(folder: Path) -> list[Path]:
    """List the Parquet files of a folder, and of its folders of configurations and splits."""
    patterns = ("*.parquet", "[!.]*/*.parquet", "[!.]*/[!.]*/*.parquet")
    return [file.relative_to(folder) for pattern in patterns for file in folder.glob(pattern)]


def read_parquet(path: Path, spec: DataSpec) -> Source:
    """Read one file, or the files of `spec.config` and `spec.split` in a folder."""
    home = path if path.is_dir() else path.parent
    folder = Folder(home, spec.allow_outside)
    files = [path]
    if path.is_dir():
        files = [folder.checked(path / file) for file in _shards(parquet_files(path), spec, path)]

    def rows() -> Iterator[Row]:
        index = 0
        for file in files:
            for number, fields in enumerate(_parquet_records(file, spec), 1):
                names = set(map(plain_name, fields))
                if names.isdisjoint(NAMES["id"]):
                    fields["id"] = index  # before any filter, as other tools number ScienceQA
                pictured = names.isdisjoint(NAMES["question"]) and "image" in names
                yield Row(f"{file}, row {number}", fields, text_in_image=pictured)
                index += 1

    return Source(files, rows, home)


def _config_and_split(file: PurePath) -> tuple[str, str]:
    """Read data/test-00000-of-00002.parquet, vision/test.parquet or vision/test/0000.parquet."""
    folders, split = list(file.parent.parts), file.stem.partition("-")[0]
    if folders and (split.isdecimal() or split == "part" or split == folders[-1]):
        split = folders.pop()
    return next((name for name in folders if name != "data"), "default"), split


def _shards(files: Sequence[PurePath], spec: DataSpec, source: str | Path) -> list[PurePath]:
    """Choose the files of one configuration and one split."""
    found = {file: _config_and_split(file) for file in sorted(files) if file.suffix == ".parquet"}
    if not found:
        raise DataError(f"{source} holds no Parquet file: name one of its files")
    configs = sorted({config for config, _ in found.values()})
    wanted = spec.config or (configs[0] if len(configs) == 1 else "default")
    if configs == ["default"] and wanted in ("data", PurePath(source).name):
        wanted = "default"  # the folder is that configuration's own
    if wanted not in configs:
        remedy = suggest(spec.config or "", configs)
        raise DataError(f"data.config must name one of the configurations in {source}; {remedy}")
    splits = {file: split for file, (config, split) in found.items() if config == wanted}
    names = sorted(set(splits.values()))
    if spec.split in names:
        return [file for file in splits if splits[file] == spec.split]
    if spec.split == "test" and len(names) == 1 and names[0] not in ("train", "validation"):
        return list(splits)  # such as testmini
    raise DataError(
        f"{source} has no split {spec.split!r}: set data.split; {suggest(spec.split, names)}"
    )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise MissingExtra("data", "reading Parquet") from None
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        cause = one_line(str(error))[:160]
        raise DataError(f"cannot read {path} as Parquet ({cause}): fetch it again") from None


def _parquet_records(path: Path, spec: DataSpec) -> Iterator[dict[str, object]]:
    with _opened(path) as file:
        plain = {name: plain_name(name) for name in file.schema_arrow.names}
        names = [name for name, p in plain.items() if is_read(p, spec) or not is_withheld(p)]
        if len(names) > limits.COLUMNS:
            raise LimitError(f"{path} has over {limits.COLUMNS:,} columns: remove those not needed")
        labels = _class_labels(file.schema_arrow) if spec.question else {}  # images to classify
        for group in range(file.num_row_groups):
            if file.metadata.row_group(group).total_byte_size > limits.ROW_GROUP_BYTES:
                raise LimitError(
                    f"{path} has a row group of over {limits.ROW_GROUP_BYTES:,} bytes: "
                    "write it with a smaller row_group_size"
                )
            for batch in file.iter_batches(_BATCH_ROWS, [group], names, use_threads=False):
                yield from (_name_labels(record, labels) for record in batch.to_pylist())


def _class_labels(schema: Any) -> dict[str, list[str]]:
    """The names of each column's classes, which Hugging Face keeps beside the schema."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        kinds = {name: kind for name, kind in features.items() if isinstance(kind, dict)}
        return {name: list(kind["names"]) for name, kind in kinds.items() if "names" in kind}
    return {}


def _name_labels(
    record: dict[str, object], labels: Mapping[str, Sequence[str]]
) -> dict[str, object]:
    """Give Hugging Face's class labels by name, not by number. -1 is no label."""
    for column, names in labels.items():
        if isinstance(number := record.get(column), int):
            record[column] = names[number] if 0 <= number < len(names) else None
    return record


def read_objects(data: Any, spec: DataSpec) -> Source:
    """Read the rows that a program holds. Image paths start at the working directory."""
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
        yield from (_name_labels(record, labels) for record in batch.to_pylist())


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
    """What stands for a value that JSON cannot hold. Only images and dates are read."""
    if isinstance(value, Pillow.Image):
        return f"{value.mode} {value.size} {value.getpalette()} {_digest(value.tobytes())}"
    if isinstance(value, date | time):
        return str(value)
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else type(value).__name__
