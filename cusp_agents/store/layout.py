"""Where things are in a run folder."""

import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from cusp_agents.errors import RunError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Layout:
    """The paths of one run. No text from a data set becomes part of a path."""

    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "run.json"

    @property
    def traces(self) -> Path:
        return self.root / "traces.jsonl"

    @property
    def index(self) -> Path:
        return self.root / "index.jsonl"

    @property
    def labels(self) -> Path:
        return self.root / "labels.jsonl"

    @property
    def counterfactuals(self) -> Path:
        return self.root / "counterfactuals.jsonl"

    @property
    def labels_lock(self) -> Path:
        return self.root / ".labels.lock"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def calls(self) -> Path:
        return self.root / "calls"

    def events(self, item: str) -> Path:
        name = sha256(item.encode()).hexdigest()[:32]
        return self.calls / name[:2] / f"{name}.jsonl"

    def image(self, digest: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise RunError(f"{digest[:80]!r} is not the hash of an image")
        return self.root / "images" / digest[:2] / f"{digest}.png"
