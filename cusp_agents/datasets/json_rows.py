"""Questions in JSON: a user's own, LLaVA's conversations, and ScienceQA's official layout."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from pydantic import JsonValue

from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.fields import NAMES, plain_name
from cusp_agents.datasets.pictures import Folder
from cusp_agents.datasets.text import json_document, json_lines
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import DataSpec
from cusp_agents.support.validation import suggest

_CLOSING = re.compile(r"\nAnswer with the option's letter[^\n]*$")


def read_jsonl(path: Path, spec: DataSpec) -> Source:
    """Read one question from each line."""
    notes: list[str] = []

    def rows() -> Iterator[Row]:
        for line in json_lines(path, spec.encoding, notes):
            place = f"{path}, line {line.line}"
            if line.error:
                yield Row(place, problem=line.error.removeprefix(f"{place}: "))
            else:
                yield _row(place, line.value)

    return Source([path], rows, path.parent, notes=notes)


def read_json(path: Path, spec: DataSpec) -> Source:
    """Read a list of questions, perhaps under one key, or an object of questions by id."""
    notes: list[str] = []
    entries = _entries(path, json_document(path, spec.encoding, notes))
    return Source([path], lambda: iter(entries), path.parent, notes=notes)


def _row(place: str, value: JsonValue) -> Row:
    """The row for one JSON value, which has to be an object."""
    if isinstance(value, dict):
        return Row(place, value)
    return Row(place, problem='the row is not an object: write {"question": ...}')


def _entries(path: Path, document: JsonValue) -> list[Row]:
    """The rows of a JSON document."""
    if isinstance(document, dict):
        if any(plain_name(name) in NAMES["question"] for name in document):
            return [Row(str(path), document)]
        lists = [value for value in document.values() if isinstance(value, list)]
        if not lists:
            return [
                _row(f"{path}, entry {key[:80]!r}", _with_id(key, value))
                for key, value in document.items()
            ]
        lists = [value for value in lists if value and isinstance(value[0], dict)]
        if len(lists) == 1:
            document = lists[0]
    if not isinstance(document, list):
        raise DataError(f'{path} is not one list of questions: write [{{"question": ...}}, ...]')
    return [_row(f"{path}, entry {n}", value) for n, value in enumerate(document, 1)]


def _with_id(key: str, value: JsonValue) -> JsonValue:
    if isinstance(value, dict) and "id" not in map(plain_name, value):
        return {"id": key, **value}
    return value


def read_llava(path: Path, spec: DataSpec) -> Source:
    """Read the first turn of each conversation as a question, and the second as its answer."""
    notes: list[str] = []
    rows = [_conversation(row) for row in _entries(path, json_document(path, spec.encoding, notes))]
    folders = (f"images/{spec.split}", "images", "")
    return Source([path], lambda: iter(rows), path.parent, folders, notes=notes)


def _conversation(row: Row) -> Row:
    fields = dict(row.fields)
    turns = fields.pop("conversations", None)
    texts = (
        [t.get("value") for t in turns if isinstance(t, dict)] if isinstance(turns, list) else []
    )
    if row.problem or not texts or not isinstance(texts[0], str):
        return replace(row, problem=row.problem or "the entry has no conversation: add one")
    prompt = _CLOSING.sub("", texts[0].replace("\r\n", "\n").replace("<image>", "").strip())
    text, choices = _split_choices(prompt)
    hint = ""
    if text.startswith("Context: ") and "\n" in text:
        # Nothing marks where the context ends, so the question is taken to be the last line.
        hint, _, text = text.removeprefix("Context: ").rpartition("\n")
    answer = texts[1] if len(texts) > 1 else None
    parts = {"question": text, "hint": hint, "choices": choices, "answer": answer}
    return replace(row, fields=fields | parts)


def _split_choices(prompt: str) -> tuple[str, list[str]]:
    text, _, rest = prompt.rpartition("\nA. ")
    choices = []
    for letter in ascii_uppercase[1:]:
        choice, found, rest = rest.partition(f"\n{letter}. ")
        choices.append(choice)
        if not found:
            break
    return (text, choices) if text and len(choices) > 1 else (prompt, [])


def read_scienceqa(path: Path, spec: DataSpec) -> Source:
    """Read the questions of `spec.split`. `path` is problems.json or its folder."""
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
