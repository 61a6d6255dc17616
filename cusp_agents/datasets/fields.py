"""From a row's fields, under the names that people give them, to the parts of a question."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache
from hashlib import sha256

from PIL import Image as Pillow
from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.datasets.base import Draft, Row
from cusp_agents.datasets.cells import SPELT_MISSING, as_list, as_text, is_blank
from cusp_agents.datasets.pictures import IMAGE_COLUMN, IMAGE_NAMES, take_images, unshown_columns
from cusp_agents.errors import DataError, LimitError
from cusp_agents.scenario.specs import Part
from cusp_agents.support.text import encodable
from cusp_agents.support.validation import suggest

# Of the names that a row has, the first is taken.
NAMES = {
    "id": ("id", "question_id", "qid", "pid"),
    "question": ("question", "question_text", "query", "prompt"),
    "choices": ("choices", "options"),
    "hint": ("hint", "context"),
    "answer": ("answer", "correct_answer", "gold", "label", "ground_truth", "target"),
    "image": ("images", "image", "image_path", "image_paths", "image_file", "file_name"),
}
_CHOICE_COLUMN = re.compile(r"(?:(?:option|choice|answer)_?)?([a-z])|(?:option|choice)_?(\d\d?)")
_GIVES_AWAY = re.compile("lecture|solution|explanation|rationale")
_METADATA_CHARS = 200
_GAPS = SPELT_MISSING - {"N/A", "n/a", "NaN", "NULL", "null"}  # which people write as options

ColumnMap = Mapping[Part, str | list[str]]


@lru_cache(maxsize=limits.COLUMNS)
def _plain(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name.strip())
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_") or name.strip()


def plain_name(name: str) -> str:
    """A column's name in lower case with underscores: "Image Path" is "image_path"."""
    return _plain(name[:_METADATA_CHARS])


@lru_cache(maxsize=limits.COLUMNS)
def part_of(name: str) -> str | None:
    """The part of a question that a column of this plain name gives, if any."""
    if _CHOICE_COLUMN.fullmatch(name):
        return "choices"
    if IMAGE_COLUMN.fullmatch(name):
        return "image"
    return next((part for part, names in NAMES.items() if name in names), None)


def is_known(name: str) -> bool:
    """Whether a column of this plain name is part of a question, rather than metadata."""
    return part_of(name) is not None


def is_withheld(name: str) -> bool:
    """Whether a column of this plain name gives the answer away."""
    return bool(_GIVES_AWAY.search(name))


def row_id(row: Row) -> str | None:
    """The id that the row gives itself, if it is usable."""
    if len(row.fields) > limits.COLUMNS:
        return None
    fields = {plain_name(name): value for name, value in row.fields.items()}
    try:
        return _id(_take(fields, "id")) or None
    except DataError:
        return None


def draft(row: Row) -> Draft:
    """Check `row` and sort its fields. The message of a `DataError` leaves out the place."""
    if row.problem:
        raise DataError(row.problem)
    fields = plain_fields(row.fields)
    _id(_take(fields, "id"))
    text = as_text(_take(fields, "question"), "the question")
    if not text and not row.text_in_image:
        raise DataError(
            "the row has no question: give it in a field named 'question', "
            "or name its field in data.columns.question"
        )
    hint = as_text(_take(fields, "hint"), "the hint")
    remarks: list[str] = []
    if hint in SPELT_MISSING:
        remarks.append(f"the hint {hint} was read as no hint")
        hint = ""
    given = _take(fields, "choices")
    choices = listed_choices(_choice_columns(fields, remarks) if is_blank(given) else given)
    # A screenshot holds all the images that its question numbers.
    images = take_images(fields, "" if row.text_in_image else "\n".join([text, hint, *choices]))
    answer = _take(fields, "answer")
    group = _group(fields.get("group"))  # it stays in the metadata too, as a filter
    spare = {name: value for name, value in fields.items() if name != "group"}
    unshown = unshown_columns(spare, images)
    return Draft(text, choices, hint, answer, images, _metadata(fields), group, remarks, unshown)


