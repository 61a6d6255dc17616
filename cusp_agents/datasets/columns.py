"""The column map: a row's own names for the parts of a question, turned into ours."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from cusp_agents.datasets.base import Row
from cusp_agents.datasets.cells import is_blank
from cusp_agents.datasets.fields import NAMES, part_of, plain_fields, plain_name
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import Part
from cusp_agents.support.validation import suggest

ColumnMap = Mapping[Part, str | list[str]]


def named_columns(columns: ColumnMap) -> dict[str, list[str]]:
    """The plain names that `columns` gives for each part."""
    return {
        part: [plain_name(name) for name in ([names] if isinstance(names, str) else names)]
        for part, names in columns.items()
    }


def refuse_missing(columns: ColumnMap, present: Collection[str], source: str) -> None:
    """Raise `DataError` if the map names a column that no row has."""
    for part, names in named_columns(columns).items():
        for name in names:
            if name not in present:
                raise DataError(
                    f"data.columns.{part} names {name!r}, which is no column of {source}; "
                    + suggest(name, sorted(present)[:30])
                )


def mapped(row: Row, columns: ColumnMap, question: str | None = None) -> Row:
    """`row` with the map applied, and with `question` if it has none of its own."""
    if row.problem or not (columns or question):
        return row
    try:
        given = plain_fields(row.fields)
    except DataError as error:
        return replace(row, problem=str(error))
    named = named_columns(columns)
    # A column that identifies or groups the rows may have another job as well.
    used = {name for part in named.keys() - {"id", "group"} for name in named[part]}
    fields = {k: v for k, v in given.items() if k not in used and part_of(k) not in named}
    for part, names in named.items():
        values = [given.get(name) for name in names]
        if len(values) == 1:
            fields[part] = values[0]
        else:
            prefix = "option" if part == "choices" else part
            fields |= {f"{prefix}_{number}": value for number, value in enumerate(values, 1)}
    if question and all(is_blank(fields.get(name)) for name in NAMES["question"]):
        fields["question"] = question
    return replace(row, fields=fields)
