"""Data sets: ScienceQA, MMMU-Pro and users' own files. `docs/data.md` describes the formats."""

from cusp_agents.datasets.base import Dataset, Item, Reader, Row, Source
from cusp_agents.datasets.loading import DATASETS, load_dataset

__all__ = ["DATASETS", "Dataset", "Item", "Reader", "Row", "Source", "load_dataset"]
