"""Numbers with what they count: fractions, percentages, quantities and money."""

import re
from dataclasses import dataclass
from fractions import Fraction

from cusp_agents.replies.arithmetic import evaluate
from cusp_agents.replies.units import CURRENCY, UNIT, converted, spelled
from cusp_agents.replies.words import in_digits, stem

_DIGITS = (
    r"(?:\d{1,3}(?:\.\d{3}){1,6},\d{1,2}(?!\d)|[1-9]\d{0,2}(?:,\d{2}){0,4}(?:,\d{3}){1,10}(?!\d)"
    r"(?:\.\d{1,40})?|\d{1,40}(?:\.\d{1,40})?|\.\d{1,40})(?:[eE][-+]?\d{1,2}(?!\d))?"
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
_SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12, "万": 10**4, "亿": 10**8}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
_FACTOR = rf"(?:π|pi\b|√ ?(?:[({{]{_DIGITS}[)}}]|{_DIGITS}))"
_TERM = rf"(?:{_DIGITS}(?: ?[×*x] ?10(?=\^))?(?:\^-?\d{{1,9}})*+(?: ?{_FACTOR})?|{_FACTOR})"
_AMOUNT = re.compile(
    rf"(?<![a-zA-Z\d_.^])(?P<sign>(?<![\w)%])[-+])?(?:(?P<currency>{CURRENCY}) ?(?P<late>-)?)?"
    rf"(?:(?P<whole>\d{{1,9}}) (?=\d{{1,3}}/\d))?(?P<number>{_TERM}(?: ?/ ?{_TERM})?)"
    rf"(?: ?(?P<scale>(?i:{'|'.join(_SCALES)}))(?![a-z])|(?(currency)(?P<short>(?i:[kmb]|bn))\b))?"
    rf"(?P<ordinal>(?:st|nd|rd|th)\b)?(?:[ -]?(?P<unit>{UNIT}))?(?![a-zA-Z\d])"
)
_NOUN = re.compile(r" ?(?:[^\W\d]{2,30}|[^\W\x00-\u2e7f])(?:[ -][^\W\d]{1,30}){0,4}")
_CHANGES_THE_NUMBER = re.compile(
    r"\b(?:or|not|and|to|less|more|fewer|least|most|plus|minus|squared|cubed|factorial|halves"
    r"|half|quarters?|thirds?|fourths?|fifths?|tenths?|percent|below|bce?|ago|am|pm)\b",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(r"^(\D{0,4}(?:0(?=,)|\d{1,9}(?=,\d{1,2}(?!\d)))),(?=\d+\D*$)")
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,/])\d{1,3}(?:[ ']\d{3}){1,6}(?![\d/])")
_SPACED_UNIT = re.compile(rf" ?(?P<unit>{UNIT})$")


@dataclass(frozen=True, slots=True)
class Amount:
    """A number, with its unit or currency and the thing that it counts, where those are given."""

    number: Fraction
    unit: str = ""
    noun: str = ""

    def readings(self, unit: str) -> list[Fraction]:
        """What this may be in `unit`. A missing unit is the other's, and 50% is also 0.5."""
        if self.unit and unit:
            value = converted(self.number, self.unit, unit)
            return [] if value is None else [value]
        if "%" in (self.unit, unit):
            return [self.number, self.number / 100 if self.unit else self.number * 100]
        return [self.number]

    def equals(self, other: "Amount") -> bool | None:
        """None where the numbers agree but count things of different names."""
        if other.number not in self.readings(other.unit) and (
            self.number not in other.readings(self.unit)
        ):
            return False
        ours, theirs = self.noun or self.unit, other.noun or other.unit
        same_thing = not ours or not theirs or ours == theirs
        return (
            same_thing or bool(self.unit and other.unit and not (self.noun and other.noun)) or None
        )


@dataclass(frozen=True, slots=True)
class Stated:
    """An amount and its place in a text."""

    amount: Amount
    start: int
    end: int


def amounts_in(text: str) -> list[Stated]:
    """The amounts that `text` gives in digits. It must be without LaTeX."""
    found = ((_amount(match), match) for match in _AMOUNT.finditer(text))
    return [Stated(amount, *match.span()) for amount, match in found if amount]


def amount_of(text: str) -> Amount | None:
    """The amount that all of `text` is, in digits, in words or as a constant expression."""
    text = _SPACED_THOUSANDS.sub(lambda found: re.sub(r"\D", "", found[0]), in_digits(text))
    text = _DECIMAL_COMMA.sub(r"\1.", text)
    if re.fullmatch(r"0\d+|\d{3}0s", text):  # a code, or a decade
        return None
    if (match := _AMOUNT.match(text)) and (amount := _amount(match)):
        if not (rest := text[match.end() :]):
            return amount
        if _NOUN.fullmatch(rest) and not _CHANGES_THE_NUMBER.search(rest):
            return Amount(amount.number, amount.unit, " ".join(map(stem, rest.lower().split())))
    # Sums and products of bare numbers are as often ranges, scores, sizes or dates.
    if not re.search(r"[π√^(]|\bpi\b|\b(?:ln|log)", text) or re.fullmatch(r"[-+() \d]*", text):
        return None
    unit = _SPACED_UNIT.search(text)
    values = evaluate(text[: unit.start()] if unit else text)
    if values is None or len(values) > 1:
        return None
    return Amount(values[0], spelled(unit["unit"]) if unit else "")


def _amount(match: re.Match[str]) -> Amount | None:
    if (number := _number(match["number"])) is None:
        return None
    number += int(match["whole"] or 0)
    number *= _SCALES.get((match["scale"] or "").lower(), 1)
    number *= _SHORT_SCALES.get((match["short"] or "").lower(), 1)
    if "-" in (match["sign"], match["late"]):
        number = -number
    if abs(number) > 10**300:
        return None
    unit = match["currency"] or match["unit"]
    return Amount(number, spelled(unit) if unit else "")


def _number(text: str) -> Fraction | None:
    if re.search(r"\.\d{3},", text):
        text = text.replace(".", "").replace(",", ".")
    text = text.replace(",", "")
    if re.search(r"[π√^p]", text):
        values = evaluate(text.replace("x", "*"))
        return values[0] if values else None
    top, _, bottom = text.partition("/")
    divisor = Fraction(bottom or 1)
    return Fraction(top) / divisor if divisor else None
