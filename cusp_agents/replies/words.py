"""Words apart from their case, accents and punctuation, and numbers that are spelled out."""

import re
import unicodedata
from contextlib import suppress

from text_to_num import alpha2digit, text2num

# Signs are words too: C is not C++, and -3 is not 3.
_WORD = re.compile(r"(?<!\w)-?\d+(?:\.\d+)?\w*|\w+|[^\w\s.,;:!?¡¿'\"()\[\]«»„。、…*–—-]")
_ACCENT = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+")
_INITIALISM = re.compile(r"\b(?:[a-z]\.){1,9}[a-z]\b\.?")
_AMERICAN = {"grey": "gray", "colour": "color", "centre": "center", "aeroplane": "airplane"}
_ARTICLES = ("a", "an", "the")

_OTHER_LANGUAGES = ("fr", "es", "de", "pt", "it", "nl")
_ENGLISH_TOO = frozenset(["once", "elf", "due", "otto", "cent", "mil", "sept", "null", "seize"])
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6}
_PARTS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_SPELLED_FRACTION = re.compile(
    rf"\b(?:(and) )?(a(?= half| quarter)|a(?= \w+$)|{'|'.join(_COUNTS)})"
    rf"[ -]({'|'.join(_PARTS)})s?\b",
    re.IGNORECASE,
)
_DIGITS_AND_SCALE = re.compile(r"(?<=\d) (?=hundred|thousand|[mb]illion)", re.IGNORECASE)
_HAN_DIGITS = "零一二三四五六七八九"
_HAN = re.compile("(?:([二三四五六七八九])?(十))?([零一二两三四五六七八九])?([个個只条张本人]?)")
_RUSSIAN = ["ноль", "один", "два", "три", "четыре", "пять", "шесть", "семь", "восемь", "девять"]


def words_of(text: str) -> tuple[str, ...]:
    """The words and signs of `text` in lower case, without an opening article."""
    folded = text.casefold()
    if not folded.isascii():
        folded = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", folded)))
    folded = _INITIALISM.sub(lambda found: found[0].replace(".", "") + " ", folded)
    words = _WORD.findall(folded.replace("'", "").replace("&", " and "))
    words = [_AMERICAN.get(word, word) for word in words]
    return tuple(words[1:] if len(words) > 1 and words[0] in _ARTICLES and words[1][1:] else words)


def stem(word: str) -> str:
    """An English word without the ending of a plural."""
    if len(word) < 4 or not word.isalpha():
        return word
    return re.sub(r"ies$", "y", word) if word.endswith("ies") else re.sub(r"e?s$|e$", "", word)


def stems(words: str) -> frozenset[str]:
    """A list of words between spaces, as a set of each and its stem."""
    return frozenset(form for word in words.split() for form in (word, stem(word)))


def english_in_digits(text: str) -> str:
    """`text` with its English number words in digits."""
    text = re.sub(r"(?:(?<=per |one )|(?<=\d ))second\b", "sec", text)
    text = _SPELLED_FRACTION.sub(_fraction, _DIGITS_AND_SCALE.sub("", text))
    text = alpha2digit(text.encode(errors="replace").decode(), "en", threshold=0)
    text = re.sub(r"\b[Aa] (?=10{2,12}\b)", "", re.sub(r"\b[Aa] dozen\b", "12", text))
    return re.sub(r"(?i)(?<!\d )\b(?:minus|negative) (?=\d)", "-", text)


def _fraction(found: re.Match[str]) -> str:
    count = found[2].lower()
    return f"{1 if count == 'a' else _COUNTS.index(count) + 1}/{_PARTS[found[3].lower()]}"


def in_digits(text: str) -> str:
    """A short answer with its number in digits. In other languages it must be the number alone."""
    lower = text.lower()
    if lower == "half":
        return "1/2"
    if lower in _RUSSIAN:
        return str(_RUSSIAN.index(lower))
    if (han := _HAN.fullmatch(text)) and (han[2] or han[3]):
        tens = _HAN_DIGITS.index(han[1] or "一") if han[2] else 0
        return f"{10 * tens + _HAN_DIGITS.index((han[3] or '零').replace('两', '二'))}{han[4]}"
    if (english := english_in_digits(text)) != text or lower in _ENGLISH_TOO:
        return " ".join(english.split())
    for language in _OTHER_LANGUAGES if re.fullmatch(r"[^\W\d][^\d]{1,40}", lower) else ():
        with suppress(ValueError):
            return str(text2num(lower, language))
    return text
