"""Splitting English prose into phrases by rule.

A phrase is one thing with its details ("on a red couch"), or what is said of things ("asleep").
The rules need no model, and know only the classes of words that are listed here.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from cusp_agents.replies.sentences import finished_sentence
from cusp_agents.replies.words import english_in_digits


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DEFINITE = _words("the his her its their my your our this these those each every both all")
_INDEFINITE = _words("a an some several many few another other various multiple numerous any")
_DETERMINERS = _DEFINITE | _INDEFINITE
_QUANTIFIERS = _words("all every both each")
_NEGATIONS = _words("no not never without none neither nor cannot")
_RELATIONS = _words(
    "on in under above below behind beside inside outside over beneath underneath between before "
    "after near than from into off to by at against until since per < > ≤ ≥ = ≠ + ±"
)
_LISTING = _words("with of including like as and or ,")  # a noun without an article may follow
_BEING = _words("is are was were")
_CLAUSE_ENDS = _words(", ; : but and while")
_GLUE = (
    _LISTING
    | _BEING
    | _words(
        "for about around across along through throughout towards toward onto within "
        "among during next but so if while when where which who whom whose that what "
        "because be been being am has have had having do does did can could will would shall "
        "should must i you he she it we they him them me us there here someone something everyone "
        "others itself also too very just quite well such then thus however additionally moreover "
        "overall addition either least total"
    )
)
# These speak of the picture or the description, and not of what is in it.
_FRAMING = _words(
    "image picture photo photograph scene view frame shows show shown features featuring depicts "
    "displays captures showcases seen visible present located placed positioned situated appears "
    "appear seems seem"
)
_POINTING = _words("there seen visible present placed located")
# From one of these to the end of the sentence, the writer interprets.
_INTERPRETING = _words(
    "possibly likely perhaps probably maybe may might suggesting suggests indicating indicates "
    "creating creates adding adds making makes giving gives providing provides showcasing"
)
# Places, amounts and catch-all nouns name no thing of their own.
_NO_THINGS = _words(
    "center centre middle side left right top bottom edge corner front back background foreground "
    "distance area part portion half end way time moment focus setting atmosphere surroundings "
    "space size shape color colour spot place day object item thing piece one element touch sense "
    "feel look variety group couple pair number row kind type detail away close closer nearby "
    "further farther out up down larger smaller"
)
_CLOSED = _DETERMINERS | _NEGATIONS | _RELATIONS | _GLUE | _FRAMING | _INTERPRETING
_ABSTRACT = re.compile(r"\w{3,}(?:ness|[ts]ion|ment|[ae]nce|ity|ism|ly|ous|ful|ive|al|ed|ing)s?")
_TOKEN = re.compile(r"(?<!\w)[-−]?[$€£]?\d+(?:[.,:/]\d+)*%?(?![-\w])|\w+(?:[-'’]\w+)*|[^\w\s]")
_NUMBER = re.compile(r"[-−]?[$€£]?\d[\d.,:/]*%?")
_PARTICIPLE = re.compile(r"\w{3,}(?:ing|ed)")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|y|(?<!s)s|es|ing|ed|e)$")
_IRREGULAR = {"men": "man", "women": "woman", "children": "child", "people": "person"}
_LONGEST_SENTENCE = 2000  # characters, after which a text without a full stop is cut


@dataclass
class Phrase:
    """Some words of a reply that say one thing.

    Attributes:
        start: With `end`, its place among the characters of the reply.
        clause: Its clause's number in the sentence. Each "is" or "are" has a clause of its own.
        terms: The stems of its content words. The last is its head.
        is_thing: Whether it says that something is there, which a reply that agrees would name.
        is_new: Whether it has an indefinite article or a number, or is a bare item of a list.
        is_subject: Whether it opens a clause or is in a list, and so is not named in passing.
        is_pointed_out: Whether its sentence is about what is there, as "there is..." is.
    """

    start: int
    end: int
    clause: int = 0
    terms: list[str] = field(default_factory=list)
    number: str | None = None
    relation: str | None = None
    negated: bool = False
    is_thing: bool = False
    is_new: bool = False
    is_subject: bool = False
    is_pointed_out: bool = False

    @property
    def head(self) -> str:
        """The stem, or else the number, that names what it is about."""
        return self.terms[-1] if self.terms else self.number or ""

    @property
    def parts(self) -> set[str]:
        """All that it says: its terms, its number and its relation."""
        return {*self.terms, *filter(None, [self.number, self.relation])}


@dataclass(frozen=True)
class Sentence:
    """A sentence or a line of a reply, by its place there, and its phrases."""

    start: int
    end: int
    phrases: list[Phrase]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each sentence or line of `text` that has a word."""
    for line in re.finditer(r"\S.*", text):
        start = line.start()
        while start < line.end():
            window = text[start : min(line.end(), start + _LONGEST_SENTENCE)]
            sentence = finished_sentence(window) or window.rstrip()
            if re.search(r"\w", sentence):
                yield start, start + len(sentence)
            start += len(window) - len(window[len(sentence) :].lstrip())


