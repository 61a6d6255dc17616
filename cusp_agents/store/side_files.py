"""The files beside a run's traces whose lines each state their version."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from cusp_agents.errors import RunError
from cusp_agents.records import Record
from cusp_agents.store.files import complete_lines

Line = TypeVar("Line", bound=Record)


def stored_lines(
    path: Path, kind: type[Line], report: Callable[[str], None], remedy: str
) -> Iterator[Line]:
    """The lines of the file `path`, oldest first. A damaged one is reported and passed over."""
    known = kind.model_fields["version"].default
    for offset, line in complete_lines(path):
        try:
            values = json.loads(line)
            if (version := values["version"]) <= known:
                yield kind.model_validate(values, extra="ignore")
        except (ValueError, KeyError, TypeError, RecursionError):
            report(f"{path.name} has a damaged line at byte {offset}: {remedy}")
            continue
        if version > known:
            raise RunError(
                f"{path} has {path.stem} of version {version}, and this release reads up to "
                f"{known}: upgrade cusp-agents"
            )
