"""Units and currencies. pint converts them, and is loaded when the first one needs converting.

Only the spellings below are handed to it: to pint, "cats" are hundredths of an atmosphere.
"""

import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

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
