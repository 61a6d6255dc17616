"""Gold answers. A file is surveyed for how it gives them, and each is then read by that key."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, Literal

from cusp_agents.datasets import golds
from cusp_agents.datasets.base import Draft
from cusp_agents.datasets.golds import Gold, gold_text
from cusp_agents.errors import DataError
from cusp_agents.records import Question
from cusp_agents.scenario.specs import AnswerFormat
from cusp_agents.support.text import counted, one_line

# A question with several right options is free-form: it lists them, and ends in one of these.
SELECT_ALL = "\nGive the letters of all the options that apply, between commas."
PUT_IN_ORDER = "\nGive the letters of the options in order, between commas."

_RARE = 0.05  # of a file's questions
_YES, _NO = ("yes", "true"), ("no", "false")
_LETTER = re.compile(r"(?:option )?[(\[]?([a-z])(?:[)\].:]+(?: (.+))?)?")
_WHOLE = re.compile(r"\+?([0-9]{1,9})(?:[.,]0{1,2})?")
_DECIMAL = re.compile(r"[+-]?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_WORDS = {
    "letter": "an option's letter",
    "text": "an option's text",
    "index0": "an option's number counted from 0",
    "index1": "an option's number counted from 1",
    "yes_no": "1 for yes and 0 for no",
}


@dataclass(frozen=True)
class AnswerKey:
    """How one file gives its answers. `notes` say what was assumed."""

    format: AnswerFormat = "auto"
    base: Literal["index0", "index1"] = "index0"  # of numbers, when the format is "auto"
    preferred: AnswerFormat = "auto"  # for a value that can be read in two ways
    # Every question is asked for all its right options, so that no wording gives a gold away.
    select_all: bool = False
    boxes: bool = False  # the golds are boxes, whether or not their questions say so
    date_order: str | None = None
    notes: tuple[str, ...] = ()

    def question(self, id: str, draft: Draft, **more: Any) -> Question:
        """Make the question of `draft`. Raises `DataError` if its gold cannot be read."""
        gold, text, choices = self.gold(draft), draft.text, draft.choices
        if choices and (gold.kind or self.select_all):
            listed = "".join(f"\n{a}. {b}" for a, b in zip(ascii_uppercase, choices, strict=False))
            text += listed + (PUT_IN_ORDER if golds.asks_for_order(text) else SELECT_ALL)
            choices = []
        dated = {"date_order": self.date_order} if self.date_order else {}
        return Question(
            id=id,
            text=text,
            choices=choices,
            hint=draft.hint,
            answer=gold.answer,
            accepted=list(gold.accepted),
            gold_kind=gold.kind,
            metadata={**dated, **draft.metadata},
            group=draft.group,
            **more,
        )

    def gold(self, draft: Draft) -> Gold:
        """Read the gold of `draft`: one option's index, several options' letters, or a text."""
        if self.format == "object":
            return golds.object_gold(draft.answer)
        if not draft.choices:
            return golds.free_form_gold(draft.answer, draft.text, self.format, self.boxes)
        picked = [self.option(one, draft.choices) for one in _picks(draft.answer, draft.choices)]
        if not picked:
            return Gold()
        if len(set(picked)) < len(picked):
            raise DataError("the answer names one option twice: give each right option once")
        if len(picked) == 1 and not self.select_all:
            return Gold(picked[0])
        if self.format == "sequence" or golds.asks_for_order(draft.text):
            return Gold(", ".join(ascii_uppercase[index] for index in picked), kind="sequence")
        return Gold(", ".join(ascii_uppercase[index] for index in sorted(picked)), kind="set")

    def option(self, value: object, choices: Sequence[str]) -> int:
        """Find the index of the option that `value` names.

        With "auto", a JSON integer counts from `base`, and a string is a letter, an option's text
        or such a number. Raises `DataError` if the value names no option, or could name two.
        """
        text = gold_text(value)
        readings = _readings(text, choices)
        allowed = [self.format] if self.format in _WORDS else ["letter", "text", self.base]
        if self.preferred == "yes_no" or text.casefold() in (*_YES, *_NO):
            allowed.append("yes_no")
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


class AnswerSurvey:
    """Works out how a file gives its answers: `add` each row, then take the `key`."""

    def __init__(self, stated: AnswerFormat = "auto") -> None:
        self._stated = stated
        self._fits: Counter[str] = Counter()  # option golds, by each format that they fit
        self._only: Counter[str] = Counter()  # those that fit no other format
        self._picks: Counter[int] = Counter()  # option golds, by how many options they name
        self._free = golds.FreeFormSurvey(stated)

    def add(self, draft: Draft) -> None:
        """Take one row's answer into account. A bad one is reported when it is read."""
        with suppress(DataError):
            if not draft.choices:
                self._free.add(draft.answer, draft.text)
            elif picks := _picks(draft.answer, draft.choices):
                self._picks[len(picks)] += 1
                for pick in picks:
                    readings = _readings(gold_text(pick), draft.choices)
                    self._fits.update(readings.keys())
                    if len(readings) == 1:
                        self._only.update(readings.keys())

    def key(self, options_in_file: bool = True) -> AnswerKey:
        """Choose the reading that fits the most answers.

        Args:
            options_in_file: False if the options come from the scenario, so that the file's 1 and
                0 cannot be their places.
        """
        fits, notes = self._fits, self._free.notes()
        base: Literal["index0", "index1"] = "index0"
        if fits["index1"] > fits["index0"]:
            base = "index1"
        forms: list[AnswerFormat] = [base, "letter", "text"]
        best, second, _ = sorted(forms, key=lambda form: -fits[form])
        # A tie is left to each value, which is refused if its two readings differ.
        preferred = best if fits[best] > fits[second] else "auto"
        if self._stated in _WORDS:
            preferred = "auto"
        elif fits[base] and fits["yes_no"] == self._picks.total() and not options_in_file:
            preferred = "yes_no"
            notes.append("The answer 1 was read as yes, and 0 as no")
        elif fits[base] and (preferred != "text" or self._only[base]):
            notes.append(self._counting_note(base))
        several = self._picks.total() - self._picks[1]
        select_all = self._stated in ("set", "sequence") or several > _RARE * self._picks.total()
        if several:
            asked = "every question with options is" if select_all else "these are"
            notes.append(
                f"The gold of {counted(several, 'question')} names several options, "
                f"so {asked} asked for a list of letters"
            )
        free = self._free
        return AnswerKey(
            self._stated, base, preferred, select_all, free.boxes, free.date_order, tuple(notes)
        )

    def _counting_note(self, base: str) -> str:
        other = "index1" if base == "index0" else "index0"
        doubt = (
            "" if self._fits[base] > self._fits[other] else ", though as many fit counting from 1"
        )
        note = (
            f"Answers given as numbers were counted from {base[-1]}{doubt}; "
            f"if they count from {other[-1]}, set answer_format to {other}"
        )
        if self._fits["yes_no"] == self._picks.total():
            note += "; if 1 is yes and 0 is no, set it to yes_no"
        return note


