"""A short answer as what it is, and whether two are the same.

`same` is the one comparison behind classes and grades. It says True or False only where that is
plain, and None where it would take a judge.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property, lru_cache

from cusp_agents.replies.amounts import Amount, amount_of, amounts_in
from cusp_agents.replies.arithmetic import MAX_CHARS, evaluate, without_latex
from cusp_agents.replies.dates import Date, Time, dates_in
from cusp_agents.replies.markup import plain
from cusp_agents.replies.units import in_base_units
from cusp_agents.replies.words import english_in_digits, words_of

_YES = "yes|yeah|yep|true|ja|oui|sí|sì|sim|да|evet|是的?|对|はい|네|예|نعم|हाँ"
_NO = "no|nope|false|nein|nee|non|não|нет|hayır|不是|否|いいえ|아니요|아니오|لا|नहीं"
YES_OR_NO = re.compile(
    rf"(?:({_YES})|{_NO})(?=$|[,;:!。、—\n]|\.(?! ?\d)| [-–—(]"
    r"| (?:because|since|it|there|they|the)\b)",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"(?:(?:about|approx\.?|approximately|around|roughly|exactly) |[~≈=] ?)", re.I)
_SUBJECT = re.compile(r"((?:m?∠ ?)?[^\W\d]\w{0,3}(?:\(\w\))?) ?[=≈] ?(?=[^=]*$)")
_RELATION = re.compile("[<>≤≥≠=]")
_MIRRORED = {">": "<", "≥": "≤"}
_SEPARATOR = re.compile(r" ?(?:[,;] (?:and )?|[;、]|(?<!\d),|,(?!\d{3}\b)| and | & )")
# These are as often no numbers: "the red one", "a second car".
_PRONOUN = re.compile(
    r"(?<!ty[ -])(?<!and |per )(?<!\d )\b(?:one|first|second)\b"
    r"(?![ -](?:hundred|thousand|half|third))",
    re.I,
)
_STATEMENT_CHARS = 2000  # of a longer one, only the words are compared


@dataclass(frozen=True, slots=True)
class Formula:
    """An expression in variables, or a relation between two, by its values at fixed points."""

    relation: str
    values: tuple[Fraction, ...]


@dataclass(frozen=True, slots=True)
class Listed:
    """A list. Its order counts if it is in brackets or holds numbers alone."""

    values: tuple["Value", ...]
    ordered: bool
    brackets: str


Meaning = bool | Amount | Date | Time | Formula | Listed | None


class Value:
    """A text, read as far as a comparison needs. `meaning` is None for a name or a statement."""

    def __init__(self, text: str) -> None:
        self.text = _unwrapped(without_latex(plain(text, dollars=True))) or text.strip()
        self.words = words_of(self.text) or (self.text,)
        subject = _SUBJECT.match(self.text)
        self.subject = subject[1].lower() if subject else ""  # the x of "x = 12"
        rest = self.text[subject.end() :] if subject else self.text
        self.meaning = _meaning(rest) if len(rest) <= MAX_CHARS else None

    @cached_property
    def stated(self) -> list[Amount | Date | Time]:
        """The amounts, dates and times that it mentions."""
        if isinstance(self.meaning, Amount | Date | Time):
            return [self.meaning]
        if len(self.text) > _STATEMENT_CHARS:
            return []
        text = english_in_digits(_PRONOUN.sub("", self.text))
        dates = dates_in(text)
        return [date for date, _, _ in dates] + [
            one.amount
            for one in amounts_in(text)
            if not any(start <= one.start < end for _, start, end in dates)
        ]

    @cached_property
    def keys(self) -> set[Hashable]:
        """Values that are the same share one of these, but for a count and its bare number."""
        keys: set[Hashable] = {self.words}
        match self.meaning:
            case Amount(number, "", noun) if noun:
                return keys | {(number, noun)}
            case Amount(number, unit):
                keys.add(number / 100 if unit == "%" else number)
                return keys | {number, in_base_units(number, unit) if unit else number}
            case Time(minutes):
                return keys | {("time", minutes)}
            case Listed(values):
                return keys | {frozenset(map(_rough_key, values))}
            case bool() | Date() | Formula():
                keys.add(("meaning", self.meaning))
        return keys


def _rough_key(value: Value) -> Hashable:
    if isinstance(value.meaning, Amount):
        return value.meaning.number
    return value.words if value.meaning is None else type(value.meaning).__name__


value_of = lru_cache(maxsize=512)(Value)


def _unwrapped(text: str) -> str:
    for _ in range(3):
        text = text.rstrip(".。,; ") if re.search(r"\d!$", text[-2:]) else text.rstrip(".。,;! ")
        pair = text[:1] + text[-1:]
        quoted = pair in ('""', "''", "**", "«»") and pair[0] not in text[1:-1]
        if len(text) > 2 and (quoted or re.fullmatch(r"[(\[{][^,()\[\]{}]*[)\]}]", text)):
            text = text[1:-1].strip()
    return text


def _meaning(text: str) -> Meaning:
    if truth := YES_OR_NO.fullmatch(text):
        return bool(truth[1])
    if hedge := _HEDGE.match(text):
        text = text[hedge.end() :]
    dated = re.sub(r"(?i)^(?:on |in |at )?(?:the )?", "", text)
    if (dates := dates_in(dated)) and dates[0][1:] == (0, len(dated)):
        return dates[0][0]
    return amount_of(text) or _formula(text) or _items(text)


def _formula(text: str) -> Formula | None:
    relations = _RELATION.findall(text)
    if not relations:
        is_formula = re.search(r"[+*^√×]|\d ?[a-z(]|\w\(|\b[a-z] ?[-/] ?\w\b|\d ?- ?[a-z]\b", text)
        values = evaluate(text) if is_formula else None
        return Formula("", values) if values and len(values) > 1 else None
    if len(relations) > 1:
        return None
    left, right = _RELATION.split(text)[:: -1 if relations[0] in _MIRRORED else 1]
    values = evaluate(f"({left})-({right})")
    if not values or len(values) == 1 or not values[0]:
        return None
    scale = values[0] if relations[0] in "=≠" else abs(values[0])
    with localcontext(prec=30):
        ratios = [value / scale for value in values]
        scaled = tuple(Fraction(Decimal(ratio.numerator) / ratio.denominator) for ratio in ratios)
    return Formula(_MIRRORED.get(relations[0], relations[0]), scaled)


def _items(text: str) -> Listed | None:
    brackets = text[0] + text[-1] if re.fullmatch(r"[(\[{].*[)\]}]", text) else ""
    inner = text[1:-1] if brackets else text
    parts = inner.split(",") if brackets and ", " not in inner else _SEPARATOR.split(inner)
    if len(parts) < 2 or not all(0 < len(part.split()) <= 3 for part in parts):
        return None
    values = tuple(value_of(part) for part in parts)
    numbers = all(isinstance(value.meaning, Amount) and not value.subject for value in values)
    ordered = brackets != "{}" and bool(brackets or (numbers and " and " not in text))
    return Listed(values, ordered, brackets)


def same(a: Value, b: Value) -> bool | None:
    """Whether two values are plainly the same, plainly differ, or neither (None)."""
    if a.text == b.text:
        return True
    if a.subject and b.subject and a.subject != b.subject:
        return None if _same_meaning(a.meaning, b.meaning) is not False else False
    if (verdict := _same_meaning(a.meaning, b.meaning)) is not None:
        return verdict
    if _contradict(a, b):
        return False
    return a.words == b.words or None


def _same_meaning(a: Meaning, b: Meaning) -> bool | None:
    match a, b:
        case (Amount() as x, Amount() as y):
            return x.equals(y)
        case (Date() as day, Date() as other_day):
            return day.equals(other_day)
        case (Time() as time, Time() as other_time):
            return time.equals(other_time)
        case (Date(year), Amount(number, "", "")) | (Amount(number, "", ""), Date(year)):
            return None if year == number else False
        case (bool(), bool()):
            return a == b
        case (Formula(relation), Formula(other)) if bool(relation) == bool(other):
            return a == b
        case (Formula(""), Amount(_, "", "")) | (Amount(_, "", ""), Formula("")):
            return False
        case (Listed() as ours, Listed() as theirs):
            return _same_items(ours, theirs)
    return None


def _same_items(a: Listed, b: Listed) -> bool | None:
    if a.brackets and b.brackets and a.brackets != b.brackets:  # [0, 1) is not (0, 1)
        return False
    if len(a.values) != len(b.values):
        return False if a.brackets or b.brackets else None
    if a.ordered and b.ordered:
        verdicts = {same(x, y) for x, y in zip(a.values, b.values, strict=True)}
        return False if False in verdicts else None if None in verdicts else True
    free = list(b.values)
    for value in a.values:
        if (partner := next((other for other in free if same(value, other)), None)) is None:
            return None
        free.remove(partner)
    return True


def _contradict(a: Value, b: Value) -> bool:
    """Whether two statements differ in a yes or no, a sign of comparison or a number."""
    ours, theirs = YES_OR_NO.match(a.text), YES_OR_NO.match(b.text)
    if ours and theirs and bool(ours[1]) != bool(theirs[1]):
        return True
    signs = [set(_RELATION.findall(value.text)) for value in (a, b)]
    if all(signs) and signs[0] != signs[1]:
        # "A > B" is "B < A".
        order = [[w for w in value.words if not _RELATION.match(w)] for value in (a, b)]
        mirrored = [{_MIRRORED.get(sign, sign) for sign in own} for own in signs]
        if mirrored[0] != mirrored[1] or order[0] == order[1]:
            return True
    return bool(a.stated and b.stated) and (_unmatched(a, b) or _unmatched(b, a))


def _unmatched(a: Value, b: Value) -> bool:
    return any(all(_same_meaning(x, y) is False for y in b.stated) for x in a.stated)
