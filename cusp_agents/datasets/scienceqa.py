"""ScienceQA in its official layout: problems.json, pid_splits.json and a folder of images."""

from collections.abc import Iterator
from pathlib import Path

from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.folders import Folder
from cusp_agents.datasets.json_values import json_document
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.validation import suggest


def read_scienceqa(path: Path, spec: DataSpec) -> Source:
    """The questions of `spec.split`. `path` is problems.json or its folder."""
    home = path if path.is_dir() else path.parent
    folder = Folder(home, spec.allow_outside)
    files = [folder.checked(home / "problems.json") if path.is_dir() else path]
    notes: list[str] = []
    document = json_document(files[0], spec.encoding, notes)
    if not isinstance(document, dict):
        raise DataError(f"{files[0]} is not ScienceQA's object of problems by id")
    problems = document

    splits: dict[str, list[str]] = {}
    if (home / "pid_splits.json").exists():
        files.append(folder.checked(home / "pid_splits.json"))
        listed = json_document(files[1], spec.encoding)
        for name, ids in listed.items() if isinstance(listed, dict) else ():
            splits[name] = [str(id) for id in ids] if isinstance(ids, list) else []
    else:
        for id, problem in problems.items():
            split = problem.get("split") if isinstance(problem, dict) else None
            splits.setdefault(str(split or spec.split), []).append(id)
    if not splits.get(spec.split):
        remedy = suggest(spec.split, [name for name, ids in splits.items() if ids])
        raise DataError(f"{files[-1]} has no questions in the split {spec.split!r}; {remedy}")

    def rows() -> Iterator[Row]:
        for id in splits[spec.split]:
            place, problem = f"{files[0]}, problem {id[:80]}", problems.get(id)
            if not isinstance(problem, dict):
                yield Row(
                    place, {"id": id}, "the split lists this id, but there is no such problem"
                )
                continue
            image = problem.get("image")
            if isinstance(image, str) and image.strip():
                image = f"{problem.get('split') or spec.split}/{id}/{image.strip()}"
            yield Row(place, {**problem, "id": id, "image": image})

    return Source(files, rows, home, ("images", ""), "index0", notes)
