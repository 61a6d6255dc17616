"""Dates and times of day."""

import re
from dataclasses import dataclass

_MONTHS = (
    "jan(?:uary|uar|vier)?|enero",
    "feb(?:ruary|ruar|rero)?|février",
    "mar(?:ch|zo|s)?|märz",
    "apr(?:il)?|a[bv]ril",
    "may|mai|mayo",
    "jun[ei]?|juin|junio",
    "jul[yi]?|juillet|julio",
    "aug(?:ust)?|août|agosto",
    "sept?|september|septi?embre",
    "oct(?:ober|obre|ubre)?|oktober",
    "nov(?:ember|i?embre)?",
    "dec(?:ember)?|dezember|décembre|diciembre",
)
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?(?!\w)"
_YEAR = r"(?: ?,? (?:of |de )?|, ?|-)(?P<year>\d{4})\b"
_FORMS = [
    re.compile(rf"(?<![\w.:/-]){form}", re.IGNORECASE)
    for form in (
        rf"{_DAY}(?: of | de |[ -]){_MONTH}(?:{_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:{_YEAR})?",
        rf"{_MONTH}{_YEAR}",
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)日?",
        r"(?P<day>\d\d?)(?P<either>[-/.])(?P<month>\d\d?)(?P=either)(?P<year>\d{4})\b",
    )
]
_CLOCK = re.compile(
    r"(?<![\w.:])(\d\d?)(?::([0-5]\d)|(?= ?(?:[ap]\.?m\b|o'clock)))(?: ?o'clock)?"
    r"(?: ?([ap])\.?m\b\.?)?(?![\d:])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Date:
    """A date, with None for each part that is not given."""

    year: int | None
    month: int | None = None
    day: int | None = None
    ambiguous: bool = False  # as 3/4/2020, whose day may be its month

    @property
    def parts(self) -> tuple[int | None, ...]:
        return self.year, self.month, self.day

    def equals(self, other: "Date") -> bool | None:
        """None where one is merely more exact than the other, or may be read so."""
        if self.ambiguous != other.ambiguous and {self.month, self.day} == {other.month, other.day}:
            return None if self.year == other.year else False
        if any(a and b and a != b for a, b in zip(self.parts, other.parts, strict=True)):
            return False
        return self == other or None

    def within(self, other: "Date") -> bool:
        """Whether this gives every part that `other` does, and the same."""
        return all(b in (None, a) for a, b in zip(self.parts, other.parts, strict=True))


@dataclass(frozen=True, slots=True)
class Time:
    """Minutes past twelve. `afternoon` is None where the text does not say."""

    minutes: int
    afternoon: bool | None

    def equals(self, other: "Time") -> bool:
        """Whether they can be one time."""
        halves = {self.afternoon, other.afternoon}
        return self.minutes == other.minutes and halves != {True, False}


def dates_in(text: str) -> list[tuple[Date | Time, int, int]]:
    """Each date and time in `text`, with its start and end."""
    if not re.search(r"\d", text):
        return []
    found = [(_date(match), *match.span()) for form in _FORMS for match in form.finditer(text)]
    times = [(_time(match), *match.span()) for match in _CLOCK.finditer(text)]
    kept: list[tuple[Date | Time, int, int]] = []
    for value, start, end in sorted([*found, *times], key=lambda one: (one[1], -one[2])):
        if value and not (kept and start < kept[-1][2]):
            kept.append((value, start, end))
    return kept


def _date(match: re.Match[str]) -> Date | None:
    parts = match.groupdict()
    name = parts["month"].lower()
    named = (n for n, names in enumerate(_MONTHS, 1) if re.fullmatch(names, name))
    month = int(name) if name.isdecimal() else next(named, 0)
    day, year = (int(parts[key]) if parts.get(key) else None for key in ("day", "year"))
    if day and parts.get("either") and day != month:
        if max(day, month) <= 12 and parts["either"] != ".":
            return Date(year, month, day, ambiguous=True)
        day, month = (month, day) if month > 12 else (day, month)
    return Date(year, month, day) if 1 <= month <= 12 and (day or 0) <= 31 else None


def _time(match: re.Match[str]) -> Time | None:
    hour, half = int(match[1]), (match[3] or "").lower()
    if hour > (12 if half else 23):
        return None
    afternoon = half == "p" if half else None if 1 <= hour <= 12 else hour > 12
    return Time(hour % 12 * 60 + int(match[2] or 0), afternoon)
