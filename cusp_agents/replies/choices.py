"""Deciding which of the options that a reply names is its answer."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from cusp_agents.errors import InputError
from cusp_agents.replies.markup import (
    SENTENCE_END,
    answer_spans,
    number,
    plain,
)
from cusp_agents.replies.mentions import LETTERS, OptionClaim, Options, claims, opens_line
from cusp_agents.replies.reasoning import without_reasoning

# What one rule makes of a reply: empty if it does not apply, and None for what is no option.
Named = set[int | None]

_LONE_LETTER = re.compile(r"[(\[]?([A-Za-z])[)\]]?\.?")
_LONE_NUMBER = re.compile(r"[(\[]?([0-9]{1,2})[)\]]?\.?")
_FILLER = re.compile(
    r"(?:[\s:,\"'(\[{*>#-]|\b(?:therefore|thus|then|most|likely|probably|clearly|definitely"
    r"|actually|indeed|approximately|about|assistant|the|an?|also|donc|wohl)\b(?=[ ,:])){0,16}",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    r"(?:none|neither|unknown|unclear|uncertain|n/a|cannot|can't|impossible|i (?:do not|don't|can)"
    r"|not (?:listed|among|one of|in|available|provided|given|possible|clear))|无法|不确定"
    r"|(?:nicht|keine?|aucune?|ninguna?|nenhuma?|nessuna?)\b",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"[.!?,\n。] ?(?:no,? wait|wait|actually|on second thoughts?|correction|i mean|不对)(?![a-z])",
    re.IGNORECASE,
)
_ADDS = re.compile(r"[.,]?(?:\n(?:[-*•] )?|[-–]| (?:[Aa]nd|[Aa]lso|to|through),? )")
_LINE_END = re.compile(r"\.?(?:\n|$)")
_SET_OFF = re.compile(r"[\"'*]?(?:$|[.):,;。、\n]| [-–—(]| because\b| since\b)")
_AFFIRMED = re.compile(
    r"[\"')]? ?(?:(?:is|seems|would be) (?:also )?(?:the )?(?:most )?"
    r"(?:correct|right|best|answer|likely)\b"
    r"|[:–—-] correct\b|\(correct\)|[项項]?是?正[确確]|が正(?:解|しい)|[이가] 정답"
    r"|(?:ist|is|est|es|é|è) (?:(?:die|la|a) )?(?:richtig|juist|corre[ct]t|correct|bonne|giust))",
    re.IGNORECASE,
)
_INTRODUCED = re.compile(
    r"(?:^|[.!?。] ?|\n|\b(?:it is|it's|(?:must|should|would) be|but|so|say|think|thus|therefore"
    r"|probably|definitely|mean|actually|wait|hence|also|donc|c'est|sondern|mais|sino|es ist)[,:]? "
    r"|[是选選] ?)[\"'*]?$",
    re.IGNORECASE,
)
# What may lead up to a letter that closes the reply.
_LEADS_UP = re.compile(
    r"(?:[:→⇒]|[-=]>| [-–—]|[a-z]{3},|\b(?:consequently|accordingly|daher|deshalb|somit|dus|tanto"
    r"|entonces|portanto|logo|quindi|значит|поэтому|это)|所以|因此|よって|따라서),? ?$",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(
    r"(?:^|(?<=[.\n。])|(?<=[.,] ))(?:(?:therefore|thus|hence|so|in conclusion)\b|因此|所以)",
    re.IGNORECASE,
)


def read_choice(
    reply: str, choices: Sequence[str], *, numbered_from: Literal[0, 1] | None = None
) -> int | None:
    """Return the index of the option that `reply` gives, or None if there is no single one.

    Options are taken to be lettered A, B, C unless `numbered_from` says that the prompt numbered
    them. A reply may also give an option's text.
    """
    if numbered_from not in (None, 0, 1):
        raise InputError(f"numbered_from must be 0, 1 or None, not {numbered_from!r}")
    if isinstance(choices, str):
        raise InputError("choices must be a list of options, not one string")
    reply = reply.strip()
    if lone := (_LONE_LETTER if numbered_from is None else _LONE_NUMBER).fullmatch(reply):
        label = lone[1].upper()
        index = LETTERS.index(label) if numbered_from is None else int(label) - numbered_from
        if 0 <= index < len(choices):
            return index
    if choices.count(reply) == 1 and reply:
        return choices.index(reply)
    named = _Reply(reply, _options(tuple(choices), numbered_from)).answer()
    return named.pop() if len(named) == 1 else None


_options = lru_cache(maxsize=32)(Options)


class _Reply:
    """A reply and its claims. The rules are tried from the most explicit to the least."""

    def __init__(self, reply: str, options: Options) -> None:
        self.options = options
        self.text = plain(without_reasoning(reply))
        self.claims = claims(self.text, options.mentions(self.text))
        self._starts = [claim.start for claim in self.claims]

    def answer(self) -> Named:
        return (
            self._marked()
            or self._affirmed()
            or self._last_line()
            or self._opening()
            or self._equal_in_value(0, len(self.text))
            or self._in_prose(0)
        )

    def _between(self, start: int, end: int) -> list[OptionClaim]:
        return self.claims[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def _at(self, start: int, end: int) -> OptionClaim | None:
        """The claim with which this stretch opens."""
        first = self._between(start, end)[:1]
        return first[0] if first and _FILLER.fullmatch(self.text, start, first[0].start) else None

    def _marked(self) -> Named:
        """What follows the last answer marker that is followed by an answer."""
        denied: Named = set()
        for start, end in reversed(answer_spans(self.text)):
            stop = SENTENCE_END.search(self.text, start, end)
            sentence_end = stop.start() if stop else end
            claim = self._at(start, end)
            if claim and claim.listed:
                continue
            if claim:
                named = claim.options | self._added_to(claim)
            elif _NO_ANSWER.match(self.text, start):
                named = {None}
            else:
                nearby = self._between(start, sentence_end)
                named = self._equal_in_value(start, sentence_end) or self._asserted(nearby)
                denied.update(*(claim.options for claim in nearby if claim.denied))
            if named:
                return {None} if named & denied else self._corrected(start) or named
        return set()

    def _added_to(self, claim: OptionClaim) -> Named:
        """Name the option that fills the next line, or follows an "Also"."""
        for other in self._between(claim.end, len(self.text))[:1]:
            follows = _ADDS.fullmatch(self.text, claim.end, other.start)
            is_alone = _LINE_END.match(self.text, other.end)
            if follows and is_alone and not (other.listed or other.denied):
                return other.options
        return set()

    def _corrected(self, start: int) -> Named:
        """The labels given after a "No, wait" that follows `start`."""
        if not (retraction := _RETRACTION.search(self.text, start)):
            return set()
        later = self._between(retraction.end(), len(self.text))
        if named := self._asserted(later):
            return named
        return {None} if "no" in retraction[0].lower() else set()

    def _affirmed(self) -> Named:
        """As in "B is correct"."""
        return _union(
            [c for c in self.claims if not c.denied and _AFFIRMED.match(self.text, c.end)]
        )

    def _last_line(self) -> Named:
        """A last line that holds an option and nothing else."""
        if self.claims:
            claim = self.claims[-1]
            alone = opens_line(self.text, claim.start) and self.text[claim.end :] in ("", ".", ")")
            after_another = len(self.claims) > 1 and self.claims[-2].end + 3 >= claim.start
            if alone and not (claim.listed or claim.denied or after_another):
                return claim.options
        return set()

    def _opening(self) -> Named:
        """A reply that starts with a label, or with an option as a clause of its own."""
        claim = self._at(0, len(self.text))
        if claim is None or claim.listed or claim.denied:
            return set()
        if not (claim.labelled or _SET_OFF.match(self.text, claim.end)):
            return set()
        following = self.claims[1:2]
        if following and not self.text[claim.end : following[0].start].strip(".\n "):
            other = following[0]
            if not other.denied and _SET_OFF.match(self.text, other.end):
                return claim.options | other.options
        return self._corrected(claim.end) or claim.options

    def _equal_in_value(self, start: int, end: int) -> Named:
        """As in "0.50" for the option "1/2". Another number is an answer that is no option."""
        value = number(self.text[start:end].rstrip(".°"))
        if value is None:
            return set()
        equal: Named = {
            index
            for index, text in enumerate(self.options.texts)
            if number(text.rstrip(".°")) == value
        }
        return equal or {None}

    def _in_prose(self, start: int) -> Named:
        """The one option that the reply asserts, or else the one in its conclusion."""
        named = self._asserted(self._between(start, len(self.text)))
        if len(named) > 1 and (conclusions := list(_CONCLUSION.finditer(self.text))):
            return self._asserted(self._between(conclusions[-1].end(), len(self.text)))
        return named

    def _asserted(self, candidates: list[OptionClaim]) -> Named:
        """The options that these claims assert. Labels outrank option text."""
        labels, texts = [], []
        for claim in candidates:
            if claim.denied or claim.listed:
                continue
            kinds = {mention.kind for mention in claim.mentions}
            if "label" in kinds or (kinds == {"bare"} and self._is_given(claim)):
                labels.append(claim)
            elif "text" in kinds or ("value" in kinds and self._is_result(claim)):
                texts.append(claim)
        # "(x)" and "(i)" are no labels, and a list of all the options is no answer.
        labels = [claim for claim in labels if claim.options != {None}]
        texts = [claim for claim in texts if len(claim.options) < max(3, len(self.options.texts))]
        return _union(labels or texts)

    def _is_given(self, claim: OptionClaim) -> bool:
        """Whether a bare label stands as in "It must be B."."""
        closes = self.text[claim.end : claim.end + 2] in ("", ".", "。")
        capital = self.text[claim.start].isupper()
        if (
            closes
            and capital
            and _LEADS_UP.search(self.text, max(0, claim.start - 16), claim.start)
        ):
            return True
        before = _INTRODUCED.search(self.text, max(0, claim.start - 16), claim.start)
        return bool(before and _SET_OFF.match(self.text, claim.end))

    def _is_result(self, claim: OptionClaim) -> bool:
        """Whether a value ends the reply's sums, and is no step of them."""
        rest = self.text[claim.end : claim.end + 80]
        return len(rest) < 80 and not any(map(str.isdigit, rest))


def _union(found: list[OptionClaim]) -> Named:
    return {option for claim in found for option in claim.options}
