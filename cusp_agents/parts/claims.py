"""The claims of a reply: splitting it without a model, and what other replies say of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cusp_agents import limits
from cusp_agents.errors import InputError, LimitError
from cusp_agents.parts.phrases import Phrase, Sentence, split_sentences
from cusp_agents.records import Claim

CLASSES = ("true", "false", "not shown")


class ClaimSupport(NamedTuple):
    """What one reply says of one claim: a probability for each of `CLASSES`."""

    true: float = 0.0
    false: float = 0.0
    not_shown: float = 0.0

    @classmethod
    def partly(cls, true: float) -> "ClaimSupport":
        """Return the support that leaves the rest not shown."""
        return cls(true, 0.0, 1.0 - true)

    def tested_by(self, opposite: "ClaimSupport") -> "ClaimSupport":
        """Keep half of this verdict, and the other half if that on the `opposite` bears it out.

        A yes to both gives a half, which shows nothing. A no to the opposite never vouches for a
        claim by itself, since some models say no to whatever has a negation in it.
        """
        true = self.true * (1 + opposite.false) / 2
        false = self.false * (1 + opposite.true) / 2
        return ClaimSupport(true, false, max(0.0, 1 - true - false))


TRUE, FALSE, NOT_SHOWN = (
    ClaimSupport(true=1.0),
    ClaimSupport(false=1.0),
    ClaimSupport(not_shown=1.0),
)

# A reply that agrees may well leave a detail out, so its silence shows nothing either way.
_SILENCE_ON_A_DETAIL = 0.5
# Its silence on a thing counts against that thing. It counts more if the reply makes a point of
# the thing. Both count more late in the reply, which is where models make things up.
_SILENCE_ON_A_THING = 0.55
_IF_POINTED_OUT = 0.2
_IF_SUBJECT = 0.1  # or if it is counted
_IF_LATE = 0.15
_LATE = 5  # the sentence from which a claim is late

_ARTICLE = re.compile(r"(?i)(?:an?|some|several|many|few|another|other|various|multiple) ")
_CLAUSE_BREAK = re.compile(r"[;:] |, (?:and|but|while) ")


def checked_reply(reply: object) -> str:
    """Return `reply` if it is a text that can be checked, or raise an error that says why not."""
    if not isinstance(reply, str):
        raise InputError(f"the reply is a {type(reply).__name__}: give its text")
    if len(reply) > limits.TEXT_CHARS:
        raise LimitError(f"the reply is over {limits.TEXT_CHARS:,} characters: check it in pieces")
    if not re.search(r"\w", reply):
        raise InputError("the reply has no word to check: give its text")
    return reply


def within_limit(claims: list[Claim]) -> list[Claim]:
    """Return `claims`, or refuse a reply that has too many."""
    if len(claims) > limits.FIELDS:
        raise LimitError(
            f"the reply has {len(claims):,} claims, over the limit of {limits.FIELDS:,}: "
            "check it in pieces"
        )
    return claims


def whole_claim(text: str, start: int, end: int, statement: str = "") -> Claim:
    """Make one claim of `text[start:end]`, which asserts `statement` or else its own words."""
    words = text[start:end]
    opposite = f"It is not true that: {statement or words}"
    return Claim(text=words, start=start, end=end, statement=statement, opposite=opposite)


def split_by_rule(reply: str) -> list[Claim]:
    """Split `reply` into its phrases, with no model. A sentence without any is one claim.

    >>> [claim.text for claim in split_by_rule("It arrives on 19 December. I refunded $500.")]
    ['arrives', 'on 19 December', 'refunded $500']
    """
    claims = []
    for sentence in split_sentences(reply):
        own = [_claim_of(phrase, sentence, reply) for phrase in sentence.phrases]
        claims += own or [whole_claim(reply, sentence.start, sentence.end)]
    return within_limit(claims)


def _claim_of(phrase: Phrase, sentence: Sentence, reply: str) -> Claim:
    """A phrase with the statement that it makes: that a thing is there, or its clause so far."""
    words = reply[phrase.start : phrase.end]
    if phrase.is_thing and not phrase.relation and (article := _ARTICLE.match(words)):
        verb = "is" if article[0].lower() in ("a ", "an ", "another ") else "are"
        return Claim(
            text=words,
            start=phrase.start,
            end=phrase.end,
            statement=f"There {verb} {article[0].lower()}{words[article.end() :]}.",
            opposite=f"There {verb} no {words[article.end() :]}.",
        )
    breaks = list(_CLAUSE_BREAK.finditer(reply, sentence.start, sentence.end))
    start = max(
        (each.end() for each in breaks if each.end() <= phrase.start), default=sentence.start
    )
    end = phrase.end
    if not any(start <= other.start < phrase.start for other in sentence.phrases):
        end = min((each.start() for each in breaks if each.start() >= end), default=sentence.end)
    return whole_claim(reply, phrase.start, phrase.end, f"{reply[start:end].rstrip('.')}.")


def find_support(
    reply: str, claims: Sequence[Claim], others: Sequence[str]
) -> dict[str, list[ClaimSupport]]:
    """Find what the words of each of the `others` say of each of the `claims` of `reply`.

    A claim that is no single phrase has the support of its least supported one.
    """
    indexes = {other: _Index(other) for other in dict.fromkeys(others)}
    places = {
        (phrase.start, phrase.end): (phrase, sentence, number)
        for number, sentence in enumerate(split_sentences(reply))
        for phrase in sentence.phrases
    }
    found: dict[str, list[ClaimSupport]] = {other: [] for other in indexes}
    for claim in claims:
        span = claim.start, claim.end
        if span in places and claim.text == reply[claim.start : claim.end]:
            phrases = [places[span]]
        else:
            phrases = [(p, own, 0) for own in split_sentences(claim.text) for p in own.phrases]
        naming = [sum(indexes[other].names(each[0]) for other in others) for each in phrases]
        for other, index in indexes.items():
            own = [
                index.support(*each, count / len(others))
                for each, count in zip(phrases, naming, strict=True)
            ]
            if not own:
                own = [TRUE if claim.text.casefold() in index.sentences else NOT_SHOWN]
            found[other].append(min(own))
    return found


class _Index:
    """The phrases of a reply, with their sentences, by each thing that they say."""

    def __init__(self, text: str) -> None:
        self._mentions: dict[str, list[_Mention]] = defaultdict(list)
        self.sentences = {text[s.start : s.end].casefold() for s in split_sentences(text)}
        for sentence in split_sentences(text):
            for phrase in sentence.phrases:
                mention = _Mention(phrase, sentence)
                for part in phrase.parts:
                    self._mentions[part].append(mention)

    def names(self, phrase: Phrase) -> bool:
        """Whether the reply has the head of `phrase`."""
        return phrase.head in self._mentions

    def support(
        self, phrase: Phrase, sentence: Sentence, number: int, share: float
    ) -> ClaimSupport:
        """What the reply says of a phrase in sentence `number`, which `share` of replies name."""
        mentions = self._mentions.get(phrase.head)
        if not mentions:
            return ClaimSupport.partly(1 - _weight_of_silence(phrase, number))
        agreeing = [each for each in mentions if each.phrase.negated == phrase.negated]
        numbers = {each.phrase.number for each in agreeing} - {None}
        if not agreeing or (phrase.number and numbers and phrase.number not in numbers):
            return FALSE
        claimed = _Mention(phrase, sentence)
        if not any(mention.says(claimed) for mention in agreeing):
            return ClaimSupport.partly(1 - _SILENCE_ON_A_DETAIL)
        # Models make up the same likely things, so a thing that few replies name is half shown.
        return ClaimSupport.partly((1 + share) / 2) if phrase.is_thing else TRUE


@dataclass(frozen=True)
class _Mention:
    """A phrase in its sentence."""

    phrase: Phrase
    sentence: Sentence

    @cached_property
    def _clause(self) -> list[Phrase]:
        return [each for each in self.sentence.phrases if each.clause == self.phrase.clause]

    @cached_property
    def _around(self) -> set[str]:
        return _parts_of(self._clause)

    @cached_property
    def _predicates(self) -> set[str]:
        """What its clause says of things, as the "red" of "the car is red"."""
        return _parts_of(each for each in self._clause if not (each.is_thing or each.is_new))

    @cached_property
    def _about(self) -> set[str]:
        """The terms of what it is said of. A thing is said of nothing."""
        others = [] if self.phrase.is_thing else self._clause
        return {term for each in others if each is not self.phrase for term in each.terms}

    @cached_property
    def _sides(self) -> tuple[set[str], set[str]]:
        """The heads that stand only before it, and only after. Things may come in any order."""
        phrase = self.phrase
        others = [] if phrase.is_thing or phrase.is_new else self.sentence.phrases
        before = {each.head for each in others if each.start < phrase.start}
        after = {each.head for each in others if each.start > phrase.start}
        return before - after, after - before

    def says(self, claimed: "_Mention") -> bool:
        """Whether it has every detail of `claimed`, said of the same things in the same order."""
        details = claimed.phrase.parts - self.phrase.parts
        if claimed.phrase.relation in details or not details <= self._predicates:
            return False
        if claimed._about and claimed._about.isdisjoint(self._around):
            return False
        return not self._reorders(claimed)

    def _reorders(self, other: "_Mention") -> bool:
        """Whether two things have changed places, as in "a chases b" and "b chases a"."""
        ours, theirs = self.phrase.terms, other.phrase.terms
        if [term for term in ours if term in theirs] != [term for term in theirs if term in ours]:
            return True
        (before, after), (their_before, their_after) = self._sides, other._sides
        return bool(before & their_after and after & their_before)


def _parts_of(phrases: Iterable[Phrase]) -> set[str]:
    return {part for phrase in phrases for part in phrase.parts}


def _weight_of_silence(phrase: Phrase, sentence: int) -> float:
    for_lateness = _IF_LATE * min(sentence, _LATE) / _LATE
    if not phrase.is_thing:
        return _SILENCE_ON_A_DETAIL + for_lateness
    weight = _SILENCE_ON_A_THING + for_lateness
    if phrase.is_pointed_out:
        weight += _IF_POINTED_OUT
    if phrase.is_subject or phrase.number:
        weight += _IF_SUBJECT
    return min(1.0, weight)
