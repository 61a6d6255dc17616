"""Numbers with their units: fractions, percentages, quantities and money."""

import re
from dataclasses import dataclass
from fractions import Fraction
from math import gcd, prod

from cusp_agents.replies.arithmetic import evaluate
from cusp_agents.replies.units import CURRENCY, UNIT, convert, unit_name
from cusp_agents.replies.words import in_digits

_COMMA_DECIMAL = (
    r"(?:[1-9]\d{0,2}(?:[. ]\d{3}){1,6}|\d{1,9}),(?:\d\d?(?!\d|,\d)|-+)|0,\d{1,40}"
    r"|[1-9]\d{0,2}(?:\.\d{3}){2,6}(?!\d)"
)
_POINT_DECIMAL = (
    r"(?:[1-9]\d{0,2}(?:(?:,\d\d){0,4}(?:,\d{3}){1,10}|(?:[ ']\d{3}){1,6})(?!\d)|\d{1,40}|(?=\.\d))"
    r"(?:\.\d{1,40})?"
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
_SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12, "bn": 10**9}
_SIGN_SCALES = {
    "百백": 100,
    "千천kK": 10**3,
    "万萬만": 10**4,
    "mM": 10**6,
    "亿億억": 10**8,
    "bB": 10**9,
}
_AMOUNT = re.compile(
    rf"(?P<sign>(?<![\w)%])[-–+])?(?:(?P<currency>{CURRENCY}) ?(?P<late_sign>-)?)?"
    r"(?:(?:(?P<whole>\d{1,9}) )?(?P<top>\d{1,20}) ?/ ?(?P<bottom>[1-9]\d{0,20})"
    r"|(?P<scientific>(?:\d\.\d{1,20}[eE][-+]?|\de[-+]?|\dE[-+])\d\d?(?!\d))"
    rf"|(?P<comma>{_COMMA_DECIMAL})|(?P<point>{_POINT_DECIMAL}))"
    rf"(?: ?(?P<scale>(?i:{'|'.join(_SCALES)}))\b"
    r"|(?P<signs> ?[百千万萬亿億백천만억]{1,3}|(?:[kKMB]|(?(currency)[mb]|(?!)))(?![a-zA-Z])))?"
    rf"(?:(?P<ordinal>st|nd|rd|th)\b|[个個只条张本人匹개명]"
    rf"|(?(currency)(?!)|)(?P<gap>[ -]?)(?P<unit>{UNIT}))?"
)
_IS_EXPRESSION = re.compile(r"[π√^]|\bpi\b|\b(?:ln|log)|\)/\(")
_CLOSING_UNIT = re.compile(rf" ?(?P<unit>{UNIT})$")
_GROUPED_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_LARGEST = 10**300


@dataclass(frozen=True, slots=True)
class Amount:
    """A number, with its unit or currency if it has one.

    Attributes:
        may_be_label: Whether it is written as a version, a date or a seat is: 2.10, 2/10, 14C.
    """

    number: Fraction
    unit: str = ""
    may_be_label: bool = False

    def readings(self, unit: str) -> list[Fraction]:
        """List what this may be in `unit`. A missing unit is the other's, and 50% is also 0.5."""
        if self.unit and unit:
            value = convert(self.number, self.unit, unit)
            return [] if value is None else [value]
        if "%" in (self.unit, unit):
            return [self.number, self.number / 100 if self.unit else self.number * 100]
        return [self.number]


def amounts_in(text: str) -> list[Amount]:
    """Find the amounts that `text` gives in digits, even within a code."""
    found = []
    for match in _AMOUNT.finditer(text):
        if match["top"] and _is_unclear(match):
            found += [Amount(Fraction(match["top"])), Amount(Fraction(match["bottom"]))]
        else:
            found.append(_amount(match))
    return found


def read_amount(text: str) -> Amount | None:
    """Read all of `text` as one amount: in digits, in words or as a constant expression."""
    text = in_digits(text)
    if match := _AMOUNT.fullmatch(text):
        return None if _is_unclear(match) else _amount(match)
    if not _IS_EXPRESSION.search(text):  # 2019-2020 and 3 x 4 are a range and a size
        return None
    unit = _CLOSING_UNIT.search(text)
    expression = text[: unit.start()] if unit else text
    values = evaluate(re.sub(r"x(?= ?10\^)", "*", expression))
    if values is None or len(values) > 1 or abs(values[0]) > _LARGEST:
        return None
    return Amount(values[0], unit_name(unit["unit"]) if unit else "")


def _is_unclear(match: re.Match[str]) -> bool:
    """Tell 007, 1990s, 120/80, 25.000 and 1.299 € from the numbers that they look like."""
    if re.match(r"\D*0\d|\d{3}0s$", match[0]):
        return True
    if match["top"]:
        top, bottom = int(match["top"]), int(match["bottom"])
        return top >= bottom and gcd(top, bottom) > 1
    if not _GROUPED_OR_DECIMAL.fullmatch(match["point"] or ""):
        return False
    currency = re.search(CURRENCY, match[0])
    uses_comma = currency and unit_name(currency[0]) not in ("USD", "GBP")
    return bool(uses_comma) or match["point"].endswith(".000")


def _amount(match: re.Match[str]) -> Amount:
    number = _number(match) * _SCALES.get((match["scale"] or "").lower(), 1)
    for sign in (match["signs"] or "").strip():
        number *= prod(scale for signs, scale in _SIGN_SCALES.items() if sign in signs)
    if match["sign"] in ("-", "–") or match["late_sign"]:
        number = -number
    if unit := match["currency"] or match["unit"]:
        is_letter = len(unit) == 1 and unit.isascii() and unit.isalpha()
        return Amount(number, unit_name(unit), is_letter and (unit.isupper() or not match["gap"]))
    is_padded = re.fullmatch(r"\d+[.,]\d*[1-9]0+", match[0]) and number.denominator > 1
    is_unreduced = match["top"] and gcd(int(match["top"]), int(match["bottom"])) > 1
    return Amount(number, "", bool(is_padded or is_unreduced))


def _number(match: re.Match[str]) -> Fraction:
    if match["top"]:
        return int(match["whole"] or 0) + Fraction(int(match["top"]), int(match["bottom"]))
    if match["comma"]:
        return Fraction(re.sub(r"[. -]", "", match["comma"]).replace(",", ".").rstrip("."))
    return Fraction(match["scientific"] or re.sub(r"[, ']", "", match["point"]))
