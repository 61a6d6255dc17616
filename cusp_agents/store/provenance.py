"""Whether what makes the draws is still what it was: users' code, models' weights, images."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from cusp_agents.records import ModelInfo

OVERRIDE = "go on regardless with --allow-changes"


def edited_code(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Each part whose code differs. One that either side did not record is no change."""
    edited = (part for part, digest in now.items() if before.get(part, digest) != digest)
    return [f"the code of {part} was edited" for part in edited]


def other_weights(before: Sequence[ModelInfo], now: Sequence[ModelInfo]) -> list[str]:
    """Each model whose name stands for other weights than it did."""
    known = {(m.backend, m.model, m.revision) for m in before if m.revision}
    names = {entry[:2] for entry in known}
    return [
        f"there is another revision of '{m.model}' (it is now {m.revision[:12]})"
        for m in now
        if m.revision and (m.backend, m.model) in names
        if (m.backend, m.model, m.revision) not in known
    ]


def file_digest(source: object) -> str:
    """A hash of an image file's bytes; empty if it is gone, or is held in the data itself."""
    if not isinstance(source, str | Path):
        return ""
    try:
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return ""
