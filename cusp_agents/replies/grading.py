"""Reading a free-form answer, and comparing any answer with the gold one."""

import re
from fractions import Fraction

from cusp_agents.records import Answer, Question, Trace
from cusp_agents.replies.markup import answer_spans, number, plain
from cusp_agents.replies.reasoning import without_reasoning

# A full stop after an initial or a title, as in "J. Smith" or "St. Louis", ends no sentence.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:St|Dr|Mr|Ms|Mt|vs))(?<!\bMrs)[.!](?=\s)|[。\n]|,? (?:because|since) "
)
_JSON_STRING = re.compile(r'"([^"\n]*)" ?(?:[,}\n]|$)')
_JSON_VALUE = re.compile(r'([^\s"{}]{1,80}?) ?(?:, ?"|,?\n|\})')
_COMMENT = re.compile(r"(?:correct|right|wrong|incorrect|based on|as follows)\b")
_ARTICLE = re.compile(r"^(?:an?|the) (?=\w\w)")
_QUANTITY = re.compile(r"[€£¥]?(?P<number>.{0,99}?[\d}]) ?(?P<unit>[%°]|°?[^\W\d][^\d]{0,30})?")
_NOT_A_UNIT = re.compile(
    r"\b(?:hundred|thousand|[mb]illion|trillion|dozen|pi|or|not|and|less|more)\b|^[kxyeiπ]$"
)
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_NUMERALS = {word: str(value) for value, word in enumerate(_WORDS.split())}


def read_answer(reply: str) -> str | None:
    """The short answer in `reply`: what follows its last answer marker, or else all of it.

    Thinking blocks and markup are left out. None if nothing remains.
    """
    text = plain(without_reasoning(reply))
    spans = answer_spans(text)
    for start, end in reversed(spans):
        if start and _COMMENT.match(text, start) and not text[:start].rstrip().endswith(":"):
            continue
        in_json = '"' in text[max(0, start - 4) : start]
        if found := _JSON_STRING.match(text, start) or (in_json and _JSON_VALUE.match(text, start)):
            return _trimmed(found[1])
        stop = _SENTENCE_END.search(text, start, end)
        if answer := _trimmed(text[start : stop.start() if stop else end]):
            return answer
    if spans and spans[-1][0] == len(text):  # cut off at the marker
        return None
    return _trimmed(text)


def _trimmed(text: str) -> str | None:
    text = " ".join(text.split()).rstrip(".。,;! ")
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'*":
        text = text[1:-1].rstrip(".").strip()
    return text or None


def grade(question: Question, *, choice: int | None, value: str | None) -> bool | None:
    """Whether an answer is right: None if the question is unlabelled, False if nothing was read.

    `choice` is the option that was read, and `value` its text or the free-form answer.
    """
    gold = question.answer
    if gold is None:
        return None
    if question.choices and isinstance(gold, int):
        return choice is not None and question.choices[choice:][:1] == question.choices[gold:][:1]
    if question.choices and choice is not None and 0 <= choice < len(question.choices):
        if gold in question.choices:
            return question.choices[choice] == gold
        value = question.choices[choice]
    return value is not None and _same(value, str(gold))


def graded(trace: Trace, question: Question) -> Trace:
    """`trace` as that of `question`, with its answer, its probes and a withheld answer graded."""

    def marked(answer: Answer | None) -> Answer | None:
        if answer is None:
            return None
        correct = grade(question, choice=answer.choice, value=answer.value)
        return answer.model_copy(update={"correct": correct})

    decision = trace.decision
    return trace.model_copy(
        update={
            "question": question,
            "answer": marked(trace.answer),
            "rounds": [r.model_copy(update={"probe": marked(r.probe)}) for r in trace.rounds],
            "decision": decision
            and decision.model_copy(update={"proposed": marked(decision.proposed)}),
        }
    )


def _same(answer: str, gold: str) -> bool:
    answer, gold = _normalized(answer), _normalized(gold)
    ours, theirs = _quantity(answer), _quantity(gold)
    if ours is None or theirs is None:
        return bool(answer) and answer == gold
    return ours[0] == theirs[0] and (ours[1] == theirs[1] or not ours[1] or not theirs[1])


def _normalized(text: str) -> str:
    text = _ARTICLE.sub("", (_trimmed(plain(text)) or text.strip()).casefold())
    return _NUMERALS.get(text, text).replace(", ", ",")


def _quantity(text: str) -> tuple[Fraction, str] | None:
    """A number and its unit, which may be empty."""
    found = _QUANTITY.fullmatch(text)
    if found is None or (value := number(found["number"])) is None:
        return None
    unit = found["unit"] or ""
    return None if _NOT_A_UNIT.search(unit) else (value, unit)
