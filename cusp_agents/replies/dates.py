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
        rf"{_DAY}-{_MONTH}-(?P<year>\d\d)\b",
        rf"{_DAY}(?: of | de |[ -]){_MONTH}(?:{_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:{_YEAR})?",
        rf"{_MONTH}{_YEAR}",
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?!\d)日?",
        r"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<year>\d{4})\b",
        r"(?P<day>\d\d?)(?P<mark>/)(?P<month>\d\d?)/(?P<year>\d\d)\b",
        r"(?P<day>\d\d)(?P<mark>[-.])(?P<month>\d\d)(?P=mark)(?P<year>\d\d)\b",
    )
]
_CLOCK = re.compile(
    r"(?<![\w.:])(\d\d?)(?::([0-5]\d)|(?= ?(?:[ap]\.?m\b|o'clock)))(?: ?o'clock)?"
    r"(?: ?([ap])\.?m\b\.?)?(?![\d:])",
    re.IGNORECASE,
)
_FIRST_SHORT_YEAR = 1969  # a year of two digits lies in the century from here, as in POSIX


@dataclass(frozen=True, slots=True)
class Date:
    """A date, with None for each part that is not given."""

    year: int | None
    month: int | None = None
    day: int | None = None
    ambiguous: bool = False  # as 3/4/2020, which is held day first, and may be month first

    @property
    def parts(self) -> tuple[int | None, ...]:
        """The year, the month and the day."""
        return self.year, self.month, self.day

    def resolve(self, month_first: bool) -> "Date":
        """Resolve an ambiguous date by the order in which its source writes dates."""
        if self.ambiguous and month_first:
            return Date(self.year, self.day, self.month)
        return Date(self.year, self.month, self.day)

    def readings(self) -> set["Date"]:
        """List the dates that this one may be."""
        return {self.resolve(month_first=False), self.resolve(month_first=True)}

    def within(self, other: "Date") -> bool:
        """Tell whether this gives every part that `other` does, and the same."""
        return all(b in (None, a) for a, b in zip(self.parts, other.parts, strict=True))


@dataclass(frozen=True, slots=True)
class Time:
    """A time of day, in minutes. An ambiguous one, such as 3:30, may be twelve hours off."""

    minutes: int
    ambiguous: bool
    has_suffix: bool  # am or pm


def dates_in(text: str) -> list[tuple[Date | Time, int, int]]:
    """Find each date and time in `text`, with its start and end."""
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
    if year is not None and len(parts["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    if day == 0 or month == 0:
        return None
    if day and parts.get("mark") and day != month:
        if max(day, month) <= 12 and parts["mark"] != ".":
            return Date(year, month, day, ambiguous=True)
        if month > 12:
            day, month = month, day
    return Date(year, month, day) if month <= 12 and (day or 0) <= 31 else None


def _time(match: re.Match[str]) -> Time | None:
    hour, suffix = int(match[1]), (match[3] or "").lower()
    if hour > (12 if suffix else 23):
        return None
    ambiguous = not suffix and hour <= 12 and not match[1].startswith("0")
    if suffix:
        hour = hour % 12 + (12 if suffix == "p" else 0)
    return Time(hour * 60 + int(match[2] or 0), ambiguous, bool(suffix))
