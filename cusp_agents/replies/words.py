"""A text as tokens, after the changes that cannot alter its meaning, and numbers in words."""

import re
import unicodedata
from contextlib import suppress

from text_to_num import alpha2digit, text2num

MINUS = "−"

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Han, in which a character is a token
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+|\S")
_IN_CODE = re.compile(r"[\d@/_\\]")
_MINUS = re.compile(r"(?<![\w)])[-–](?=[$€£]?\.?\d)|(?<=\b[A-Z])-(?!\S)")
_INITIALISM = re.compile(r"\b(?:[A-Z]\. ?){1,9}[A-Z]\b\.?")
_MIDDLE_INITIAL = re.compile(r"(?<=\w\w )[a-z](?=\. [a-z]{2})")
_SHORT_WORD = re.compile(
    "a[mnst]|b[ey]|do|go|he|i[fnst]|m[ey]|no|o[fknrx]|so|to|tv|up|we|d[er]|l[ae]"
)
_NO_WORD = re.compile(r"[b-df-hj-np-tv-xz]+|(?:(.)\1)+|[a-z]{2}|.")  # KLM, aabb, Co, B
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child"}
_IRREGULAR |= {"wrote": "write", "written": "write", "sang": "sing", "sung": "sing", "won": "win"}
_IRREGULAR |= {"made": "make", "came": "come", "built": "build", "began": "begin", "took": "take"}
_IRREGULAR |= {"paid": "pay", "sold": "sell", "bought": "buy", "spent": "spend", "held": "hold"}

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
_HAN = re.compile(
    "(?:([二三四五六七八九])?(十))?([零一二两三四五六七八九])?([百千万亿]?[个個只条张本人匹]?)"
)
_RUSSIAN = ["ноль", "один", "два", "три", "четыре", "пять", "шесть", "семь", "восемь", "девять"]


def tokens_of(text: str, *, keep_case: bool = False) -> tuple[str, ...]:
    """Split `text` into words, numbers and signs. Ordinary words lose their capitals."""
    text = _MINUS.sub(MINUS, unicodedata.normalize("NFKC", text))
    text = _INITIALISM.sub(lambda found: re.sub("[. ]", "", found[0]), text)
    if not keep_case:
        text = _MIDDLE_INITIAL.sub(lambda found: found[0].upper(), text)
    tokens: list[str] = []
    for chunk in text.split():
        own = _TOKEN.findall(chunk)
        tokens += own if keep_case or _IN_CODE.search(chunk) else map(_without_capitals, own)
    return tuple(tokens)


def _without_capitals(token: str) -> str:
    lower = token.lower()
    has_one_case = token in (lower, token.capitalize(), token.upper())
    is_word = _SHORT_WORD.fullmatch(lower) or not _NO_WORD.fullmatch(lower)
    return lower if has_one_case and is_word else token


def stem(word: str) -> str:
    """Drop the English ending of a lower-case word, to recognise it in a question."""
    return re.sub(r"(?<=\w{3})(?:ies|y|e?s|ed|ing|e)$", "", _IRREGULAR.get(word, word))


def english_in_digits(text: str) -> str:
    """Write the English number words of `text` in digits."""
    text = re.sub(r"(?:(?<=per |one )|(?<=\d ))second\b", "sec", text)
    text = _SPELLED_FRACTION.sub(_fraction, _DIGITS_AND_SCALE.sub("", text))
    text = alpha2digit(text.encode(errors="replace").decode(), "en", threshold=0)
    text = re.sub(r"\b[Aa] (?=10{2,12}\b)", "", re.sub(r"\b[Aa] dozen\b", "12", text))
    return re.sub(r"(?i)(?<!\d )\b(?:minus|negative) (?=\d)", "-", text)


def _fraction(found: re.Match[str]) -> str:
    count = found[2].lower()
    return f"{1 if count == 'a' else _COUNTS.index(count) + 1}/{_PARTS[found[3].lower()]}"


def in_digits(text: str) -> str:
    """Write a short answer's number in digits. Outside English, it must be the number alone."""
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
