"""Taking the short answer out of a reply: from a marker, a closing line or a sentence."""

import re
from collections.abc import Iterator

from cusp_agents.replies.amounts import Stated, amounts_in
from cusp_agents.replies.arithmetic import MAX_CHARS, without_latex
from cusp_agents.replies.dates import dates_in
from cusp_agents.replies.markup import answer_spans, plain
from cusp_agents.replies.reasoning import without_reasoning
from cusp_agents.replies.values import YES_OR_NO, Listed, value_of
from cusp_agents.replies.words import english_in_digits, stem, stems, words_of

# A full stop after an initial or a title, as in "J. Smith" or "St. Louis", ends no sentence.
_STOP = r"(?<!\b[A-Z])(?<!\b(?:St|Dr|Mr|Ms|Mt|vs))(?<!\bMrs)[.!](?=\s)|[。\n]"
_ANSWER_END = re.compile(rf"{_STOP}|,? (?:because|since) ")
_SENTENCE_END = re.compile(rf"{_STOP}|(?<=\?) ")
_JSON_STRING = re.compile(r'"([^"\n]*)" ?(?:[,}\n]|$)')
_JSON_VALUE = re.compile(r'([^\s"{}]{1,80}?) ?(?:, ?"|,?\n|\})')
_COMMENT = re.compile(r"(?:correct|right|wrong|incorrect|based on|as follows)\b")
_LAST_HASHES = re.compile(r"(?:^|[\n ])#### ?([^\n]{1,80})$")

