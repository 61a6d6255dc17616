"""Taking the short answer out of a reply.

Only two things are left out: what the model itself sets apart from its answer, and words that
repeat the question. Any other reply stays whole.
"""

import re
from collections.abc import Iterator

from cusp_agents.replies.arithmetic import MAX_CHARS
from cusp_agents.replies.markup import SECOND_THOUGHTS, answer_spans, plain
from cusp_agents.replies.questions import SCENE, Asked, read_question, terms_of
from cusp_agents.replies.reasoning import without_reasoning
from cusp_agents.replies.values import YES_OR_NO, Items, read_value

# A full stop after an initial or a title, as in "J. Smith" or "St. Louis", ends no sentence.
_STOP = r"(?<!\b[A-Z])(?<!\b(?:St|Dr|Mr|Ms|Mt|No|vs))(?<!\bMrs)[.!](?=\s)|[。\n]"
_ANSWER_END = re.compile(rf"{_STOP}|(?<=\bNo)\.(?= \D)|,? (?:because|since) ")
_SENTENCE_END = re.compile(rf"{_STOP}|\?")
_JSON_STRING = re.compile(r'"([^"\n]*)" ?(?:[,}\n]|$)')
_JSON_VALUE = re.compile(r'([^\s"{}]{1,80}?|\[[^\]]{1,200}\]) ?(?:, ?"|,?\n|\})')
_COMMENT = re.compile(r"(?:correct|right|wrong|incorrect|based on|as follows)\b")
_LAST_HASHES = re.compile(r"(?:^|[\n ])#### ?([^\n]{1,80})$")
_LIST_ITEM = re.compile(r"(?:[-*•]|1[.)]) [^\n]+\n(?:[-*•]|2[.)]) ")
_JOINS_ANSWERS = re.compile(r"\n(?:,|,? ?(?:and|or))(?: \w ?=)?\n$")
_TURNS = re.compile(r"[.!\n] ?(?:or|but|however|no|maybe|perhaps)\b", re.IGNORECASE)

_HEDGES = re.compile(
    r"\b(?:maybe|perhaps|possibl[ey]|might|may|unsure|unclear|uncertain|unless|depends|partly"
    r"|partially|hard to|(?:not|n't) (?:\w+ )?(?:sure|certain|clear|tell|know|say)|can(?:no|')t "
    r"(?:be sure|tell|say)|(?:and|or) (?:yes|no))\b|\?",
    re.IGNORECASE,
)
_NEGATIONS = ("no", "not", "没", "沒", "不")
_LINKS = re.compile(r"(?i)is|are|be|was|were|(?:it|that|there)'s|shows|see|equals")
_CONCLUSION = re.compile(
    r"(?:^|[.,;:!\n] ?)(?:(?:therefore|thus|hence|so|making|for(?= a total))\b,? ([^\n]+)"
    r"|((?:in total, )?[^\n.,;:]*\b(?:in all|in total|altogether|a total of)\b[^\n.,;:]*)"
    r"|(?:in total|altogether), ([^\n]+))$|[-+×*/] ?\$?[\d.,]+\)? ?= ?([^\n=]+)$",
    re.IGNORECASE,
)
_SIGN_OFF = re.compile(
    r"\n(?:I hope this|Let me know|Do you (?:want|have)|Is there anything) [^\n\d]*$"
)
_CJK_FRAME = re.compile(
    r"(?:[这那它]是|有(?=\d)|[こそあ]れは|[이그]것은 )?"
    r"(?:一[个只条张辆匹](?=.))?(.+?)(?:です|입니다|이에요|예요)?"
)
_CJK_BLANK = re.compile("什么|什麼|多少|几|幾|何|いくつ|いくら|몇 ?")
_SENTENCE_CHARS = 300


def read_answer(reply: str) -> str | None:
    """Return what follows the last answer marker in `reply`, or else all of it.

    Thinking blocks and markup are left out. None if nothing remains.
    """
    return _trim(_after_marker(reply)) or None


