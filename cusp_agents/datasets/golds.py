"""Free-form golds: alternatives, annotators' votes, sets, sequences, boxes, dates and objects."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pydantic_core import to_jsonable_python

from cusp_agents import limits
from cusp_agents.datasets.cells import as_list, as_text
from cusp_agents.errors import DataError, LimitError
from cusp_agents.parts.objects import bounded_json
from cusp_agents.records.traces import GoldKind
from cusp_agents.scenario.specs import AnswerFormat
from cusp_agents.support.text import counted

_QUOTED_LIST = re.compile(r"""\s*\[\s*["']""")
_SEPARATOR = re.compile(r"\s*(?:[,;|，、]\s*(?:and )?|<AND>|\s(?:and|&)\s)\s*")
_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,20})?")
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(?:\d{4}|\d\d)(?: \d\d?:.*)?")
_ASKS_FOR_BOX = re.compile(r"\b(?:bounding box|bbox|(?:its|the) box (?:of|for|as)|its box)\b", re.I)
_ASKS_FOR_ORDER = re.compile(
    r"\bin (?:the )?(?:\w+ )?order\b(?! (?:to|for)\b)"
    r"|(?:^|[.?:] )(?:sort|arrange|rank|order) (?:the|these|them)\b",
    re.IGNORECASE | re.MULTILINE,
)
_ASKS_FOR_ALL = re.compile(r"\b(?:(?:select|choose|list|name) all|that apply|in any order)\b", re.I)
_KINDS = {
    "votes": "read as annotators' votes: an answer needs over half the votes of the commonest",
    "set": "read as a set, all of which must be given",
    "sequence": "read as a sequence, which must be given in its order",
    "box": "read as a box (left, top, right, bottom), which must be overlapped",
}


class Gold(NamedTuple):
    """The fields of a `Question` that hold its gold. `answer` is None if it has none."""

    answer: int | str | None = None
    accepted: tuple[str, ...] = ()
    kind: GoldKind | None = None


def gold_text(value: object) -> str:
    """Write one gold as text. An annotator's vote may be an object with an `answer`."""
    if isinstance(value, Mapping) and "answer" in value:
        value = value["answer"]
    if isinstance(value, Mapping | list):
        raise DataError(
            "the answer is not a letter, a number, a text or a list of them: "
            "give one of these, or a schema for objects"
        )
    return as_text(value, "the answer")


def items_of(text: str) -> list[str]:
    """Split a list that is written out, with or without brackets."""
    if text[:1] + text[-1:] in ("[]", "()") and len(listed := as_list(text, "the answers")) > 1:
        return [gold_text(item) for item in listed]
    return [item for item in _SEPARATOR.split(text.strip("[]'\"")) if item]


def asks_for_order(question: str) -> bool:
    """Whether a question wants its items in a particular order."""
    return bool(_ASKS_FOR_ORDER.search(question)) and "any order" not in question


def free_form_gold(value: object, question: str, stated: AnswerFormat, boxes: bool) -> Gold:
    """Read a gold that names no option.

    A list holds alternatives, unless its question or its numbers show that it is one answer.
    """
    given = _listed(value)
    if not given:
        return Gold()
    items = items_of(given[0]) if len(given) == 1 else given
    if kind := _kind(value, items, question, stated, boxes):
        if kind == "box" and not _is_box(items):
            raise DataError("the answer is no box: write it as [left, top, right, bottom]")
        # A text stays as it is written, since its "and" may be part of an item.
        written = len(given) == 1 and "," in given[0] and not given[0].startswith(("[", "("))
        return Gold(given[0] if written else ", ".join(items), kind=kind)
    if _are_votes(given):
        return _elect(given)
    first, *others = dict.fromkeys(given)
    return Gold(first, tuple(others))


def _listed(value: object) -> list[str]:
    # "[1, 2]" is one answer; "['a', 'b']" is how a spreadsheet holds two.
    given = [value]
    if isinstance(value, list) or (isinstance(value, str) and _QUOTED_LIST.match(value)):
        given = as_list(value, "the accepted answers")
    elif isinstance(value, str):
        given = [*value.split("<OR>")]
    if len(given) > limits.SAMPLES:
        raise LimitError(f"the row has over {limits.SAMPLES:,} accepted answers: give fewer")
    return list(filter(None, map(gold_text, given)))


