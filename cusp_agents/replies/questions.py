"""What a question asks for, and which words of an answer only repeat it."""

import re
from dataclasses import dataclass
from functools import lru_cache

from cusp_agents.replies.words import stem

_AUXILIARY = "is|are|was|were|do|does|did|has|have|had|can|could|will|would|should"
_WH_WORD = r"what|which|who|whose|where|when|why|how(?: many| much)?"
_WH_PHRASE = re.compile(
    rf"\b(?:what|which|how(?: many| much)?) (?!(?:{_AUXILIARY}|many|much)\b)"
    rf"((?:\w+ ){{1,3}}?(?=(?:{_AUXILIARY})\b)|\w+)"
)
_POLAR = re.compile(rf"(?:{_AUXILIARY})\b(?!.*\b(?:or|{_WH_WORD}|tell|describe)\b)|.*[吗嗎]$")
_QUANTITY = re.compile(
    r"\bhow (?:many|much|old|long|tall|far|high|wide|fast|heavy)\b|\bnumber of\b|\bwie ?viel"
    r"|\bcombien\b|\bcuánt|сколько|多少|几|幾|いくつ|いくら|몇|얼마|\b(?:calculate|compute|count"
    r"|solve|value|sum|total|amount|average|mean|median|difference|ratio|rate|area|length|height"
    r"|width|weight|mass|distance|speed|voltage|current|temperature|percent\w*|fraction|slope"
    r"|probability|perimeter|volume|price|costs?|income|revenue)\b|\bfind [a-z]\b"
)
_ORDER = re.compile(r"\b(?:order|sequence|sort|rank|arrange|chronolog\w+)\b")
_ANY_ORDER = re.compile(r"\b(?:all that apply|(?:select|choose|list|name) all|any order)\b")
_TRANSCRIPT = re.compile(r"\b(?:says?|written|printed|text|transcribe|word)\b")
_CODE = re.compile(r"\b(?:code|serial|password|captcha|genotype)\b")

# These say nothing about the answer, in a question or in a reply.
SCENE = re.compile(
    r",? ?\b(?:(?:(?:shown|visible|present|depicted) )?(?:in|on) (?:the|this) "
    r"(?:image|picture|photo(?:graph)?)|in (?:all|total)"
    r"|altogether|a total of|(?:appears|seems) to(?= be))\b,?",
    re.IGNORECASE,
)
_NEUTRAL = re.compile(
    rf"{_AUXILIARY}|{_WH_WORD}|many|much|be|an?|any|the|of|it|its|this|that|these|they|t?here|i|you"
    r"|see|count|shown?|shows|visible|present|image|picture|photo|find|contains?|吗|嗎"
)
_TERM = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+|[^\w\s.,?!。\"':]")
_LOOKED_AT = 1000  # characters at the end of a question


@dataclass(frozen=True, slots=True)
class Asked:
    """What a question asks for. The default is that nothing is known of it.

    Attributes:
        sentence: The sentence that asks, in lower case.
        focus: The terms that name the thing asked for: "colour" in "What colour is the kite?".
        terms: Its other terms, in order.
        vocabulary: The terms of all the question's sentences.
        polar: It is answered by yes or no.
        transcript: It asks for the words in the picture.
        verbatim: It asks for a code, which is no number, and in which every capital counts.
    """

    sentence: str = ""
    focus: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    vocabulary: frozenset[str] = frozenset()
    polar: bool = False
    quantity: bool = False
    order: bool = False
    any_order: bool = False
    transcript: bool = False
    verbatim: bool = False

    def is_repeated_by(self, words: str) -> bool:
        """Tell whether `words` add nothing: they repeat the question from its start, or are empty.

        "The dog is" does not repeat "What colour is the cat beside the dog?".
        """
        said = terms_of(words)
        rest = tuple(term for term in said if term not in self.focus or term in self.terms)
        if said and {"and", "or", "than"} & {*self.focus}:
            return said == self.focus + self.terms
        if {"and", "or", "than"} & {*self.terms[: len(rest) + 1]} and rest:
            return rest == self.terms
        return rest == self.terms[: len(rest)]


def terms_of(text: str) -> tuple[str, ...]:
    """List the stems of the words and signs of `text` that carry content."""
    text = re.sub(r"n't\b|(?<=can)not\b", " not", SCENE.sub(" ", text).replace("can't", "cannot"))
    words = _TERM.findall(re.sub(r"(?i)\b(it|that|there|what|when|where|who)'s\b", r"\1", text))
    # A capital A within a sentence is a label.
    kept = (w for n, w in enumerate(words) if (n and w == "A") or not _NEUTRAL.fullmatch(w.lower()))
    return tuple(stem(word.lower()) for word in kept)


@lru_cache(maxsize=256)
def read_question(question: str) -> Asked:
    """Read what `question` asks for. Of several sentences, the last with a question mark asks."""
    whole = " ".join(question[-_LOOKED_AT:].replace("？", "?").split()).rstrip("'\"")
    sentences = re.split(r"(?<=[.?!:]) ", whole)
    asking = next((each for each in reversed(sentences) if each.endswith("?")), sentences[-1])
    asking = asking.rstrip("?. ")
    sentence, lower = asking.lower(), whole.lower()
    phrase = _WH_PHRASE.search(sentence)
    polar = bool(_POLAR.match(sentence)) or "yes or no" in lower
    return Asked(
        sentence=sentence,
        focus=terms_of(phrase[1]) if phrase else (),
        terms=terms_of(asking[: phrase.start(1)] + asking[phrase.end(1) :] if phrase else asking),
        vocabulary=frozenset(terms_of(whole)),
        polar=polar,
        quantity=not polar and bool(_QUANTITY.search(sentence)),
        order=bool(_ORDER.search(lower)) and not _ANY_ORDER.search(lower),
        any_order=bool(_ANY_ORDER.search(lower)) and not _ORDER.search(lower.replace("any or", "")),
        transcript=not polar and bool(_TRANSCRIPT.search(sentence)),
        verbatim=not polar and bool(_CODE.search(sentence) or re.search("case.sensitive", lower)),
    )