@lru_cache(maxsize=256)
def split_sentences(text: str) -> list[Sentence]:
    """Split `text` into sentences, and those into phrases.

    >>> text = "Two cats are asleep on a red couch."
    >>> [text[each.start : each.end] for each in split_sentences(text)[0].phrases]
    ['Two cats', 'asleep', 'on a red couch']
    """
    sentences = [Sentence(*span, _phrases(text, *span)) for span in sentence_spans(text)]
    introduced: set[str] = set()
    for phrase in (phrase for sentence in sentences for phrase in sentence.phrases):
        if phrase.is_thing and phrase.is_new:
            introduced.add(phrase.head)
        # "The ground" is taken for granted, but "the cup" repeats the claim of "a cup".
        phrase.is_thing &= phrase.head in introduced
    return sentences


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    return _ENDING.sub("", _IRREGULAR.get(word, word))


@lru_cache(maxsize=8192)
def _number(word: str) -> str | None:
    digits = english_in_digits(word) if word.isalpha() else word
    return re.sub(r",(?=\d{3}\b)", "", digits) if _NUMBER.fullmatch(digits) else None


def _plain(token: re.Match[str], *, is_first: bool) -> str:
    """A word in lower case. One that only looks like a function word keeps its capital."""
    word = token[0].lower().replace("’", "'")
    is_name = not is_first and token[0][0].isupper() and word not in ("i", "the", *_NEGATIONS)
    is_answer = is_first and word == "no" and token.string.startswith(",", token.end())
    if word in _CLOSED and (is_name or is_answer):  # "4 May", "vitamin A", "No, it is red"
        return word.upper()
    return "not" if word.endswith("n't") else re.sub(r"'(?:s|re|ve|ll|d|m)$", "", word)


def _is_content(word: str) -> bool:
    return word not in _CLOSED and re.search(r"\w", word) is not None


def _is_verb(word: str, following: str) -> bool:
    is_participle = _PARTICIPLE.fullmatch(word) is not None and not _is_content(following)
    return is_participle or following in _DETERMINERS


def _runs(words: list[str]) -> Iterator[range]:
    """Yield each run of content words, with the articles, negation and relation before it."""
    start, has_content = 0, False
    for place, word in enumerate([*words, "."]):
        is_content = _is_content(word)
        following = words[place + 1] if place + 1 < len(words) else ""
        if has_content and (not is_content or _is_verb(word, following)):
            yield range(start, place)
            start, has_content = place, False
        has_content |= is_content
        if not (is_content or word in _DETERMINERS or word in _NEGATIONS or word in _RELATIONS):
            start = place + 1


def _clause_starts(words: list[str]) -> list[int]:
    """Find the last "and", comma or the like between each two forms of "to be"."""
    verbs = [place for place, word in enumerate(words) if word in _BEING]
    ends = ([n for n in range(*pair) if words[n] in _CLAUSE_ENDS] for pair in pairwise(verbs))
    return [between[-1] for between in ends if between]


def _phrases(text: str, start: int, end: int) -> list[Phrase]:
    tokens = list(_TOKEN.finditer(text, start, end))
    words = [_plain(token, is_first=place == 0) for place, token in enumerate(tokens)]
    interprets = next((n for n, word in enumerate(words) if word in _INTERPRETING), len(words))
    negated, is_negating = [], False
    for word in words:
        is_negating = word in _NEGATIONS or (is_negating and word not in _CLAUSE_ENDS)
        negated.append(is_negating)

    phrases, points_out = [], not _POINTING.isdisjoint(words)
    clause_starts = _clause_starts(words)
    for run in _runs(words):
        own = words[run.start : run.stop]
        before = words[run.start - 1] if run.start else ""
        after = words[run.stop] if run.stop < len(words) else ""
        phrase = Phrase(tokens[run.start].start(), tokens[run[-1]].end(), negated=negated[run[-1]])
        phrase.clause = bisect(clause_starts, run.start)
        for word in own:
            if word in _RELATIONS:
                phrase.relation = word
            elif _is_content(word) and phrase.number is None and _number(word):
                phrase.number = _number(word)
            elif _is_content(word) or word in _QUANTIFIERS:
                phrase.terms.append(_number(word) or _stem(word))
        is_definite = not _DEFINITE.isdisjoint(own)
        is_listed = before in _LISTING and not _is_verb(own[0], [*own, after][1])
        is_indefinite = is_listed or phrase.number is not None or not _INDEFINITE.isdisjoint(own)
        phrase.is_new = is_indefinite and not is_definite
        phrase.is_subject = not phrase.relation and before in ("", "also", *_LISTING, *_BEING)
        phrase.is_pointed_out = points_out
        is_asserted = not phrase.negated and run.start < interprets
        phrase.is_thing = (
            (is_definite or is_indefinite) and is_asserted and _is_noun(own[-1], after)
        )
        phrases.append(phrase)
    return phrases


def _is_noun(word: str, following: str) -> bool:
    """Whether the last word of a phrase may name a thing. Of "a stack of books", "books" does."""
    is_abstract = len(word) > 6 and _ABSTRACT.fullmatch(word) is not None
    is_vague = word in _NO_THINGS or word.removesuffix("s") in _NO_THINGS
    return not (is_abstract or is_vague or following == "of")
