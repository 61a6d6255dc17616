"""A file of labels: rows as in a data set, of which only the id is needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from cusp_agents.datasets.base import Row, Source
from cusp_agents.datasets.fields import NAMES, draft, part_of, plain_fields, row_id
from cusp_agents.datasets.json_values import json_document
from cusp_agents.datasets.loading import DATASETS, Data, format_of
from cusp_agents.datasets.memory import read_objects
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import DataSpec


@dataclass(frozen=True)
class LabelRow:
    """One row. `text` and `choices` are empty unless it repeats the question."""

    place: str
    id: str
    answer: object
    has_answer: bool  # the field is there, though it may be blank
    fields: dict[str, JsonValue]
    text: str
    choices: list[str]


def _source(labels: Data) -> Source:
    # A header that has an id, under any of its names, needs no question.
    spec = DataSpec().model_copy(update={"columns": {"id": list(NAMES["id"])}})
    if not isinstance(labels, str | Path):
        return read_objects(labels, DataSpec(path=f"the {type(labels).__name__}"))
    path = Path(labels).expanduser()
    form = format_of(path, spec)
    document = json_document(path) if form == "json" else None
    if isinstance(document, dict) and not any(
        isinstance(v, dict | list) for v in document.values()
    ):
        by_id = [{"id": id, "answer": answer} for id, answer in document.items()]
        rows = [Row(str(path), row) for row in ([document] if "id" in document else by_id)]
        return Source([path], lambda: iter(rows), path.parent)
    try:
        return DATASETS.get(form)(path, spec)
    except DataError as error:
        if "has no header" in str(error):
            raise DataError(f"{path} has no header with a column 'id': add one") from None
        raise


def _read(row: Row, fallback_id: str) -> LabelRow:
    given = plain_fields(row.fields)
    kept = {name: value for name, value in given.items() if part_of(name) != "image"}
    parts = draft(replace(row, fields=kept, text_in_image=True))
    # A data set's rows without ids are named by their places, which their texts then confirm.
    if not (id := row_id(row) or (parts.text and fallback_id)):
        raise DataError("the row has no id: give it in a field named 'id'")
    fields = parts.metadata | ({"group": parts.group} if parts.group else {})
    has_answer = any(name in given for name in NAMES["answer"])
    return LabelRow(row.place, id, parts.answer, has_answer, fields, parts.text, parts.choices)


def label_rows(labels: Data, notes: list[str]) -> Iterator[LabelRow]:
    """Each row of a file in any format of data sets, or of {"id": answer}. Adds to `notes`."""
    source = _source(labels)
    for number, row in enumerate(source.rows(), 1):
        try:
            yield _read(row, f"row-{number}")
        except DataError as error:
            raise DataError(f"{row.place}: {error}") from None
    notes += source.notes
