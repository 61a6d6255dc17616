"""Numbers with their units: fractions, percentages, quantities and money.

pint converts units, and is loaded when the first one needs it. Only the spellings below are handed
to it: to pint, "cats" are hundredths of an atmosphere.
"""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from math import gcd, prod
from typing import Any

from cusp_agents.replies.arithmetic import evaluate
from cusp_agents.replies.words import in_digits

CURRENCIES = {
    "USD": r"(?:US)?\$|(?:US )?dollars?",
    "EUR": r"€|euros?",
    "GBP": r"£|pounds? sterling",
    "JPY": r"yen|円",
    "¥": "¥",
    "CNY": r"yuan|RMB|元",
    "INR": r"₹|rupees?|Rs\.?",
    "KRW": r"₩|원",
    "RUB": r"₽|ro?ubles?",
    "CAD": r"CA?\$",
    "AUD": r"AU?\$",
    "BRL": r"R\$",
    **{code: code for code in ("CHF", "MXN", "SEK", "PLN")},
}
CURRENCY = "(?i:" + "|".join(f"{code}|{names}" for code, names in CURRENCIES.items()) + ")"

_SYMBOL = (
    r"[nµumckMGT]?(?:Wh|Hz|Pa|eV|mol|cal|bar|bit|bps|[mgsAKNJWVΩFCLlB])|[kKMGT](?:i?B|b)|d[mLl]|hPa"
    r"|ha|in|h|(?i:ft|yd|mi|lbs?|oz|gal|hrs?|mins?|secs?|yrs?|mph|kph|rpm|psi|atm|rad|kgs?|[ck]m|ml)"
)
_NAME = (
    r"(?i:(?:nano|micro|milli|centi|deci|kilo|mega|giga|tera)?(?:met(?:er|re)|lit(?:er|re)|gram"
    r"|second|watt|volt|joule|newton|pascal|amp(?:ere)?|ohm|byte|bit|calorie|coulomb|mole)s?"
    r"|(?:kilo|mega|giga)?hertz|inch(?:es)?|f(?:oo|ee)t|kelvin|celsius|fahrenheit|(?:yard|mile"
    r"|pound|ounce|ton(?:ne)?|gallon|quart|pint|minute|hour|day|week|month|year|acre|hectare"
    r"|radian|kilo)s?)"
)
_ONE = rf"(?:(?:square|sq\.?|cubic) )?(?:{_NAME}|{_SYMBOL})(?![^\W\d])(?:\^-?\d| squared| cubed)?"
_PER_CENT = r"(?i:per ?cento?|prozent|pour ?cent|por ci?ento|процент\w{0,2})\b"
UNIT = (
    rf"%|{_PER_CENT}|°(?: ?(?:[CF]|(?i:celsius|fahrenheit))\b)?|(?i:cents?\b|¢)"
    rf"|{CURRENCY}(?![a-z])|(?!in \w){_ONE}(?:(?: ?[/×] ?| per ){_ONE}){{0,2}}"
)
# Degrees may be a temperature, pounds may be money, and ¥ stands for two currencies.
VAGUE_UNITS = frozenset(["°", "pound", "pounds", "¥"])
_FOR_PINT = {"kph": "km/hour", "KB": "kB", "Kb": "kbit", "kb": "kbit", "h": "hour"}
_FOR_PINT |= {f"{size}b": f"{size}bit" for size in "MGT"} | {"mins": "min", "sq": "square"}
_FOR_PINT |= {"°": "degree", "°C": "degC", "°F": "degF", "kilo": "kg", "kilos": "kg"}
_CASELESS = re.compile(rf"{_NAME}|(?i:ft|lbs?|oz|hrs?|mins?|mph|kph|kgs?|[ck]m|ml)")


def unit_name(unit: str) -> str:
    """Give a per cent, a temperature and each currency one spelling. Other units keep theirs."""
    lower = unit.lower()
    if re.fullmatch(_PER_CENT, unit):
        return "%"
    if lower in ("cent", "cents"):
        return "¢"
    if scale := re.fullmatch(r"° ?([cf])\w*|(c)elsius|(f)ahrenheit", lower):
        return f"°{scale[scale.lastindex or 0].upper()}"
    named = (c for c, names in CURRENCIES.items() if re.fullmatch(f"{c}|{names}", unit, re.I))
    return next(named, unit)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@lru_cache(maxsize=4096)
def in_base_units(number: Fraction, unit: str) -> tuple[str, str]:
    """Return the magnitude in base units, to twelve digits, and the dimension."""
    if unit == "¢":
        number, unit = number / 100, "USD"
    if unit in CURRENCIES or unit == "%":
        return _digits(number), unit
    words = re.sub(r"[^\W\d]+\.?|°[CF]?", lambda word: _for_pint(word[0]), unit)
    try:
        base = _registry().Quantity(float(number), words.replace("×", "*")).to_base_units()
    except Exception:  # pint has no one base class for what it cannot read or convert
        return _digits(number), unit
    return _digits(base.magnitude), str(base.units)


def _for_pint(word: str) -> str:
    word = word.rstrip(".")
    word = word.lower() if _CASELESS.fullmatch(word) else word
    return _FOR_PINT.get(word, word)


def _digits(number: Fraction | float) -> str:
    return f"{float(number):.12g}"


def convert(number: Fraction, unit: str, to: str) -> Fraction | None:
    """Convert `number` of `unit` to the unit `to`. None if they measure different things."""
    if unit == to:
        return number
    value, dimension = in_base_units(number, unit)
    (zero, wanted), (one, _) = in_base_units(Fraction(0), to), in_base_units(Fraction(1), to)
    if dimension != wanted:
        return None
    exact = (Fraction(value) - Fraction(zero)) / (Fraction(one) - Fraction(zero))
    return Fraction(f"{float(exact):.10g}")


_COMMA_DECIMAL = (
    r"(?:[1-9]\d{0,2}(?:[. ]\d{3}){1,6}|\d{1,9}),(?:\d\d?(?!\d|,\d)|-+)|0,\d{1,40}"
    r"|[1-9]\d{0,2}(?:\.\d{3}){2,6}(?!\d)"
)
_POINT_DECIMAL = (
    r"(?:[1-9]\d{0,2}(?:(?:,\d\d){0,4}(?:,\d{3}){1,10}|(?:[ ']\d{3}){1,6})(?!\d)|\d{1,40}|(?=\.\d))"
    r"(?:\.\d{1,40})?"
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
_SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12, "mio": 10**6, "bn": 10**9}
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
    rf"(?:[个個只条张本人匹개명]"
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
