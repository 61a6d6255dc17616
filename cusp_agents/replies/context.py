"""What the words around a mention make of it: an assertion, a denial, a doubt or a mere list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from cusp_agents.replies.markup import SENTENCE_END
from cusp_agents.replies.mentions import Mention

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
class Claim:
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
    """Whether nothing but a bullet precedes `position` on its line."""
    return _OPENS_LINE.search(text, max(0, position - 3), position) is not None


def claims(text: str, mentions: list[Mention]) -> list[Claim]:
    """Group `mentions`, and mark those that the reply denies or only lists."""
    listed = _listed(text, mentions)
    found: list[Claim] = []
    for group in _groups(text, mentions):
        claim = Claim(group, listed=group[0].start in listed)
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
