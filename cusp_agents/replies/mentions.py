"""Where a reply names an option, and whether it asserts, denies or only lists it there."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from cusp_agents.replies.markup import SENTENCE_END, plain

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
        """Find all mentions, in order. A label and the option text after it are one mention."""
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
        """Return the option that has this letter or number."""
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


_REACH = 100  # characters on each side of a mention that can change its meaning

_JOINED = re.compile(
    r"[ ,/|&+;、\"')]{0,5}"
    r"(?P<word>(?:and/or|or|and|nor|vs\.?|as well as|(?:along|together) with|plus"
    r"|oder|und|noch|ou|et|ni|или|或者?|和|还是|還是|または|か|또는) ?)?"
    r"(?:(?:maybe|possibly|perhaps|also) )?(?:an? |the )?[\"'(]?",
    re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(
    r"[.!?](?=\s)|[,;。\n]| [-–—] |\b(?:but|so|therefore|thus|hence|because|since)\b|而是"
    r"|\b(?:sondern|aber|mais|sino|pero|mas|ma|bensì|maar|а|но)\b|ではなく|아니라",
    re.IGNORECASE,
)
_DENIED_BEFORE = re.compile(
    r"\b(?:not(?! only)|cannot|never|neither|nor|unable|impossible|unlikely|unlike|except"
    r"|(?:rather|other) than|instead of|rules? out|ruled out|eliminat\w+|exclud\w+|wrong|incorrect"
    r"|whether|if|unsure|unclear|either|no(?! doubt))\b|n't\b"
    r"|\b(?:nicht|kein\w*|weder|niet|geen|pas|(?-i:ni)|non(?= è)|não|nem|nie|не|ни"
    r"|bukan|tidak|không)\b"
    r"|不是|不选|不選|並非|不能|并非|无法|排除|是否|错误",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"[\"')]?(?:\?|(?: ?[:–—-]|\.)? \(?(?:incorrect|wrong)(?:[.,)\n]|$)| ?(?:是错|不正确|不对|错误)"
    r"| (?:(?:is|are|was|seems|would be) (?:\w+ly |also )?(?:not|incorrect|wrong|false|unlikely"
    r"|ruled out|impossible)|(?:is|are|does|do|ca|would)n't|(?:does|do|would) not|cannot"
    r"|can be (?:ruled out|eliminated|excluded))\b"
    r"| (?:(?:ist|is|est|es|é|è|está|jest) )?(?:falsch|nicht|fout|niet|onjuist|fau(?:x|sse)"
    r"|fals[ao]|incorre[ct]t?[aeo]|errad[ao]|sbagliat[ao]|errat[ao]|не ?(?:верн|прав|подх)\w+"
    r"|değil\w*|yanlış|salah|n'est pas|no es|não (?:é|está)|non è)\b"
    r"|[项項]?(?:是錯|錯誤|错误|不正[确確])| ?(?:では(?:な|あり)|じゃな|は(?:間違|誤|不正解|違))"
    r"|[이가은는]? ?(?:아니|아닙|틀렸|틀립|오답))",
    re.IGNORECASE,
)
_OPENS_LINE = re.compile(r"(?:^|\n)(?:[-*•] )?$")
_BETWEEN_ITEMS = re.compile(r"[\s.,;|*•-]{0,6}")


@dataclass(slots=True)
class OptionClaim:
    """One mention, or several that are joined as in "A or B"."""

    mentions: list[Mention]
    denied: bool = False
    listed: bool = False  # part of a walk through the options

    @property
    def start(self) -> int:
        return self.mentions[0].start

    @property
    def end(self) -> int:
        return self.mentions[-1].end

    @property
    def options(self) -> set[int | None]:
        return {mention.option for mention in self.mentions}

    @property
    def labelled(self) -> bool:
        return any(mention.kind == "label" for mention in self.mentions)


def opens_line(text: str, position: int) -> bool:
    """Tell whether nothing but a bullet precedes `position` on its line."""
    return _OPENS_LINE.search(text, max(0, position - 3), position) is not None


def claims(text: str, mentions: list[Mention]) -> list[OptionClaim]:
    """Group `mentions`, and mark those that the reply denies or only lists."""
    listed = _listed(text, mentions)
    found: list[OptionClaim] = []
    for group in _groups(text, mentions):
        claim = OptionClaim(group, listed=group[0].start in listed)
        # Words inside an earlier option, such as "does not change", deny nothing.
        start = max(claim.start - _REACH, found[-1].end if found else 0)
        clause = _CLAUSE_BREAK.split(text[start : claim.start])[-1]
        stop = SENTENCE_END.search(text, claim.end, claim.end + _REACH)
        claim.denied = bool(
            _DENIED_BEFORE.search(clause)
            or _DENIED_AFTER.match(text, claim.end)
            or (stop and stop[0] == "?" and not claim.labelled)
        )
        found.append(claim)
    return found


def _groups(text: str, mentions: list[Mention]) -> Iterator[list[Mention]]:
    group: list[Mention] = []
    for mention in mentions:
        if group and not _joined(text, group, mention):
            yield group
            group = []
        group.append(mention)
    if group:
        yield group


def _joined(text: str, group: list[Mention], mention: Mention) -> bool:
    gap = _JOINED.fullmatch(text, group[-1].end, mention.start)
    if gap is None:
        return False
    if gap[0].startswith((",", ";")) and _DENIED_AFTER.match(text, mention.end):
        return False  # "B, and C is wrong"
    if gap["word"]:
        return True
    # "Yes, a is larger" goes on with a variable, where "A, B" is a list.
    same_kind = (group[-1].kind in ("label", "bare")) == (mention.kind in ("label", "bare"))
    return same_kind or mention.option == group[-1].option


def _listed(text: str, mentions: list[Mention]) -> set[int]:
    """The starts of labels that follow each other in order, as items of a list."""
    labels = [mention for mention in mentions if mention.kind in ("label", "bare")]
    items = [label for label in labels if opens_line(text, label.start)]
    side_by_side = [
        (first, second)
        for first, second in pairwise(labels)
        if first.kind == second.kind == "label"
        and _BETWEEN_ITEMS.fullmatch(text, first.end, second.start)
        and not _DENIED_AFTER.match(text, second.end)
    ]
    starts: set[int] = set()
    for first, second in (*pairwise(items), *side_by_side):
        if first.option is None or second.option in (None, first.option + 1):
            starts |= {first.start, second.start}
    return starts
