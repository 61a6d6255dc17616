"""Parquet files as Hugging Face keeps them: ScienceQA, MMMU-Pro, or a user's own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cusp_agents import limits
from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.cells import with_label_names
from cusp_agents.datasets.fields import NAMES, is_withheld, plain_name
from cusp_agents.datasets.folders import Folder
from cusp_agents.datasets.tables import is_read
from cusp_agents.errors import DataError, LimitError, MissingExtra
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import suggest

_BATCH_ROWS = 16


def read_parquet(path: Path, spec: DataSpec) -> Source:
    """One file, or the files of `spec.config` and `spec.split` in a folder."""
    home = path if path.is_dir() else path.parent
    folder = Folder(home, spec.allow_outside)
    files = [folder.checked(file) for file in _shards(path, spec)] if path.is_dir() else [path]

    def rows() -> Iterator[Row]:
        index = 0
        for file in files:
            for number, fields in enumerate(_records(file, spec), 1):
                names = set(map(plain_name, fields))
                if names.isdisjoint(NAMES["id"]):
                    fields["id"] = index  # before any filter, as other tools number ScienceQA
                pictured = names.isdisjoint(NAMES["question"]) and "image" in names
                yield Row(f"{file}, row {number}", fields, text_in_image=pictured)
                index += 1

    return Source(files, rows, home)


def _shards(folder: Path, spec: DataSpec) -> list[Path]:
    found = sorted([*folder.glob("*.parquet"), *folder.glob("[!.]*/*.parquet")])
    if not found:
        raise DataError(f"{folder} holds no Parquet file")
    configs = sorted({file.parent.name for file in found})
    if spec.config not in configs and (spec.config or len(configs) > 1):
        remedy = suggest(spec.config or "", configs)
        raise DataError(f"data.config must name one of the configurations in {folder}; {remedy}")
    found = [file for file in found if spec.config in (None, file.parent.name)]
    splits = {file: file.stem.partition("-")[0] for file in found}
    if spec.split in splits.values():
        return [file for file in found if splits[file] == spec.split]
    if len(found) == 1 and splits[found[0]] not in ("train", "validation", "test"):
        return found
    remedy = suggest(spec.split, sorted(set(splits.values())))
    raise DataError(f"{folder} has no split {spec.split!r}; {remedy}")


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


def _records(path: Path, spec: DataSpec) -> Iterator[dict[str, object]]:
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
                yield from (with_label_names(record, labels) for record in batch.to_pylist())


def _class_labels(schema: Any) -> dict[str, list[str]]:
    """The names of each column's classes, which Hugging Face keeps beside the schema."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        kinds = {name: kind for name, kind in features.items() if isinstance(kind, dict)}
        return {name: list(kind["names"]) for name, kind in kinds.items() if "names" in kind}
    return {}