_ASKS_NUMBER = re.compile(
    r"\bhow (?:many|much|old|long|tall|far|high|wide|fast|heavy)\b|\b(?:calculate|compute)\b"
    r"|\b(?:what|which) (?:year|percent\w*|fraction|number)\b|\bwie viele?\b|\bcombien\b|\bcuánt"
    r"|сколько|多少|几个|\b(?:what(?: is|'s| was)|find) (?:the |its )?(?:\w+ )?(?:value|sum|total"
    r"|number|average|mean|median|mode|range|difference|ratio|rate|area|length|percentage"
    r"|probability|perimeter|volume|price|cost)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(r"\b(?:what|which|who|whose|where|when|how)\b", re.IGNORECASE)
_POLAR = re.compile(r"(?:is|are|was|were|do|does|did|has|have)\b", re.IGNORECASE)
_NOTHING = re.compile(r"(?:none|(?:there (?:is|are) |i see )?no [a-z ]{1,60})\.?", re.IGNORECASE)
_FILLERS = stems(
    "a an the is are was were be been it its this that there they he she of in on at to by has"
    " have had shown image picture photo appears seems i see can total"
)
_CONCLUDES = re.compile(r"(?:therefore|thus|hence|so|in total|finally|this means)\b", re.IGNORECASE)
_GIVES = re.compile(
    r"(?:[=≈:]|\b(?:is|are|was|were|be|equals|equal to|get|total of))"
    r"(?: (?:about|approximately|around|roughly|only|exactly))? ?$"
)
_DOUBTS = re.compile(
    r"(?:\b(?:not|never|than|at least|at most|between|or|over|under|if|whether)|n't|[<>≤≥≠±])"
    r"(?: be| equal to)? ?$",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r" ?(?:(?:or|squared|cubed|factorial|plus|minus)\b|to \$?\d|[-–+×*/^=] ?(?:[\d($]|[a-z]\b))"
    r"|:\d|, \d+,? or\b"
)
_NO_NUMBER = re.compile(
    r"\b(?:(?:the|this|that|each|which|least|no) one|one of|the (?:first|second|third))\b|^first\b",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(?:step )?\d{1,2}[.):] ", re.IGNORECASE | re.MULTILINE)
_PHRASE_WORDS = 5
_END_CHARS = 3000  # the answer of a long reply is looked for at its start and its end


def read_answer(reply: str) -> str | None:
    """What follows the last answer marker in `reply`, or else all of it.

    Thinking blocks and markup are left out. None if nothing remains.
    """
    return _trimmed(_marked(reply) or "")


def short_answer(reply: str, question: str = "") -> str | None:
    """The answer that `reply` gives to `question`, as short as can be told. None if it has none."""
    text = _marked(reply) or ""
    if _NOTHING.fullmatch(text) and "how many" in question.lower():
        return "0"
    if _is_value(text):
        return _trimmed(text)
    if truth := YES_OR_NO.match(text):
        return truth[0]
    found = _closing_line(text)
    items = value_of(text).meaning if len(text) <= MAX_CHARS else None
    lists_values = isinstance(items, Listed) and all(one.meaning for one in items.values)
    if not found and not lists_values and _ASKS_NUMBER.search(question):
        found = concluding_number(text, question)
    return _trimmed(found or _without_echo(text, question) or _predicate(text) or text)


def gist(statement: str, question: str = "") -> str:
    """A statement without what adds nothing: the working before a marker, the question's words.

    Unlike `short_answer` it drops no fact, since evidence may hold several.
    """
    text = _marked(statement) or statement
    if truth := YES_OR_NO.match(text):
        is_polar = _POLAR.match(question) and not _ASKS.search(question)
        if is_polar or re.match(r"\W{0,3}(?:because|since)\b", text[truth.end() :]):
            return truth[0]
    return _without_echo(text, question) or text


def _marked(reply: str) -> str | None:
    text = plain(without_reasoning(reply), dollars=True)
    if (hashes := _LAST_HASHES.search(text[-90:])) and not answer_spans(hashes[1]):
        return hashes[1]
    spans = answer_spans(text)
    for start, end in reversed(spans):
        if start and _COMMENT.match(text, start) and ":" not in text[max(0, start - 3) : start]:
            continue
        in_json = '"' in text[max(0, start - 4) : start]
        if found := _JSON_STRING.match(text, start) or (in_json and _JSON_VALUE.match(text, start)):
            return found[1]
        stop = _ANSWER_END.search(text, start, end)
        if answer := _trimmed(text[start : stop.start() if stop else end]):
            return re.sub(r"(?:です|입니다)$", "", answer)
    return None if spans and spans[-1][0] == len(text) else text  # cut off at the marker


def _trimmed(text: str) -> str | None:
    text = " ".join(text.split()).rstrip(".。,;! ")
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'*":
        text = text[1:-1].rstrip(".").strip()
    return text or None


def _closing_line(text: str) -> str | None:
    """A last line that is a value and nothing else, and no item of a list."""
    *before, last = text.rsplit("\n", 2)
    alone = before and len(last) <= 40 and not last.startswith("- ") and not _is_value(before[-1])
    return last if alone and _is_value(last) else None


def _is_value(text: str) -> bool:
    """Lists are left out: any words between commas look like one."""
    return len(text) <= MAX_CHARS and not isinstance(value_of(text).meaning, Listed | None)


def _predicate(text: str) -> str | None:
    """The value in a lone sentence such as "The area is 12 cm²" or "There are 7 pears"."""
    found = re.fullmatch(
        r"(?:There (?:are|is)(?! no )|[^\n\d.,]{1,80} (?:is|are|was|equals)) (.+)", text
    )
    return found[1] if found and _is_value(found[1]) else None


def _without_echo(text: str, question: str) -> str | None:
    """What a lone sentence adds to a question for one thing: "green" in "The bag is green"."""
    if len(text) > 300 or len(_ASKS.findall(question)) != 1 or _SENTENCE_END.search(text):
        return None
    asked = {stem(word) for word in words_of(question)} - {"not", "no"}
    tokens = text.split()
    if asked & {"or", "and"} or not re.search(r" (?:is|are|was|were|has|have|see) ", text):
        return None
    new = [
        index
        for index, token in enumerate(tokens)
        if not (words := words_of(token))
        or any(word not in _FILLERS and stem(word) not in asked for word in words)
    ]
    if not new or new[-1] - new[0] >= _PHRASE_WORDS:
        return None
    # "New York" stays whole, though the question names New Jersey.
    first, last = new[0], new[-1]
    while first > 1 and tokens[first - 1][0].isupper():
        first -= 1
    while last + 1 < len(tokens) and tokens[last + 1][0].isupper():
        last += 1
    return " ".join(tokens[first : last + 1])


def concluding_number(text: str, question: str) -> str | None:
    """The amount that a reply gives as its result. None if it denies it, or leaves a choice."""
    if len(text) > 2 * _END_CHARS:
        text = f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}"
    asked = _content(question[-_END_CHARS:])
    given = {one.amount.number for one in amounts_in(_prepared(question[-_END_CHARS:]))}
    counted = _content(" ".join(re.findall(r"(?i)\bhow many (\w+)", question)))
    best: tuple[float, str | None] = (-1, None)
    for sentence in map(_prepared, _SENTENCE_END.split(_LIST_NUMBER.sub("", text))):
        results = list(_results(sentence))
        new = [one for one in results if one.amount.number not in given]
        stated = [one for one in results if _GIVES.search(sentence[: one.start][-30:])]
        counts = [one for one in results if _content(_next_word(sentence, one)) & counted]
        if sentence.endswith("?") or not (new or stated or len(results) == 1):
            continue
        after_equals = [one for one in stated if re.search("[=≈] ?$", sentence[: one.start][-2:])]
        likeliest = [[s for s in group if s in new] for group in (counts, stated)]
        one = (after_equals[::-1] or likeliest[0] or likeliest[1] or stated or new or results)[0]
        score = len(asked & _content(sentence)) / (len(asked) or 1)
        score += bool(_CONCLUDES.match(sentence)) + 0.2 * bool(stated) + 0.2 * bool(after_equals)
        score -= not (new or stated)
        if score >= best[0]:
            unsure = _DOUBTS.search(sentence[: one.start][-20:]) or _GOES_ON.match(
                sentence, one.end
            )
            best = (score, None if unsure else sentence[one.start : one.end])
    return best[1]


def _next_word(sentence: str, one: Stated) -> str:
    return "".join(sentence[one.end : one.end + 30].split()[:1])


def _prepared(sentence: str) -> str:
    return english_in_digits(_NO_NUMBER.sub("", without_latex(sentence)))


def _results(sentence: str) -> Iterator[Stated]:
    """The amounts that are no part of a date, a time or a function's brackets."""
    dates = dates_in(sentence)
    for one in amounts_in(sentence):
        in_date = any(start <= one.start and one.end < end for _, start, end in dates)
        if not in_date and not re.search(
            r"\w\($|\d:$", sentence[max(0, one.start - 2) : one.start]
        ):
            yield one


def _content(text: str) -> set[str]:
    return {stem(word) for word in words_of(text) if word not in _FILLERS and word.isalpha()}