def _kind(
    value: object, items: list[str], question: str, stated: AnswerFormat, boxes: bool
) -> GoldKind | None:
    if stated == "set" or stated == "sequence" or stated == "box":
        return stated
    if stated == "text" or len(items) < 2 or any(", " in item for item in items):
        return None
    if isinstance(value, str) and "<OR>" in value:
        return None
    if asks_for_order(question):
        return None if _are_votes(items) else "sequence"
    if _is_box(items) and (boxes or _ASKS_FOR_BOX.search(question)):
        return "box"
    numbers = isinstance(value, list) and all(type(one) in (int, float) for one in value)
    if _are_votes(items) and not (numbers and len(items) <= 4):
        return None
    if _ASKS_FOR_ALL.search(question) or (isinstance(value, str) and "<AND>" in value):
        return "set"
    return "sequence" if numbers and len(set(map(float, items))) > 1 else None


def _is_box(items: list[str]) -> bool:
    if len(items) != 4 or not all(map(_NUMBER.fullmatch, items)):
        return False
    left, top, right, bottom = map(float, items)
    return left < right and top < bottom


def _are_votes(given: list[str]) -> bool:
    return len(given) > 2 and len(set(given)) < len(given)


def _elect(votes: list[str]) -> Gold:
    """Keep the answers with over half the votes of the commonest. Of yes and no, only one wins."""
    (winner, most), *others = Counter(votes).most_common()
    return Gold(
        winner,
        tuple(
            answer
            for answer, count in others
            if 2 * count > most
            and (count == most or {answer.casefold(), winner.casefold()} != {"yes", "no"})
        ),
    )


def object_gold(value: object) -> Gold:
    """Read a gold object, which a spreadsheet holds as text, into its JSON."""
    if not isinstance(value, Mapping) and not gold_text(value):
        return Gold()
    try:
        gold = to_jsonable_python(json.loads(value) if isinstance(value, str) else value)
        if isinstance(gold, dict):
            return Gold(bounded_json(gold) if gold else None)
        raise ValueError("it has no fields")
    except (ValueError, RecursionError) as error:
        raise DataError(f'the answer is no gold object ({error}): write {{"total": 5}}') from None


class FreeFormSurvey:
    """What a whole column of golds shows: the order of its dates, and whether it holds boxes."""

    def __init__(self, stated: AnswerFormat = "auto") -> None:
        self._stated = stated
        self._golds = self._boxes = self._ambiguous_dates = 0
        self._kinds: Counter[str] = Counter()
        self._orders: dict[str, str] = {}  # a date that shows each order

    def add(self, value: object, question: str) -> None:
        """Take one gold into account."""
        if self._stated == "object" or not (given := _listed(value)):
            return
        items = items_of(given[0]) if len(given) == 1 else given
        self._golds += 1
        self._boxes += _is_box(items) and not asks_for_order(question)
        if kind := _kind(value, items, question, self._stated, boxes=False):
            self._kinds[kind] += 1
        elif _are_votes(given):
            self._kinds["votes"] += 1
        for date in filter(None, map(_NUMERIC_DATE.fullmatch, given)):
            first, second = int(date[1]), int(date[3])
            if 1 <= min(first, second) <= 12 < max(first, second) <= 31:
                self._orders.setdefault("day_first" if first > 12 else "month_first", date[0])
            elif first != second:
                self._ambiguous_dates += 1

    @property
    def boxes(self) -> bool:
        """Whether every gold is a box, and there are too many for that to be chance."""
        return self._stated == "auto" and self._boxes == self._golds >= 10

    @property
    def date_order(self) -> str | None:
        """The order that the column's dates show, unless they show both."""
        return next(iter(self._orders)) if len(self._orders) == 1 else None

    def notes(self) -> list[str]:
        """Say what was assumed."""
        kinds = {"box": self._boxes} if self.boxes else self._kinds
        notes = [
            f"The gold of {counted(count, 'question')} was {_KINDS[kind]}"
            + ("" if kind == "votes" else "; if not meant, set answer_format to text")
            for kind, count in kinds.items()
            if self._stated == "auto"
        ]
        if self._ambiguous_dates and self.date_order:
            order, example = self.date_order.replace("_", " "), self._orders[self.date_order]
            notes.append(f"Dates were read {order}, as {example} shows")
        elif self._ambiguous_dates:
            notes.append(
                f"The day cannot be told from the month in {counted(self._ambiguous_dates, 'gold')}"
                ": write dates as 2021-04-23, or add a column date_order, day_first or month_first"
            )
        return notes