def short_answer(reply: str, question: str = "") -> str | None:
    """Return the answer that `reply` gives to `question`, or None if it holds nothing."""
    return shorten(reply, read_question(question)) or None


def shorten(reply: str, asked: Asked) -> str:
    """Cut `reply` down to its answer, as far as that takes no guess."""
    text = _after_marker(reply)
    if _is_value(text):
        return _trim(text)
    truth = opening_truth(text, asked)
    if truth and (asked.polar or re.match(r"\W{0,3}(?:because|since)\b", text[len(truth) :])):
        return truth
    return _closing_value(text, asked) or without_echo(text.rstrip(".。"), asked)


def _after_marker(reply: str) -> str:
    text = plain(without_reasoning(reply), dollars=True)
    if (hashes := _LAST_HASHES.search(text[-90:])) and not answer_spans(hashes[1]):
        return hashes[1]
    spans = answer_spans(text)
    if any(_JOINS_ANSWERS.search(text, max(start, end - 20), end) for start, end in spans[:-1]):
        return text
    for start, end in reversed(spans):
        if start and _COMMENT.match(text, start) and ":" not in text[max(0, start - 3) : start]:
            continue
        in_json = '"' in text[max(0, start - 4) : start]
        if found := _JSON_STRING.match(text, start) or (in_json and _JSON_VALUE.match(text, start)):
            return found[1]
        stop = _ANSWER_END.search(text, start, end)
        if stop and not _LIST_ITEM.match(text, start):
            is_revised = SECOND_THOUGHTS.search(text, stop.start()) or _TURNS.match(
                text, stop.start()
            )
            end = len(text) if is_revised else stop.start()
        if answer := _trim(text[start:end]):
            return answer
    return "" if spans and spans[-1][0] == len(text) else text  # cut off at the marker


def _trim(text: str) -> str:
    text = " ".join(text.split()).rstrip(".。,; ")
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'*" and text[0] not in text[1:-1]:
        return text[1:-1].rstrip(".").strip()
    return text


def _is_value(text: str) -> bool:
    """Lists are left out: any words between commas look like one."""
    return len(text) <= MAX_CHARS and not isinstance(read_value(text).meaning, Items | None)


def opening_truth(text: str, asked: Asked) -> str | None:
    """Return the yes or no that opens `text`, unless the rest hedges it or takes it back."""
    if not (opening := YES_OR_NO.match(text)):
        return None
    rest, is_yes = text[opening.end() :], bool(opening[1])
    if SECOND_THOUGHTS.search(rest) or _HEDGES.search(rest):
        return None
    if is_yes and re.search(r"(?i)\b(?:but|however|although|though|if)\b", rest):
        return None
    later = (YES_OR_NO.match(rest, start.end()) for start in re.finditer(r"\W+", rest[:2000]))
    if any(found and bool(found[1]) != is_yes for found in later):
        return None
    return None if _restated_truth(rest, asked) == ("No" if is_yes else "Yes") else opening[0]


def _restated_truth(sentence: str, asked: Asked) -> str | None:
    """Read "There is no kettle" as the answer to "Is there a kettle?"."""
    if not asked.terms or len(sentence) > _SENTENCE_CHARS or "?" in sentence:
        return None
    said = terms_of(sentence)
    affirmed = tuple(term for term in said if term not in _NEGATIONS)
    tenses = re.findall(r"\b(?:could|would|should|will|was|were)\b", sentence.lower())
    if affirmed != asked.terms or any(tense not in asked.sentence for tense in tenses):
        return None
    return {0: "Yes", 1: "No"}.get(len(said) - len(affirmed))


def _closing_value(text: str, asked: Asked) -> str | None:
    """Return the value with which a reply concludes: on a line of its own, or after a "so"."""
    *before, last = text.rsplit("\n", 2)
    if before and before[-1].endswith((".", ":")) and before[-1].count(" ") > 2 and _is_value(last):
        return _trim(last)
    if asked.polar or asked.transcript:
        return None
    return next(filter(_is_value, (without_echo(each, asked) for each in conclusions(text))), None)


