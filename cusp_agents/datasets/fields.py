"""From a row's fields, under the names that people give them, to the parts of a question."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256

from PIL import Image as Pillow
from pydantic import JsonValue

from cusp_agents import limits
from cusp_agents.backends.image_sources import is_inline
from cusp_agents.datasets.base import Row
from cusp_agents.datasets.cells import SPELT_MISSING, as_list, as_text, is_blank
from cusp_agents.errors import DataError, LimitError
from cusp_agents.support.text import encodable

# Of the names that a row has, the first is taken.
NAMES = {
    "id": ("id", "question_id", "qid", "pid"),
    "question": ("question", "question_text", "query", "prompt"),
    "choices": ("choices", "options"),
    "hint": ("hint", "context"),
    "answer": ("answer", "correct_answer", "gold", "label", "ground_truth", "target"),
    "image": ("images", "image", "image_path", "image_paths", "image_file", "file_name"),
}
NAMES["image"] += ("decoded_image", "image_bytes", "image_base64", "image_b64")
IMAGE_MARKER = re.compile(r"<image[ _]?([0-9]{1,4})>")
_CHOICE_COLUMN = re.compile(r"(?:(?:option|choice|answer)_?)?([a-z])|(?:option|choice)_?(\d\d?)")
_IMAGE_COLUMN = re.compile(r"image_?(\d\d?)")
_GIVES_AWAY = re.compile("lecture|solution|explanation|rationale")
_METADATA_CHARS = 200
_GAPS = SPELT_MISSING - {"N/A", "n/a", "NaN", "NULL", "null"}  # which people write as options

ImageReference = str | bytes | Pillow.Image


@dataclass(frozen=True)
class Draft:
    """A question whose answer and images are still as the file gives them."""

    text: str = ""
    choices: list[str] = field(default_factory=list)
    hint: str = ""
    answer: object = None
    images: list[ImageReference] = field(default_factory=list)
    metadata: dict[str, JsonValue] = field(default_factory=dict)
    group: str | None = None
    remarks: list[str] = field(default_factory=list)  # what had to be assumed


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
    if _IMAGE_COLUMN.fullmatch(name):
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
    images = _images(fields)
    bound = images and not row.text_in_image  # a screenshot holds all of a question's images
    for number in IMAGE_MARKER.findall("\n".join([text, hint, *choices])) if bound else ():
        if not 1 <= int(number) <= len(images):
            raise DataError(f"<image {number}> is mentioned, but the row has {len(images)} images")
    answer = _take(fields, "answer")
    group = _group(fields.get("group"))  # it stays in the metadata too, as a filter
    return Draft(text, choices, hint, answer, images, _metadata(fields), group, remarks)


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
    return next((fields.pop(name) for name in NAMES[part] if name in fields), None)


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


def _images(fields: dict[str, object]) -> list[ImageReference]:
    given = [fields.pop(name) for name in NAMES["image"] if name in fields]
    given = [
        value
        for value in given
        if not is_blank(value) and not (isinstance(value, list) and not value)
    ]
    if not given and not any(map(_IMAGE_COLUMN.fullmatch, fields)):
        given = [value for value in fields.values() if _is_picture(value)]  # under any name
        if len(given) > 1:
            raise DataError("several fields hold pictures: name yours in data.columns.image")
    # A picture that is in the row needs no file, so it goes before its path.
    first = next(filter(_is_picture, given), given[0] if given else None)
    values = [first] if _is_picture(first) else as_list(first, "the images", separators="|\n;")
    columns = sorted(
        (int(found[1]), found[0]) for found in map(_IMAGE_COLUMN.fullmatch, fields) if found
    )
    values += [fields.pop(name) for _, name in columns]
    if len(values) > limits.IMAGES_PER_QUESTION:
        values = [value for value in values[: limits.COLUMNS] if not is_blank(value)]
    if len(values) > limits.IMAGES_PER_QUESTION:
        raise LimitError(f"the row has over {limits.IMAGES_PER_QUESTION} images: use fewer")
    return [image for value in values if (image := image_reference(value)) is not None]


def _is_picture(value: object) -> bool:
    """Whether `value` is a picture itself, rather than a path."""
    if isinstance(value, Mapping):
        return isinstance(value.get("bytes"), bytes)
    if isinstance(value, str):
        return is_inline(value.lstrip()) and (
            value[:5].lower() != "data:" or ";base64," in value[:99]
        )
    return isinstance(value, Pillow.Image)


def image_reference(value: object) -> ImageReference | None:
    """The path or the bytes in an image field, which Hugging Face writes as {bytes, path}."""
    if isinstance(value, Mapping) and ("bytes" in value or "path" in value):
        value = value.get("bytes") or value.get("path")
    if is_blank(value):
        return None
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes | Pillow.Image):
        return value
    raise DataError("an image is not a path: give the name of its file")


def _metadata(fields: Mapping[str, object]) -> dict[str, JsonValue]:
    kept: dict[str, JsonValue] = {}
    for name, value in fields.items():
        if not name or is_withheld(name) or is_blank(value):
            continue
        if isinstance(value, str):
            if len(value) <= _METADATA_CHARS:
                kept[name] = value.strip()
        elif isinstance(value, int | float) and abs(value) < 2**63:
            kept[name] = value
    return kept
