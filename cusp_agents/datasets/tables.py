"""What CSV files and spreadsheets share: a header under some title rows, and then records."""

from collections.abc import Sequence

from cusp_agents import limits
from cusp_agents.datasets.base import Row
from cusp_agents.datasets.columns import named_columns
from cusp_agents.datasets.fields import NAMES, is_known, plain_name
from cusp_agents.errors import DataError, LimitError
from cusp_agents.scenario.specs import DataSpec

TITLE_ROWS = 50  # searched for the header


def header_names(cells: Sequence[str]) -> list[str]:
    """The plain names of a row's cells, if it were the header."""
    return [plain_name(cell) for cell in cells[: limits.COLUMNS + 1]]


def _mapped(spec: DataSpec) -> set[str]:
    return {name for names in named_columns(spec.columns).values() for name in names}


def is_read(name: str, spec: DataSpec) -> bool:
    """Whether the column of this plain name becomes part of a question."""
    return is_known(name) or name in _mapped(spec)


def header_score(names: Sequence[str], spec: DataSpec) -> int:
    """How many of `names` are read, or 0 if they cannot be the header."""
    needed = {*NAMES["question"], *_mapped(spec), *(NAMES["image"] if spec.question else ())}
    return 0 if needed.isdisjoint(names) else sum(is_read(name, spec) for name in set(names))


def no_header(source: object) -> DataError:
    """The error for a table in which no row can be the header."""
    return DataError(
        f"{source} has no header with a column 'question': add one, or name yours in "
        "data.columns.question, or give every row one question in data.question"
    )


def check_header(source: object, names: Sequence[str], spec: DataSpec) -> None:
    """Refuse a header that is too wide, or that has a column which we read twice."""
    if len(names) > limits.COLUMNS:
        raise LimitError(f"{source} has over {limits.COLUMNS:,} columns: remove those not needed")
    for name in names:
        if is_read(name, spec) and names.count(name) > 1:
            raise DataError(f"{source} has two columns named {name!r}: keep one")


def table_row(
    place: str, names: list[str], cells: Sequence[str], problem: str | None = None
) -> Row | None:
    """A record's row; None if it is empty or repeats the header."""
    empty = not any(cell.strip() for cell in cells)
    if not problem and (empty or header_names(cells[: len(names)]) == names):
        return None
    return Row(
        place, {name: cell for name, cell in zip(names, cells, strict=False) if name}, problem
    )
