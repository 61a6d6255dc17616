"""Finding the places where a reply names an option, by its label or by its text."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from cusp_agents.replies.markup import plain

LETTERS = string.ascii_uppercase

# Word characters of scripts that put spaces between words.
_WORD = r"[^\W\u2e80-\ud7ff]"
_IS_WORD = re.compile(_WORD)
_LETTER = re.compile(
    rf"(?<!{_WORD})(?<![\\^°])(?<!\w['.-])[A-Za-z](?!{_WORD}|['.-][a-z]|\.[A-Z]\.)"
)
_DIGITS = re.compile(rf"(?<!{_WORD})(?<![-^])(?<!\d[.,])[0-9]{{1,2}}(?!{_WORD}|[.,]\d|[%°])")
_CALLED = re.compile(
    r"(?:\b(?:option|choice|letter|opción|opção|opzione|optie|alternativa|вариант)(?: number)? #?"
    r"|[选選][项項](?:编号)? ?|選択肢 ?)$",
    re.IGNORECASE,
)
_IN_FORMULA = re.compile(r" ?[=+*^<>≈×] ?[\w(\\-]|\(\w")
_STANDS_ALONE = re.compile(
    r" ?(?:$|[^\w ]|[\u2e80-\ud7ff])|(?<=[A-Z]) [B-HJ-Z]\b"
    r"| (?:because|since|as|and|or|nor|but|is|was|which|seems|would|given|based|with|for"
    r"|ist|est|es|é|è|oder|ou|und|et|weil|car|porque|perché|или)\b"
)
_MID_SENTENCE = re.compile(r"[a-z] $")
_AFTER_LABEL = re.compile(r"[ .:,)\]\"'(*–—-]{0,6}")
_NUMBER_BEFORE = re.compile(r"(?:\d[.,/:]|[-^√{_]|(?<!\w)\.|\{ )$")
_NUMBER_AFTER = re.compile(r"[.,/:]\d|[\^√]| ?\\(?:sqrt|pi)")
_ARTICLE = re.compile(r"(?:an?|the) (?=\w\w)")
_CLOSES_CLAUSE = re.compile(r"[\"')\]]?(?:$|[.,;:!。\n]| [-–—(]| because\b)")
_OPENS_CLAUSE = re.compile(r"(?:^|[.,:;!。\n] ?|\b(?:is|be) |[是为])[\"'(\[]?$")
_YES_OR_NO = {"yes": ("是的",), "no": ("不是", "否")}
# As options, these are only read where they stand alone: they are common words as well.
_COMMON_WORDS = frozenset(
    ["yes", "no", "none", "both", "neither", "all", "one", "right", "correct", "不是", "否", "是"]
)


@dataclass(slots=True)
class Mention:
    """A stretch of a reply. `option` is None for a label that no option has, or unclear text.

    A "label" is set off as one, as in "(B)" or "option B". A "bare" one may as well be a point, a
    variable or a count, and a "value" is option text as short as that.
    """

    start: int
    end: int
    option: int | None
    kind: Literal["label", "bare", "text", "value"]


def _fold(text: str) -> str:
    """Lower case on one line, with every character where it was."""
    return text.replace("İ", "i").lower().replace("\n", " ")


class Options:
    """The options of one question, ready to be looked for."""

    def __init__(self, choices: Sequence[str], numbered_from: int | None) -> None:
        self.numbered_from = numbered_from
        self.texts = [plain(choice).replace("\n", " ") for choice in choices]
        self._spellings: dict[str, list[int]] = {}
        for index, text in enumerate(self.texts):
            if key := _fold(text).rstrip(".。 "):
                self._spellings.setdefault(key, []).append(index)
        for key, indices in list(self._spellings.items()):
            short = [key[article.end() :]] if (article := _ARTICLE.match(key)) else []
            short += re.findall(r"^<(.+)>$", key)  # "<image 2>"
            for other in (*short, *_YES_OR_NO.get(key, ())):
                if not any(other in known for known in self._spellings if known != key):
                    self._spellings[other] = indices

    def mentions(self, text: str) -> list[Mention]:
        """All mentions in order. A label and the option text after it are one mention."""
        found = [*self._labels(text), *self._texts(text)]
        found.sort(key=lambda mention: (mention.start, -mention.end, mention.option is None))
        kept: list[Mention] = []
        spelled_out = False
        for mention in found:
            if kept and mention.start < kept[-1].end:
                continue
            if kept and not spelled_out and self._spells_out(text, kept[-1], mention):
                label, spelled_out = kept[-1], True
                option = label.option if self._agree(text, label, mention) else None
                kept[-1] = Mention(label.start, mention.end, option, "label")
            else:
                kept.append(mention)
                spelled_out = False
        return kept

    def _agree(self, text: str, label: Mention, words: Mention) -> bool:
        spelling = _fold(text[words.start : words.end])
        return label.option in self._spellings.get(spelling, ())

    def _spells_out(self, text: str, label: Mention, words: Mention) -> bool:
        """Whether `words` is given as the text of `label`, rightly or not."""
        if label.kind not in ("label", "bare"):
            return False
        if not _AFTER_LABEL.fullmatch(text, label.end, words.start):
            return False
        if self._agree(text, label, words):
            return True
        ends = text[words.end : words.end + 2] in ("", ".", ". ", ".\n") or text[words.end] == "\n"
        return ends and words.kind in ("text", "value") and "," not in text[label.end : words.start]

    def labelled(self, label: str) -> int | None:
        """The option that has this letter or number."""
        if self.numbered_from is None:
            index = LETTERS.find(label.upper())
        else:
            index = int(label) - self.numbered_from if label.isdigit() else -1
        return index if 0 <= index < len(self.texts) else None

    def _labels(self, text: str) -> Iterator[Mention]:
        for found in (_LETTER if self.numbered_from is None else _DIGITS).finditer(text):
            (start, end), label = found.span(), found[0]
            option = self.labelled(label)
            if text[start - 1 : start] + text[end : end + 1] in ("()", "[]"):
                if start < 2 or not _IS_WORD.match(text, start - 2):
                    yield Mention(start - 1, end + 1, option, "label")
            elif _IN_FORMULA.match(text, end):
                continue
            elif called := _CALLED.search(text, max(0, start - 16), start):
                if label != "a" or _STANDS_ALONE.match(text, end):
                    yield Mention(called.start(), end, option, "label")
            elif self._could_be_label(text, start, end, option):
                yield Mention(start, end, option, "bare")

    def _could_be_label(self, text: str, start: int, end: int, option: int | None) -> bool:
        """False for an article, the pronoun I and a count."""
        label = text[start:end]
        if _STANDS_ALONE.match(text, end) and not (label == "I" and option is None):
            return label != "I" or not text.startswith((" would", " was"), end)
        if option is None or label == "I":
            return False
        if label.isupper() and (
            label != "A" or _MID_SENTENCE.search(text, max(0, start - 2), start)
        ):
            return True
        own = _fold(self.texts[option][:40])
        return label != "a" and bool(own) and _fold(text[end + 1 : end + 1 + len(own)]) == own

    def _texts(self, text: str) -> Iterator[Mention]:
        folded = _fold(text)
        for key, indices in self._spellings.items():
            is_value = len(key) == 1 or (len(key) < 12 and not any(map(str.isalpha, key)))
            start = folded.find(key)
            while start >= 0:
                end = start + len(key)
                if _is_whole(text, start, end, key):
                    option = self._closest(text, start, end, indices)
                    yield Mention(start, end, option, "value" if is_value else "text")
                start = folded.find(key, end)

    def _closest(self, text: str, start: int, end: int, indices: list[int]) -> int | None:
        """Of options that differ only in case or a full stop, the one spelled as in `text`."""
        if len(indices) == 1:
            return indices[0]
        for spelling in (text[start : end + 1], text[start:end]):
            if exact := [index for index in indices if self.texts[index] == spelling]:
                return exact[0]
        return None


def _is_whole(text: str, start: int, end: int, key: str) -> bool:
    """Whether the option `key` at this place is more than a part of a word or a number."""
    if start and _IS_WORD.match(key) and _IS_WORD.match(text, start - 1):
        return False
    if _IS_WORD.match(key[-1]) and _IS_WORD.match(text, end):
        return False
    if key[0].isdigit() and _NUMBER_BEFORE.search(text, max(0, start - 2), start):
        return False
    if key[-1].isdigit() and _NUMBER_AFTER.match(text, end):
        return False
    if key in _COMMON_WORDS or (len(key) == 1 and key.isalpha()):
        after_label = text[max(0, start - 2) : start] == ") "
        opens = after_label or _OPENS_CLAUSE.search(text, max(0, start - 5), start)
        return bool(opens and _CLOSES_CLAUSE.match(text, end))
    return True
