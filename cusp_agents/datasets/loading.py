"""Choosing a reader for a path, and loading its questions."""

import glob
from itertools import islice
from pathlib import Path

from cusp_agents.datasets.base import Dataset, Reader
from cusp_agents.datasets.json_values import json_lines
from cusp_agents.datasets.selection import FileDataset
from cusp_agents.datasets.text import open_text
from cusp_agents.errors import DataError, MissingExtra
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.plugins import Registry
from cusp_agents.support.text import one_line

DATASETS: Registry[Reader] = Registry(
    "data format",
    "cusp_agents.datasets",
    {
        "csv": "cusp_agents.datasets.csv_rows:read_csv",
        "json": "cusp_agents.datasets.json_rows:read_json",
        "jsonl": "cusp_agents.datasets.json_rows:read_jsonl",
        "llava": "cusp_agents.datasets.llava:read_llava",
        "parquet": "cusp_agents.datasets.parquet:read_parquet",
        "scienceqa": "cusp_agents.datasets.scienceqa:read_scienceqa",
    },
)

_HUB = "hf://datasets/"
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}


def load_dataset(spec: DataSpec, limit: int | None = None) -> Dataset:
    """The questions that `spec` selects, or the first `limit` of them."""
    if not spec.path:
        raise DataError("no data was named: give --data PATH, or set data.path in the scenario")
    path = _download(spec) if spec.path.startswith(_HUB) else Path(spec.path).expanduser()
    if spec.format == "auto":
        spec = spec.model_copy(update={"format": _format_of(path, spec)})
    return FileDataset(DATASETS.get(spec.format)(path, spec), spec, limit)


def _format_of(path: Path, spec: DataSpec) -> str:
    try:
        path.stat()
    except (OSError, ValueError):
        raise DataError(f"there is no file or folder {str(path)!r}: check the path") from None
    if path.name == "problems.json" or (path / "problems.json").exists():
        return "scienceqa"
    if path.is_dir():
        if not any(path.glob("*.parquet")) and not any(path.glob("*/*.parquet")):
            raise DataError(f"{path} has no problems.json and no Parquet file: name a data file")
        return "parquet"
    if known := _BY_SUFFIX.get(path.suffix.lower()):
        return known
    with open_text(path, spec.encoding) as file:
        head = file.read(4096).lstrip("\ufeff \t\n")
    if path.suffix.lower() in (".jsonl", ".ndjson") and not head.startswith("["):
        return "jsonl"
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
