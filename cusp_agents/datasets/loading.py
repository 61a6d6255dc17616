"""Choosing a reader for a path, and loading its questions."""

import glob
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, cast

from cusp_agents.datasets.base import Dataset, Reader
from cusp_agents.datasets.folders import Folder
from cusp_agents.datasets.json_values import json_lines
from cusp_agents.datasets.memory import read_objects
from cusp_agents.datasets.selection import FileDataset
from cusp_agents.datasets.text import open_text
from cusp_agents.errors import DataError, InputError, MissingExtra
from cusp_agents.records import DataInfo
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.plugins import Registry
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import validate

DATASETS: Registry[Reader] = Registry(
    "data format",
    "cusp_agents.datasets",
    {
        "csv": "cusp_agents.datasets.csv_rows:read_csv",
        "excel": "cusp_agents.datasets.workbooks:read_workbook",
        "images": "cusp_agents.datasets.pictures:read_pictures",
        "json": "cusp_agents.datasets.json_rows:read_json",
        "jsonl": "cusp_agents.datasets.json_rows:read_jsonl",
        "llava": "cusp_agents.datasets.llava:read_llava",
        "parquet": "cusp_agents.datasets.parquet:read_parquet",
        "scienceqa": "cusp_agents.datasets.scienceqa:read_scienceqa",
    },
)

_HUB = "hf://datasets/"
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
_BY_SUFFIX |= dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel")

# A path, or rows: a list of dicts, a data frame or a Hugging Face data set.
Data = str | Path | Iterable[Any]


def load_dataset(spec: DataSpec | Data, limit: int | None = None, **settings: Any) -> Dataset:
    """The questions that `spec` selects, or the first `limit` of them.

    Args:
        spec: A `DataSpec`, a path, a list of dicts, a data frame or a Hugging Face data set.
        settings: Keys of a scenario's `[data]`, such as `columns` or `question`.
    """
    data, given = (None, spec.model_dump()) if isinstance(spec, DataSpec) else (spec, {})
    return dataset_of(data, validate(DataSpec, given | settings, "load_dataset"), limit)


def dataset_of(data: Dataset | Data | None, spec: DataSpec, limit: int | None = None) -> Dataset:
    """`data` read with the settings of `spec`, whose own path is used for None."""
    if data is None or isinstance(data, str | Path):
        return _from_path(spec.at(data), limit)
    if isinstance(getattr(data, "info", None), DataInfo):
        if limit is not None:
            raise InputError("a loaded data set has its own limit: pass that to load_dataset")
        return cast(Dataset, data)
    # A program's own paths may lead anywhere.
    spec = spec.model_copy(
        update={"path": f"the {type(data).__name__}", "format": "python", "allow_outside": True}
    )
    return FileDataset(read_objects(data, spec), spec, limit)


def _from_path(spec: DataSpec, limit: int | None) -> Dataset:
    if not spec.path:
        raise DataError("no data was named: give --data PATH, or set data.path in the scenario")
    path = _download(spec) if spec.path.startswith(_HUB) else Path(spec.path).expanduser()
    if spec.format == "auto":
        path = _listing(path, spec)
        spec = spec.model_copy(update={"format": format_of(path, spec)})
    return FileDataset(DATASETS.get(spec.format)(path, spec), spec, limit)


def _listing(path: Path, spec: DataSpec) -> Path:
    """The file that describes a folder of images, as Hugging Face lays one out; or else `path`."""
    files = (path / f"metadata.{kind}" for kind in ("jsonl", "csv"))
    found = next(filter(os.path.isfile, files), None)
    if found is None or format_of(path, spec) != "images":
        return path
    return Folder(path, spec.allow_outside).checked(found)


def format_of(path: Path, spec: DataSpec) -> str:
    """The name of the reader for `path`."""
    try:
        path.stat()
    except (OSError, ValueError):
        raise DataError(f"there is no file or folder {str(path)!r}: check the path") from None
    if path.name == "problems.json" or (path / "problems.json").exists():
        return "scienceqa"
    if path.is_dir():
        return (
            "parquet" if any(path.glob("*.parquet")) or any(path.glob("*/*.parquet")) else "images"
        )
    if known := _BY_SUFFIX.get(path.suffix.lower()):
        return known
    with open_text(path, spec.encoding) as file:
        head = file.read(4096).lstrip("\ufeff \t\n")
    if path.suffix.lower() in (".jsonl", ".ndjson") and not head.startswith("["):
        return "jsonl"
    if path.suffix.lower() == ".json" and head[:1] in ("", "`", "/", "#"):
        return "json"  # empty, fenced or commented, which its reader will say
    if not head.startswith(("[", "{")):
        return "csv"
    if '"conversations"' in head:
        return "llava"
    lines = list(islice(json_lines(path, spec.encoding), 2))
    return "jsonl" if len(lines) == 2 and isinstance(lines[0].value, dict) else "json"


def _download(spec: DataSpec) -> Path:
    """The folder with a Hugging Face data set's Parquet files, of one split and configuration."""
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise MissingExtra("data", "a Hugging Face data set") from None
    name = (spec.path or "").removeprefix(_HUB)
    folder = f"{glob.escape(spec.config)}/" if spec.config else "*"
    pattern = f"{folder}{glob.escape(spec.split)}*.parquet"
    try:
        return Path(snapshot_download(name, repo_type="dataset", allow_patterns=[pattern]))
    except Exception as error:  # the client's transport errors share no base class
        raise DataError(
            f"cannot download the data set '{name}' ({one_line(str(error))[:160]}): "
            "check the name and the connection, or give a local copy with --data"
        ) from error
