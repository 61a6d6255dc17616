"""A number or a date as a spreadsheet shows it, given its cell's format code."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from itertools import zip_longest

from cusp_agents.errors import DataError

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]0+|y+|m+|d+|h+|s+(?:\.0+)?|.',
    re.IGNORECASE | re.DOTALL,
)
_DIGITS = ("0", "#", "?")
_FRACTION = re.compile(r"([#0]+ )?[#0?]+/(?:(\?{1,9}|#{1,9})|([1-9]\d{0,8}))")
# These follow the settings of the computer that shows them, so they are written the ISO way.
_LOCAL = re.compile(r"mm-dd-yy$|m/d/yy(?: h:mm)?$|\[\$-(?:F[48]00|x-sys)", re.IGNORECASE)
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_EPOCH = datetime(1899, 12, 30)
_ROUNDING = Context(prec=700, rounding=ROUND_HALF_UP)  # enough for any float


def shown(value: object, code: str) -> str:
    """Write `value` in the format `code`. Raises `DataError` for a format that is not known."""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float | date | time | timedelta):
        return "" if value is None else str(value)
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    try:
        if isinstance(value, int | float):
            return _signed(Decimal(f"{value:.15g}"), sections).strip()  # a sheet keeps 15 digits
        if _LOCAL.match(code):
            return str(value) if re.search("h|400|time", code) else str(value)[:10]
        return _moment(value, sections[0]).strip()
    except (ValueError, ArithmeticError):
        raise DataError(
            f"cannot tell how the format {code[:40]!r} shows {value}: "
            "type the cell as text, or save the sheet as CSV"
        ) from None


def _literal(token: str) -> str:
    """Give what a token shows that stands for no part of the value."""
    if token[0] in '"\\':
        return token[1:].removesuffix('"') if token[0] == '"' else token[1:]
    if token[0] in "_*":  # padding
        return ""
    if token.startswith("[$"):  # a currency, then a locale
        return token[2:-1].partition("-")[0]
    if re.fullmatch(r"\[(?:[a-z]+|color ?\d+)\]", token, re.IGNORECASE):
        return ""
    if token[0] == "[" or (token.isascii() and token[0].isalpha()):
        raise ValueError(token)
    return token


def _signed(number: Decimal, sections: list[list[str]]) -> str:
    """Choose among the sections for positive numbers, negative ones and zero."""
    sections = [tokens for tokens in sections if "@" not in tokens] or [["general"]]
    if number < 0 and len(sections) > 1:
        return _number(-number, sections[1])
    text = _number(abs(number), sections[2 if number == 0 and len(sections) > 2 else 0])
    return f"-{text.lstrip()}" if number < 0 and re.search("[1-9]", text) else text


def _number(number: Decimal, tokens: list[str]) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(f"{number:f}" if t.lower() == "general" else _literal(t) for t in tokens)
    if fraction := _FRACTION.fullmatch("".join(tokens).replace("\\ ", " ")):
        return _fraction(Fraction(number), *fraction.groups(""))
    before, body, after = tokens[: places[0]], tokens[places[0] :], tokens[places[-1] + 1 :]
    body = body[: len(body) - len(after)]
    if before[-1:] == ["."]:
        body.insert(0, before.pop())
    number *= 100 ** tokens.count("%")
    while after[:1] == [","]:  # each shows the number in thousands
        number, after = number / 1000, after[1:]
    point = body.index(".") if "." in body else len(body)
    whole, decimals = body[:point], body[point + 1 :]
    if "/" in body or any(token not in _DIGITS for token in decimals):
        raise ValueError(tokens)
    exponent = ""
    if after and after[0][:2].lower() in ("e+", "e-"):
        if len(whole) != 1:
            raise ValueError(tokens)
        mantissa, power = f"{float(number):.{len(decimals)}e}".split("e")
        number, exponent = Decimal(mantissa), f"E{int(power):+0{len(after.pop(0)) - 1}}"
    rounded = number.quantize(Decimal(10) ** -len(decimals), context=_ROUNDING)
    left, _, right = f"{rounded:f}".partition(".")
    right = right.rstrip("0").ljust(decimals.count("0"), "0")
    digits = _whole(left.lstrip("0"), whole) + (f".{right}" if right else "") + exponent
    return "".join(map(_literal, before)) + digits + "".join(map(_literal, after))


def _whole(digits: str, tokens: list[str]) -> str:
    """Fill a pattern such as 00000, #,##0 or 000-0000 from the right."""
    digits = digits.zfill(tokens.count("0"))
    if "," in tokens:
        return re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", digits)
    filled = ""
    for token in reversed(tokens):
        if token in _DIGITS:
            digits, filled = digits[:-1], digits[-1:] + filled
        else:
            filled = _literal(token) + filled
    return digits + filled


def _fraction(number: Fraction, mixed: str, places: str, denominator: str) -> str:
    size = int(denominator or number.limit_denominator(10 ** len(places) - 1).denominator)
    parts = int(number * size + Fraction(1, 2))
    if not mixed:
        return f"{parts}/{size}"
    whole, parts = divmod(parts, size)
    return f"{whole or ''} {parts}/{size}" if parts else str(whole)


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    if isinstance(value, timedelta):
        moment = _EPOCH + value
    elif isinstance(value, time):
        moment = datetime.combine(_EPOCH, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    if not any("s." in code for code in codes):
        moment += timedelta(milliseconds=500)
    seconds = int((moment - _EPOCH).total_seconds())
    hour = (moment.hour % 12 or 12) if {"am/pm", "a/p"} & set(codes) else moment.hour
    month, day = _MONTHS.split()[moment.month - 1], _DAYS.split()[moment.weekday()]
    numbers = {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}
    parts = {"yy": f"{moment.year % 100:02}", "yyyy": str(moment.year)}
    parts |= {"mmm": month[:3], "mmmm": month, "mmmmm": month[0], "ddd": day[:3], "dddd": day}
    parts |= {"am/pm": "AM" if moment.hour < 12 else "PM", "a/p": "A" if moment.hour < 12 else "P"}
    for width in (1, 2):
        parts |= {unit * width: f"{number:0{width}}" for unit, number in numbers.items()}
        for unit, size in (("h", 3600), ("m", 60), ("s", 1)):
            parts[f"[{unit * width}]"] = f"{seconds // size:0{width}}"
    for width in (1, 2, 3):
        parts["ss." + "0" * width] = f"{moment:%S.%f}"[: 3 + width]
    # An m beside hours or seconds is minutes.
    units = [index for index, code in enumerate(codes) if code in parts]
    minutes = {
        index
        for last, index, following in zip_longest([None, *units[:-1]], units, units[1:])
        if (last is not None and "h" in codes[last]) or (following and "s" in codes[following])
    }
    return "".join(
        f"{moment.minute:0{len(code)}}"
        if code in ("m", "mm") and index in minutes
        else parts.get(code) or _literal(tokens[index])
        for index, code in enumerate(codes)
    )
