"""The one comparison behind classes, fields and grades.

A rule says "same" only when it has accounted for every part in which two answers differ.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum
from functools import lru_cache
from itertools import product

from cusp_agents.replies.amounts import VAGUE_UNITS, Amount, in_base_units
from cusp_agents.replies.dates import Date, Time
from cusp_agents.replies.questions import Asked, read_question
from cusp_agents.replies.short_answers import opening_truth, shorten
from cusp_agents.replies.values import Formula, Items, Meaning, Value, read_value
from cusp_agents.replies.words import MINUS, tokens_of

# Raise this with any change that can move an answer to another class or grade. Gates record it.
RULES_VERSION = 2

_REVERSING = frozenset(["not", "never", "不", "没", MINUS, *"+±<>≤≥≠="])
_HALF_DAY = 12 * 60


class Match(Enum):
    """What rules can say about two answers. A judge may overrule only `CANNOT_TELL`."""

    SAME = "same"
    DIFFERENT = "different"
    CANNOT_TELL = "cannot tell"


def compare(a: str, b: str, question: str = "") -> Match:
    """Compare two answers to `question`.

    >>> compare("0.5 m", "50 cm"), compare("07:30", "19:30"), compare("car", "automobile")
    (<Match.SAME: 'same'>, <Match.DIFFERENT: 'different'>, <Match.CANNOT_TELL: 'cannot tell'>)
    """
    asked = read_question(question)
    return compare_values(answer_value(a, asked), answer_value(b, asked), asked)


@lru_cache(maxsize=2048)
def answer_value(answer: str, asked: Asked) -> Value:
    """Read the value of an answer, without its working and its echo of the question."""
    return read_value(shorten(answer, asked) or answer)


def match_all(matches: Iterable[Match]) -> Match:
    """Combine the verdicts on the parts of two answers into one on the whole."""
    found = set(matches)
    return next((m for m in (Match.DIFFERENT, Match.CANNOT_TELL) if m in found), Match.SAME)


def compare_values(a: Value, b: Value, asked: Asked) -> Match:
    """Compare two answers as they stand, with nothing left out."""
    if asked.verbatim:
        is_same = tokens_of(a.text, keep_case=True) == tokens_of(b.text, keep_case=True)
    else:
        is_same = a.text == b.text or a.tokens == b.tokens
    verdict = compare_meanings(a.meaning, b.meaning, asked)
    if is_same and verdict is not Match.DIFFERENT:
        return Match.SAME
    if verdict is Match.SAME:
        has_two_subjects = a.subject and b.subject and a.subject != b.subject
        return Match.CANNOT_TELL if has_two_subjects or asked.verbatim else verdict
    if verdict is Match.DIFFERENT or _figures_differ(a, b) or _marks_differ(a.tokens, b.tokens):
        return Match.DIFFERENT
    truths = [opening_truth(value.text, asked) for value in (a, b)]
    if all(truths) and len({read_value(truth).meaning for truth in truths}) > 1:
        return Match.DIFFERENT
    return Match.CANNOT_TELL


def compare_meanings(a: Meaning, b: Meaning, asked: Asked) -> Match:
    """Compare two values. Of two kinds, or of a text, it cannot tell."""
    match a, b:
        case (Amount() as ours, Amount() as theirs):
            return _compare_amounts(ours, theirs, asked)
        case (Date() as day, Date() as other_day):
            return _compare_dates(day, other_day)
        case (Date(int(year)), Amount(number, "")) | (Amount(number, ""), Date(int(year))):
            return Match.DIFFERENT if 999 < number < 3000 and number != year else Match.CANNOT_TELL
        case (Time() as time, Time() as other_time):
            return _compare_times(time, other_time)
        case (bool(), bool()) if a != b or not asked.transcript:
            return Match.SAME if a == b else Match.DIFFERENT
        case (Formula(relation), Formula(other)) if bool(relation) == bool(other):
            return Match.SAME if a == b else Match.DIFFERENT
        case (Formula(""), Amount(_, "")) | (Amount(_, ""), Formula("")):
            return Match.DIFFERENT
        case (Items() as items, Items() as other_items):
            return _compare_lists(items, other_items, asked)
    return Match.CANNOT_TELL


def _compare_amounts(a: Amount, b: Amount, asked: Asked) -> Match:
    if b.number not in a.readings(b.unit) and a.number not in b.readings(a.unit):
        is_vague = a.number == b.number and VAGUE_UNITS & {a.unit, b.unit}
        return Match.CANNOT_TELL if is_vague else Match.DIFFERENT
    if a.unit and b.unit:
        return Match.SAME
    if "%" in (a.unit, b.unit) and a.number == b.number and 0 < abs(a.number) < 1:
        return Match.CANNOT_TELL  # a bare 0.5 may be 50%
    labels = [amount for amount in (a, b) if amount.may_be_label]
    if any(label.unit == "m" for label in labels):  # 5m may be five million
        return Match.CANNOT_TELL
    is_share = not asked.sentence and a.number < 1 and not (a.may_be_label and b.may_be_label)
    return Match.SAME if not labels or asked.quantity or is_share else Match.CANNOT_TELL


def _compare_dates(a: Date, b: Date) -> Match:
    if a == b:
        return Match.SAME
    if a.ambiguous and b.ambiguous:
        return Match.DIFFERENT
    may_agree = any(x.within(y) or y.within(x) for x, y in product(a.readings(), b.readings()))
    return Match.CANNOT_TELL if may_agree else Match.DIFFERENT


def _compare_times(a: Time, b: Time) -> Match:
    is_open = a.ambiguous or b.ambiguous
    if a.minutes == b.minutes:
        return Match.CANNOT_TELL if is_open and (a.has_suffix or b.has_suffix) else Match.SAME
    is_half_a_day_off = a.minutes % _HALF_DAY == b.minutes % _HALF_DAY
    return Match.CANNOT_TELL if is_open and is_half_a_day_off else Match.DIFFERENT


def _compare_lists(a: Items, b: Items, asked: Asked) -> Match:
    brackets = {a.brackets, b.brackets} - {""}
    if len(brackets) > 1 and len(a.values) == 2:  # [0, 1) is not (0, 1)
        return Match.DIFFERENT if brackets - {"()", "[]"} else Match.CANNOT_TELL
    if asked.any_order or brackets == {"{}"}:
        return compare_items(a.values, b.values, ordered=False)
    verdict = compare_items(a.values, b.values, ordered=True)
    # Unless order was asked for, only the judge can say whether "red, blue" is "blue, red".
    if verdict is Match.DIFFERENT and not (asked.order or brackets):
        return Match.CANNOT_TELL
    return verdict


def compare_items(ours: Sequence[Value], theirs: Sequence[Value], *, ordered: bool) -> Match:
    """Compare two lists, item by item."""
    if len(ours) != len(theirs):
        return Match.DIFFERENT
    unknown, free, left = Asked(), [*theirs], []
    for value in ours:
        partners = (other for other in free if compare_values(value, other, unknown) is Match.SAME)
        if partner := next(partners, None):
            free.remove(partner)
        else:
            left.append(value)
    if ordered:
        verdict = match_all(
            compare_values(a, b, unknown) for a, b in zip(ours, theirs, strict=True)
        )
        return Match.DIFFERENT if verdict is not Match.SAME and not left else verdict
    for value in left:
        if all(compare_values(value, other, unknown) is Match.DIFFERENT for other in free):
            return Match.DIFFERENT
    return Match.CANNOT_TELL if left else Match.SAME


def _figures_differ(a: Value, b: Value) -> bool:
    """Tell whether each text states a number, a date or a time that the other contradicts."""
    for value, other in ((a, b), (b, a)):
        # "2 red and 3 blue" may make 5, and "fell by 3" may be -3.
        if isinstance(value.meaning, Amount) and (
            len(other.figures) > 1 or value.meaning.number < 0
        ):
            return False
    differs = [
        [compare_meanings(x, y, Asked()) is Match.DIFFERENT for y in b.figures] for x in a.figures
    ]
    return any(map(all, differs)) and any(map(all, zip(*differs, strict=True)))


def _marks_differ(a: Sequence[str], b: Sequence[str]) -> bool:
    """Tell whether two texts are one but for a negation, a sign or the letters of a code."""
    if a == b:
        return False
    if [t for t in a if t not in _REVERSING] == [t for t in b if t not in _REVERSING]:
        return True
    if len(a) != len(b):
        return False
    has_digits = any(token[0].isdigit() for token in a)
    return all(_codes_differ(x, y, has_digits) for x, y in zip(a, b, strict=True) if x != y)


def _codes_differ(a: str, b: str, has_digits: bool) -> bool:
    if not (re.fullmatch("[A-Za-z]+", a + b) and len(a) == len(b)):
        return False
    if a.lower() == b.lower():  # Aa is not aa, but dvd may be DVD
        return not all(token.islower() or token.isupper() for token in (a, b))
    return (a + b).isupper() and (len(a) == 1 or has_digits)


def group_same(answers: Iterable[str], question: str = "") -> dict[str, str]:
    """Map each answer to the first one that rules call the same, which may be itself.

    "12" is the same as "12 cm" and as "12 m". Where both occur, it joins neither.
    """
    asked = read_question(question)
    values = {text: answer_value(text, asked) for text in answers}
    groups: list[list[str]] = []
    by_key: dict[Hashable, set[int]] = defaultdict(set)
    for text in sorted(values, key=lambda text: _is_bare(values[text])):
        keys = _index_keys(values[text])
        fitting = [
            index
            for index in sorted({index for key in keys for index in by_key[key]})
            if all(
                compare_values(values[text], values[m], asked) is Match.SAME for m in groups[index]
            )
        ]
        if len(fitting) > 1 and _is_bare(values[text]):
            fitting = [index for index in fitting if _is_bare(values[groups[index][0]])]
        if not fitting:
            fitting = [len(groups)]
            groups.append([])
        groups[fitting[0]].append(text)
        for key in keys:
            by_key[key].add(fitting[0])
    order = {text: position for position, text in enumerate(values)}
    firsts = [min(group, key=order.__getitem__) for group in groups]
    return {text: first for group, first in zip(groups, firsts, strict=True) for text in group}


def _is_bare(value: Value) -> bool:
    return isinstance(value.meaning, Amount) and not (value.meaning.unit or value.subject)


def rough_key(value: Value) -> Hashable:
    """Return a key that most values share with those that are the same."""
    match value.meaning:
        case None:
            return value.tokens
        case Amount(number):
            return number
        case Time(minutes):
            return "time", minutes
        case Items(values):
            return frozenset(map(rough_key, values))
    return "meaning", value.meaning


def _index_keys(value: Value) -> set[Hashable]:
    """Values that are the same share one of these keys, so that not all pairs are compared."""
    keys = {value.tokens, rough_key(value)}
    if isinstance(amount := value.meaning, Amount) and amount.unit:
        keys.add(
            amount.number / 100 if amount.unit == "%" else in_base_units(amount.number, amount.unit)
        )
    return keys
