"""A user's own questions, as JSON Lines or as one JSON document."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import JsonValue

from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.fields import NAMES, plain_name
from cusp_agents.datasets.json_values import json_document, json_lines
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import DataSpec


def read_jsonl(path: Path, spec: DataSpec) -> Source:
    """One question on each line."""
    notes: list[str] = []

    def rows() -> Iterator[Row]:
        for line in json_lines(path, spec.encoding, notes):
            place = f"{path}, line {line.line}"
            if line.error:
                yield Row(place, problem=line.error.removeprefix(f"{place}: "))
            else:
                yield json_row(place, line.value)

    return Source([path], rows, path.parent, notes=notes)


def read_json(path: Path, spec: DataSpec) -> Source:
    """A list of questions, perhaps under one key, or an object of questions by id."""
    notes: list[str] = []
    entries = json_entries(path, json_document(path, spec.encoding, notes))
    return Source([path], lambda: iter(entries), path.parent, notes=notes)


def json_row(place: str, value: JsonValue) -> Row:
    """The row for one JSON value, which has to be an object."""
    if isinstance(value, dict):
        return Row(place, value)
    return Row(place, problem='the row is not an object: write {"question": ...}')


def json_entries(path: Path, document: JsonValue) -> list[Row]:
    """The rows of a JSON document."""
    if isinstance(document, dict):
        if any(plain_name(name) in NAMES["question"] for name in document):
            return [Row(str(path), document)]
        lists = [value for value in document.values() if isinstance(value, list)]
        if not lists:
            return [
                json_row(f"{path}, entry {key[:80]!r}", _with_id(key, value))
                for key, value in document.items()
            ]
        lists = [value for value in lists if value and isinstance(value[0], dict)]
        if len(lists) == 1:
            document = lists[0]
    if not isinstance(document, list):
        raise DataError(f'{path} is not one list of questions: write [{{"question": ...}}, ...]')
    return [json_row(f"{path}, entry {n}", value) for n, value in enumerate(document, 1)]


def _with_id(key: str, value: JsonValue) -> JsonValue:
    if isinstance(value, dict) and "id" not in map(plain_name, value):
        return {"id": key, **value}
    return value