def _picks(value: object, choices: Sequence[str]) -> list[object]:
    """Split a gold that names several options: ["A", "C"], "A, C", "A and C" or "AC"."""
    if isinstance(value, list):
        return [one for one in value[: len(choices) + 1] if gold_text(one)]
    if not (text := gold_text(value)):
        return []
    if len(text) > 1 and not _readings(text, choices):
        parts = list(text) if re.fullmatch("[A-Z]+", text) else golds.items_of(text)
        if re.fullmatch(r"(?:[A-Za-z] )+[A-Za-z]", text):
            parts = text.split()
        if 1 <= len(parts) <= len(choices) and all(_readings(one, choices) for one in parts):
            return [*parts]
    return [value]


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
    if len(choices) == 2 and folded in ("1", "0", *_YES, *_NO):
        meant = _YES if folded in ("1", *_YES) else _NO
        for index, choice in enumerate(choices):
            if _loosely(choice) in meant:
                readings["yes_no"] = index
    return readings


def _by_text(text: str, choices: Sequence[str]) -> int | None:
    """The exact text; failing that, the one option that differs only in case, spacing or zeros."""
    if text in choices:
        return choices.index(text)
    wanted = _loosely(text)
    close = [index for index, choice in enumerate(choices) if _loosely(choice) == wanted]
    return close[0] if len(close) == 1 else None


@lru_cache(maxsize=256)
def _loosely(text: str) -> str | Decimal:
    folded = _fold(text).removesuffix(".")
    return Decimal(folded) if _DECIMAL.fullmatch(folded) else folded
