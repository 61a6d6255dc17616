"""Choosing a reader for a path, and loading its questions."""

from pathlib import Path

from cusp_agents.datasets.base import Dataset, Reader
from cusp_agents.datasets.selection import FileDataset
from cusp_agents.errors import DataError
from cusp_agents.plugins import Registry
from cusp_agents.scenario.specs import DataSpec

DATASETS: Registry[Reader] = Registry(
    "data format",
    "cusp_agents.datasets",
    {
        "json": "cusp_agents.datasets.json_rows:read_json",
        "jsonl": "cusp_agents.datasets.json_rows:read_jsonl",
        "scienceqa": "cusp_agents.datasets.scienceqa:read_scienceqa",
    },
)


def load_dataset(spec: DataSpec, limit: int | None = None) -> Dataset:
    """The questions that `spec` selects, or the first `limit` of them."""
    if not spec.path:
        raise DataError("no data was named: give --data PATH, or set data.path in the scenario")
    path = Path(spec.path).expanduser()
    if spec.format == "auto":
        name = "scienceqa" if path.is_dir() or path.name == "problems.json" else "jsonl"
        spec = spec.model_copy(update={"format": name})
    return FileDataset(DATASETS.get(spec.format)(path, spec), spec, limit)