def plain_fields(given: Mapping[str, object]) -> dict[str, object]:
    """A row's fields by their plain names."""
    if len(given) > limits.COLUMNS:
        raise LimitError(f"the row has over {limits.COLUMNS:,} fields: remove those not needed")
    fields: dict[str, object] = {}
    for name, value in given.items():
        plain = plain_name(name)
        if plain in fields and is_known(plain):
            raise DataError(f"two fields are named {plain!r}: keep one")
        fields.setdefault(plain, value)
    return fields


def _take(fields: dict[str, object], part: str) -> object:
    for name in NAMES[part]:
        if name in fields:
            return fields.pop(name)
    return None


def _whole(value: object) -> object:
    """A table with gaps turns 7 into 7.0."""
    return int(value) if isinstance(value, float) and value % 1 == 0 else value


def _id(value: object) -> str:
    text = as_text(_whole(value), "the id")
    if len(text) > limits.ID_CHARS:
        raise LimitError(f"the id is over {limits.ID_CHARS} characters: shorten it")
    return text


def _group(value: object) -> str | None:
    """A picture can stand for its group, so a long value is replaced by its hash."""
    if is_blank(value):
        return None
    text = str(value.tobytes() if isinstance(value, Pillow.Image) else _whole(value))
    text = encodable(text.strip())
    return text if len(text) <= limits.ID_CHARS else sha256(text.encode()).hexdigest()


def in_order(columns: Mapping[str, object]) -> list[object] | None:
    """The values of columns labelled A, B, C or 1, 2, 3 (or from 0), as far as those run."""
    for labels in ("abcdefghijklmnopqrstuvwxyz", map(str, range(100)), map(str, range(1, 100))):
        values = []
        for label in labels:
            if label not in columns:
                break
            values.append(columns[label])
        if len(values) >= 2:
            return values
    return None


def _choice_columns(fields: dict[str, object], remarks: list[str]) -> list[object]:
    """A question with fewer options than columns has gaps at the end, perhaps spelt out."""
    matches = filter(None, map(_CHOICE_COLUMN.fullmatch, fields))
    names = in_order({found[1] or str(int(found[2])): found[0] for found in matches}) or []
    values = [fields.pop(str(name)) for name in names]
    gold = str(next((fields[name] for name in NAMES["answer"] if name in fields), "")).strip()
    while values and (is_blank(values[-1]) or str(values[-1]) in _GAPS):
        if not is_blank(values[-1]):
            if gold in (values[-1], chr(ord("A") + len(values) - 1)):
                break
            remarks[:] = [f"a last option of {values[-1]} was read as no option"]
        values.pop()
    return values


def listed_choices(given: object) -> list[str]:
    """The options in a list, a list written out, or an object of them by label."""
    if isinstance(given, Mapping) and isinstance(given.get("text"), list):
        given = given["text"]  # with a list of labels beside it
    elif isinstance(given, Mapping):
        labelled = in_order({plain_name(str(label)): text for label, text in given.items()})
        given = labelled if labelled and len(labelled) == len(given) else given
    values = as_list(given, "the choices", separators="|\n;")
    if values == [given]:
        raise DataError('the choices are not a list: write ["cat", "dog"] or cat|dog')
    while values and is_blank(values[-1]):
        values.pop()
    if len(values) > limits.OPTIONS:
        raise LimitError(f"{len(values):,} options are over the limit of {limits.OPTIONS}")
    choices = [as_text(value, f"option {index + 1}") for index, value in enumerate(values)]
    if "" in choices:
        raise DataError(f"option {choices.index('') + 1} is empty: fill it in or close the gap")
    return choices


def _metadata(fields: Mapping[str, object]) -> dict[str, JsonValue]:
    kept: dict[str, JsonValue] = {}
    for name, value in fields.items():
        if not name or name in IMAGE_NAMES or is_withheld(name) or is_blank(value):
            continue
        if isinstance(value, str):
            if len(value) <= _METADATA_CHARS:
                kept[name] = value.strip()
        elif isinstance(value, int | float) and abs(value) < 2**63:
            kept[name] = value
        elif isinstance(value, date):
            kept[name] = as_text(value, name)
    return kept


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


def apply_columns(row: Row, columns: ColumnMap, question: str | None = None) -> Row:
    """Rename a row's own columns to ours, and give it `question` if it has none."""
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
