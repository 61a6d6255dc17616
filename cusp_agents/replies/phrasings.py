"""The shorter phrasings of an answer, which a grade may go by.

A class needs both answers to say all the same things. A grade needs only that the answer gives
the gold, so it may pass over a part that is understood and takes nothing back.
"""

import re
from collections.abc import Iterator

from cusp_agents.replies.amounts import Amount
from cusp_agents.replies.dates import Date
from cusp_agents.replies.questions import Asked, terms_of
from cusp_agents.replies.short_answers import conclusions, shorten, without_echo
from cusp_agents.replies.values import read_value

# What may stand before a number without changing it, if a number is what the gold asks for.
_NUMBER_LEAD = re.compile(
    r"(?i)(?:(?:the|der|die|das|le|la|el|il|o|a|het|de) (?:total[e]?|sum(?:me)?|somme|amount|result"
    r"|value|price|prei?[sx]|precio|prezzo|preço|prijs|(?:gesamt)?betrag|montant|importe|totaal) "
    r"(?:is|ist|beträgt|est(?: de)?|es(?: de)?|[èé](?: d[ei])?) |(?:it costs|es kostet|cuesta) )?"
    r"(?:(?:about|approx\.?|approximately|around|roughly|exactly|only|just) |[~≈] ?)?"
)
_CONTRAST = re.compile(
    r"(.+?)(?:,| and|,? but) (?:not (?!sure|certain|clear|quite|yet"
    r"|\w+(?:ing|ly)\b|.*\b(?:real|one)\b)"
    r"(?:an? |the )?\w+(?: \w+)?|(?P<only>only [\w ]+))"
)
_CONNECTIVES = frozenset(terms_of("in on at by with for as number about around approximately"))
_SENTENCE_CHARS = 300
_DISPLAY_LEAD = re.compile(r"The \w+ (?:shows|reads|says|displays):? ")
_TITLE = re.compile(r"(?i)(?:dr|prof|sir|president)\.? (?=\S+ \S)")
_BESIDE_DATE = re.compile(r"^[A-Z][a-z]{2,5}day,? |(?:,| at)? \d\d?:\d\d(?::\d\d)?(?i: ?[ap]m)?$")
_BREAKDOWN = re.compile(r"(.+?)(?: ?: | \()(.+)")


def phrasings(answer: str, asked: Asked) -> Iterator[str]:
    """Yield `answer` without each kind of part that leaves what it claims as it is."""
    text = read_value(shorten(answer, asked)).text
    for sentence in (text, *conclusions(answer)):
        if len(sentence) <= _SENTENCE_CHARS and (added := _added_to_question(sentence, asked)):
            yield added
    if len(text) > _SENTENCE_CHARS:
        return
    yield from filter(None, (_without_contrast(text, asked), _without_breakdown(text, asked)))
    yield without_focus(text, asked)
    if lead := _DISPLAY_LEAD.match(text) or _TITLE.match(text):
        yield text[lead.end() :]
    number = without_echo(_NUMBER_LEAD.sub("", text, count=1), asked)
    if read_value(number).figures:
        yield number
    if isinstance(read_value(day := _BESIDE_DATE.sub("", text)).meaning, Date):
        yield day


def without_focus(text: str, asked: Asked) -> str:
    """Leave out the noun that was asked for: "Gate B12" to "Which gate?", "the second image"."""
    if not (noun := re.match(r"(?:which|what) (\w+)", asked.sentence)):
        return text
    label = re.fullmatch(rf"(?i:{noun[1]}) ([A-Z]{{1,2}}|\S*\d\S*)|(.+) (?:{noun[1]}|one)", text)
    return label[1] or label[2] if label else text


def _without_contrast(text: str, asked: Asked) -> str | None:
    """Return the claim of "a cat, not a fox" or of "no ducks, only geese"."""
    if not (contrast := _CONTRAST.fullmatch(re.sub(" (?:rather than|instead of)", ", not", text))):
        return None
    claim, rest = without_echo(contrast[1], asked), {*terms_of(contrast[0][contrast.end(1) :])}
    if contrast["only"]:
        return (
            claim if claim in ("0", "No") and rest.isdisjoint(asked.focus + asked.terms) else None
        )
    return claim if rest.isdisjoint(terms_of(claim)) else None


def _without_breakdown(text: str, asked: Asked) -> str | None:
    """Return the total of "4 cars: 3 red and 1 blue", if the rest adds up to it."""
    if not (parts := _BREAKDOWN.fullmatch(text)):
        return None
    total = read_value(without_echo(parts[1], asked))
    shares = [each.number for each in read_value(parts[2]).figures if isinstance(each, Amount)]
    adds_up = (
        isinstance(total.meaning, Amount) and shares[1:] and sum(shares) == total.meaning.number
    )
    return total.text if adds_up else None


def _added_to_question(sentence: str, asked: Asked) -> str | None:
    """Return the one phrase that a sentence adds to most of the question's words, in any order."""
    words, known = sentence.split(), asked.vocabulary | _CONNECTIVES
    terms = [set(terms_of(word)) for word in words]
    new = [place for place, own in enumerate(terms) if not own <= known]
    if not new or not asked.terms or asked.polar or {"or", "not", "no", "than"} & {*asked.terms}:
        return None
    start, end = new[0], new[-1] + 1
    # A name or a bound may begin with a word of the question: "sea lion", "before 1990".
    while start and terms[start - 1] - _CONNECTIVES:
        start -= 1
    if (
        start
        and words[start - 1] == "by"
        and words[start][0].isdigit()
        and "when" in asked.sentence
    ):
        return None
    while end < len(words) and terms[end] and (words[end][0].isupper() or words[end] in "%°"):
        end += 1
    around = set().union(*terms[:start], *terms[end:])
    repeated = [term in around for term in asked.terms if term not in _CONNECTIVES]
    is_restated = repeated[:1] == [True] and sum(repeated) >= 0.6 * len(repeated)
    # `shorten` has already taken the subject from "(The film was) shot in Utah".
    is_predicate = start and words[0].islower() and terms[0] & {*asked.terms[1:]}
    if not (is_restated or is_predicate) or {"or", "not", "no"} & around:
        return None
    return " ".join(words[start:end])
