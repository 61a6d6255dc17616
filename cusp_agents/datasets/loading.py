"""Choosing a reader for a path, and loading its questions."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any, cast

from cusp_agents.backends.pages import prepare_images
from cusp_agents.datasets.base import Dataset, Reader
from cusp_agents.datasets.frames import HUB, download, parquet_files, read_objects
from cusp_agents.datasets.pictures import Folder
from cusp_agents.datasets.selection import FileDataset
from cusp_agents.datasets.text import json_lines, open_text
from cusp_agents.errors import DataError, InputError
from cusp_agents.records import DataInfo
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.plugins import Registry
from cusp_agents.support.text import one_line
from cusp_agents.support.validation import validate

DATASETS: Registry[Reader] = Registry(
    "data format",
    "cusp_agents.datasets",
    {
        "csv": "cusp_agents.datasets.tables:read_csv",
        "excel": "cusp_agents.datasets.workbooks:read_workbook",
        "images": "cusp_agents.datasets.pictures:read_pictures",
        "json": "cusp_agents.datasets.json_rows:read_json",
        "jsonl": "cusp_agents.datasets.json_rows:read_jsonl",
        "llava": "cusp_agents.datasets.json_rows:read_llava",
        "parquet": "cusp_agents.datasets.frames:read_parquet",
        "scienceqa": "cusp_agents.datasets.json_rows:read_scienceqa",
    },
)

_SHOWN_CHARS = 300
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
_BY_SUFFIX |= dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel")

# A path, or rows: a list of dicts, a data frame or a Hugging Face data set.
Data = str | Path | Iterable[Any]


def load_dataset(spec: DataSpec | Data, limit: int | None = None, **settings: Any) -> Dataset:
    """Load the questions that `spec` selects, or the first `limit` of them.

    Args:
        spec: A `DataSpec`, a path, a list of dicts, a data frame or a Hugging Face data set.
        settings: Keys of a scenario's `[data]`, such as `columns` or `question`.
    """
    data, given = (None, spec.model_dump()) if isinstance(spec, DataSpec) else (spec, {})
    return dataset_of(data, validate(DataSpec, given | settings, "load_dataset"), limit)


def dataset_of(data: Dataset | Data | None, spec: DataSpec, limit: int | None = None) -> Dataset:
    """Read `data` with the settings of `spec`, whose own path is used for None."""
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
    path = download(spec) if spec.path.startswith(HUB) else Path(spec.path).expanduser()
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
    """Choose the name of the reader for `path`."""
    try:
        path.stat()
    except (OSError, ValueError):
        raise DataError(f"there is no file or folder {str(path)!r}: check the path") from None
    if path.name == "problems.json" or (path / "problems.json").exists():
        return "scienceqa"
    if path.is_dir():
        return "parquet" if parquet_files(path) else "images"
    with suppress(OSError), path.open("rb") as raw:
        if raw.read(23) == b"version https://git-lfs":
            raise DataError(f"{path} is a Git LFS pointer: fetch the file with git lfs pull")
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


def first_question(dataset: Dataset, spec: DataSpec) -> str:
    """Show the first question as it was read, with an indented line for each of its parts."""
    item = next(iter(dataset))
    question, answer = item.question, item.question.answer
    options = [f"{a}. {text}" for a, text in zip(ascii_uppercase, question.choices, strict=False)]
    parts = [("first id", question.id), ("question", question.text), ("hint", question.hint)]
    parts += [("option", option) for option in options]
    parts.append(("answer", options[answer] if isinstance(answer, int) else answer or "(none)"))
    for source in item.images:
        try:
            pages = prepare_images([source], spec.max_image_side, spec.pages)
            sizes = ", ".join("{} × {}".format(*page.open().size) for page in pages)
            name = source if isinstance(source, Path) else "in the row"
            parts.append(("image", f"{name}, {sizes}"))
        except InputError as error:
            parts.append(("problem", str(error)))
    parts += [("group", question.group or ""), ("problem", item.error or "")]
    parts.append(("other fields", ", ".join(question.metadata)))
    shown = ((name, one_line(text)) for name, text in parts if text)
    return "".join(
        f"\n    {name}: {text[:_SHOWN_CHARS]}{'…' if len(text) > _SHOWN_CHARS else ''}"
        for name, text in shown
    )