def conclusions(text: str) -> Iterator[str]:
    """Yield what closes `text` after a "therefore", in a total, or as the result of a sum."""
    ending = _SIGN_OFF.sub("", text[-2 * _SENTENCE_CHARS :]).rstrip(". ")
    for start in re.finditer(r"^|[-+×*/.,;:!\n]", ending):
        if conclusion := _CONCLUSION.match(ending, start.start()):
            yield conclusion[conclusion.lastindex or 0]


def without_echo(sentence: str, asked: Asked) -> str:
    """Return what a lone sentence adds to the question: "green" of "The bag is green"."""
    if len(sentence) > _SENTENCE_CHARS or _SENTENCE_END.search(sentence):
        return _trim(sentence)
    if asked.polar:
        return _restated_truth(sentence, asked) or _trim(sentence)
    words = re.sub(f"(?i)(?<=\\w)(?:{SCENE.pattern})$", "", sentence).split()
    added = _framed_value(sentence, asked) or _predicate(words, asked) or _subject(words, asked)
    return _trim(added or _without_cjk_echo(sentence, asked))


def _framed_value(sentence: str, asked: Asked) -> str | None:
    """Return the 7 of "There are 7 pears in the bowl"."""
    words = SCENE.sub(" ", re.sub(r"(?:n't| not)(?: see)? any\b", " no", sentence)).split()
    known = {*asked.focus, *asked.terms}
    new = [place for place, word in enumerate(words) if not known.issuperset(terms_of(word))]
    if not new or asked.transcript:
        return None
    for end in range(min(len(words), new[-1] + 3), new[-1], -1):
        value = " ".join(words[new[0] : end])
        if asked.quantity and "how many" in asked.sentence:
            value = {"no": "0", "none": "0", "single": "1"}.get(value.lower(), value)
        if words[: new[0]][-1:] in (["a"], ["A"]) and _is_value(f"a {value}"):
            value = f"a {value}"  # a dozen, a third
        is_figure = _is_value(value) and not isinstance(read_value(value).meaning, bool)
        if is_figure and asked.is_repeated_by(" ".join(words[: new[0]] + words[end:])):
            return value
    return None


def _predicate(words: list[str], asked: Asked) -> str | None:
    """Return what follows "The kite is" or "The man is holding"."""
    for cut in range(len(words) - 1, 0, -1):
        lead, last = " ".join(words[:cut]), words[cut - 1]
        if _LINKS.fullmatch(last):
            said = terms_of(lead.removesuffix("equals"))
            if (said or not asked.transcript) and asked.is_repeated_by(lead.removesuffix("equals")):
                return " ".join(words[cut:]) if cut > 1 or "'" in last else None
        elif (
            last.islower() and terms_of(last) and terms_of(lead) == asked.terms and asked.terms[1:]
        ):
            return " ".join(words[cut:])
    return None


def _subject(words: list[str], asked: Asked) -> str | None:
    """Return the "Paris" of "Paris is the capital of France"."""
    for cut in range(1, len(words)) if asked.terms else ():
        is_verb = _LINKS.fullmatch(words[cut]) or asked.sentence.startswith(f"who {words[cut]} ")
        if is_verb and terms_of(" ".join(words[cut:])) == asked.terms:
            return " ".join(words[:cut])
    return None


def _without_cjk_echo(sentence: str, asked: Asked) -> str:
    """Leave out the copula, and what stands around the question's blank: 图中有几个苹果."""
    if sentence.isascii():
        return sentence
    before, *after = _CJK_BLANK.split(asked.sentence.removesuffix("か"), maxsplit=1)
    if after:
        sentence = sentence.removeprefix(before).removesuffix(after[0]) or sentence
    frame = _CJK_FRAME.fullmatch(sentence)
    return frame[1] if frame else sentence
