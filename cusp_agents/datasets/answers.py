"""Gold answers, which files give as a letter, a number from 0 or 1, or the option's text."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from pydantic_core import to_jsonable_python

from cusp_agents import limits
from cusp_agents.datasets.cells import as_list
from cusp_agents.errors import DataError, LimitError
from cusp_agents.replies.objects import checked
from cusp_agents.support.text import one_line

AnswerFormat = Literal["auto", "letter", "text", "index0", "index1", "object"]

_LETTER = re.compile(r"(?:option )?[(\[]?([a-z])(?:[)\].:]+(?: (.+))?)?")
_WHOLE = re.compile(r"\+?([0-9]{1,9})(?:[.,]0{1,2})?")
_DECIMAL = re.compile(r"[+-]?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_QUOTED_LIST = re.compile(r"""\s*\[\s*["']""")
_WORDS = {
    "letter": "an option's letter",
    "text": "an option's text",
    "index0": "an option's number counted from 0",
    "index1": "an option's number counted from 1",
}


@dataclass(frozen=True)
class AnswerKey:
    """How one file gives its answers. `note` says what was assumed, if anything was."""

    format: AnswerFormat = "auto"
    base: Literal["index0", "index1"] = "index0"  # of numbers, when the format is "auto"
    preferred: AnswerFormat = "auto"  # for a value that can be read in two ways
    note: str | None = None

    def resolve(self, value: object, choices: Sequence[str] = ()) -> int | str | None:
        """The gold option's 0-based index; without `choices` the gold text; None if unlabelled.

        With "auto", a JSON integer counts from `base`, and a string is a letter, an option's text
        or such a number. Raises `DataError` if the value names no option, or could name two.
        """
        if self.format == "object":
            return _gold_object(value)
        if not choices:
            return next(iter(_golds(value)), None)
        if not (text := _as_text(value)):
            return None
        readings = _readings(text, choices)
        allowed = ["letter", "text", self.base] if self.format == "auto" else [self.format]
        found = {form: readings[form] for form in allowed if form in readings}
        if self.preferred in found:
            return found[self.preferred]
        if self.base in found and type(value) is int:
            return found[self.base]
        if len(set(found.values())) == 1:
            return found.popitem()[1]
        shown = f"the answer {text[:80]!r}"
        if found:
            ways = " or ".join(_WORDS[form] for form in found)
            raise DataError(f"{shown} could be {ways}: set answer_format to {' or '.join(found)}")
        expected = _WORDS.get(self.format, f"a letter, a text or a number from {self.base[-1]}")
        remedy = f", or set answer_format to {next(iter(readings))}" if readings else ""
        raise DataError(
            f"{shown}, read as {expected}, names none of the {len(choices)} options: "
            f"correct it{remedy}"
        )


def further_golds(value: object, choices: Sequence[str] = ()) -> list[str]:
    """The accepted answers of a free-form question beside the one that `resolve` gives."""
    return [] if choices or isinstance(value, Mapping) else _golds(value)[1:]


def _gold_object(value: object) -> str | None:
    """The JSON of a gold object, which a spreadsheet holds as text."""
    if not isinstance(value, Mapping) and not _as_text(value):
        return None
    try:
        gold = to_jsonable_python(json.loads(value) if isinstance(value, str) else value)
        if isinstance(gold, dict):
            return checked(gold) if gold else None
        raise ValueError("it has no fields")
    except (ValueError, RecursionError) as error:
        raise DataError(f'the answer is no gold object ({error}): write {{"total": 5}}') from None


def _golds(value: object) -> list[str]:
    # "[1, 2]" is one answer; "['a', 'b']" is how a spreadsheet holds two.
    several = isinstance(value, list) or (isinstance(value, str) and _QUOTED_LIST.match(value))
    given = as_list(value, "the accepted answers") if several else [value]
    if len(given) > limits.SAMPLES:
        raise LimitError(f"the row has over {limits.SAMPLES:,} accepted answers: give fewer")
    return list(dict.fromkeys(filter(None, map(_as_text, given))))


class AnswerSurvey:
    """Works out how a file gives its answers: `add` each of them, then take the `key`."""

    def __init__(self) -> None:
        self._fits: Counter[str] = Counter()
        self._only: Counter[str] = Counter()  # numbers that fit one base and are no option's text

    def add(self, value: object, choices: Sequence[str]) -> None:
        """Take one row's answer into account."""
        try:
            text = _as_text(value)
        except DataError:
            return
        readings = _readings(text, choices) if text and choices else {}
        self._fits.update(readings.keys())
        if len(readings) == 1:
            self._only.update(readings.keys())

    def key(self) -> AnswerKey:
        """The reading that fits the most answers."""
        fits = self._fits
        base: Literal["index0", "index1"] = "index0"
        if fits["index1"] > fits["index0"]:
            base = "index1"
        forms: list[AnswerFormat] = [base, "letter", "text"]
        best, second, _ = sorted(forms, key=lambda form: -fits[form])
        # A tie is left to each value, which is refused if its two readings differ.
        preferred = best if fits[best] > fits[second] else "auto"
        if not fits[base] or (preferred == "text" and not self._only[base]):
            return AnswerKey("auto", base, preferred)
        other = "index1" if base == "index0" else "index0"
        doubt = "" if fits[base] > fits[other] else ", though as many fit counting from 1"
        note = (
            f"Answers given as numbers were counted from {base[-1]}{doubt}; "
            f"if they count from {other[-1]}, set answer_format to {other}"
        )
        return AnswerKey("auto", base, preferred, note)


def _as_text(value: object) -> str:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | int | float | Decimal):
        remedy = ", or give a schema for objects" * isinstance(value, Mapping)
        raise DataError(
            f"the answer is not one letter, number or text: give a single answer{remedy}"
        )
    text = str(value).strip()
    if len(text) > limits.TEXT_CHARS:
        raise LimitError(f"the answer is over {limits.TEXT_CHARS:,} characters: shorten it")
    return text


def _fold(text: str) -> str:
    return one_line(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


def _readings(text: str, choices: Sequence[str]) -> dict[str, int]:
    """The option that `text` names in each format that it fits."""
    folded = _fold(text)
    readings = {}
    if (index := _by_text(text, choices)) is not None:
        readings["text"] = index
    if letter := _LETTER.fullmatch(folded):
        index = ord(letter[1]) - ord("a")
        if index < len(choices) and letter[2] in (None, _fold(choices[index])):
            readings["letter"] = index
    if number := _WHOLE.fullmatch(folded):
        for base in (0, 1):
            if 0 <= int(number[1]) - base < len(choices):
                readings[f"index{base}"] = int(number[1]) - base
    return readings


def _by_text(text: str, choices: Sequence[str]) -> int | None:
    """The exact text; failing that, the one option that differs only in case, spacing or zeros."""
    if text in choices:
        return choices.index(text)
    wanted = _loosely(text)
    close = [index for index, choice in enumerate(choices) if _loosely(choice) == wanted]
    return close[0] if len(close) == 1 else None


def _loosely(text: str) -> str | Decimal:
    folded = _fold(text).removesuffix(".")
    return Decimal(folded) if _DECIMAL.fullmatch(folded) else folded
