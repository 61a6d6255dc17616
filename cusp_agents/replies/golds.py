"""Whether a free-form answer is a gold one.

The verdicts are those of `comparison`. The gold adds what a class lacks: it says whether a yes,
a number or a list is wanted, in which unit, and how exactly.
"""

import re
from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import floor

from cusp_agents.records import GradedBy, Question
from cusp_agents.replies.amounts import Amount, read_amount
from cusp_agents.replies.comparison import (
    Match,
    answer_value,
    compare_items,
    compare_meanings,
    compare_values,
)
from cusp_agents.replies.dates import Date, Time
from cusp_agents.replies.phrasings import phrasings, without_focus
from cusp_agents.replies.questions import Asked, read_question, terms_of
from cusp_agents.replies.short_answers import read_answer
from cusp_agents.replies.values import Items, Value, read_value, split_items

BOX_OVERLAP = 0.5  # the intersection over union from which a box is right

_LETTERS = re.compile(r"[A-Z](?: ?[A-Z])+")
# Benchmarks often put their golds in lower case. A genotype such as "aa" is meant so.
_LOWERED = re.compile(r"(?!.*\b(?:(\w)\1)+\b)[a-z][-a-z ]{1,60}")
_BETWEEN_WORDS = re.compile(r"(?<=[a-z]{2})(?:-| ?[,:] )(?=[A-Za-z][a-z])")
_LIST_MARK = re.compile(r" ?(?:->|→|=>|>|,? then) ")


def golds_of(question: Question) -> list[str]:
    """List every accepted answer. Of a worked solution, that is what follows its last marker."""
    golds = [str(question.answer), *question.accepted]
    return [(re.search(r"####|\\boxed", gold) and read_answer(gold)) or gold for gold in golds]


def open_golds(answer: str, question: Question) -> list[str]:
    """List the golds of which rules cannot tell whether `answer` is one."""
    golds = golds_of(question)
    return [gold for gold in golds if match_gold(answer, gold, question) is Match.CANNOT_TELL]


def find_gold(answer: str, question: Question) -> tuple[bool, GradedBy] | None:
    """Grade `answer` by rules alone. None where they cannot tell."""
    verdicts = set()
    for gold in golds_of(question):
        verdicts.add(verdict := match_gold(answer, gold, question))
        if verdict is Match.SAME:
            return True, "words" if read_value(gold).meaning is None else "value"
    if question.accepted and not question.gold_kind and _lists_golds(answer, question):
        return True, "words"
    return (False, "value") if verdicts == {Match.DIFFERENT} else None


def _lists_golds(answer: str, question: Question) -> bool:
    """Tell whether `answer` names several accepted names, and nothing else."""
    golds = [read_value(gold) for gold in golds_of(question)]
    names = {gold.tokens for gold in golds if gold.meaning is None}
    lists = (read_value(text).meaning for text in phrasings(answer, read_question(question.text)))
    return any(
        isinstance(items, Items) and all(item.tokens in names for item in items.values)
        for items in lists
    )


def match_gold(answer: str, gold: str, question: Question) -> Match:
    """Compare `answer` with one of the golds of `question`."""
    asked = _asked_for(read_value(gold), question)
    given = answer_value(answer, asked)
    if question.gold_kind == "box":
        return _match_box(given.text, gold)
    if question.gold_kind:
        return _match_list(given.text, gold, ordered=question.gold_kind == "sequence")
    wanted = answer_value(gold, asked)
    if asked.polar and gold in ("1", "0", "1.0", "0.0") and not isinstance(given.meaning, Amount):
        wanted = read_value("yes" if float(gold) else "no")
    if (verdict := _match_value(given, wanted, asked, question)) is Match.SAME:
        return verdict
    if asked.any_order and isinstance(wanted.meaning, Items):
        return _match_list(given.text, gold, ordered=False)
    short_gold = read_value(without_focus(wanted.text, asked))
    pairs = product(map(read_value, phrasings(answer, asked)), {wanted, short_gold})
    is_right = any(_match_value(*pair, asked, question) is Match.SAME for pair in pairs)
    return Match.SAME if is_right else verdict


def _asked_for(gold: Value, question: Question) -> Asked:
    """Add what the gold and its row reveal to what the question says."""
    asked, unit = read_question(question.text), question.metadata.get("unit")
    is_open = re.search(r"\b(?:wh(?:at|ich|o|ere|en)|how)\b", asked.sentence) or asked.quantity
    if (isinstance(gold.meaning, bool) or gold.text in ("1", "0")) and not is_open:
        return replace(asked, polar=True)
    if isinstance(unit, str) and unit:
        others = tuple(term for term in asked.terms if term not in terms_of(unit))
        return replace(asked, quantity=True, focus=asked.focus + terms_of(unit), terms=others)
    return replace(asked, quantity=True) if question.metadata.get("precision") else asked


def _match_value(given: Value, gold: Value, asked: Asked, question: Question) -> Match:
    said, wanted = given.meaning, gold.meaning
    if isinstance(said, Date) and isinstance(wanted, Amount) and not wanted.unit:
        wanted = Date(int(wanted.number)) if re.fullmatch(r"[12]\d{3}", gold.text[-4:]) else wanted
    if isinstance(said, Date) and isinstance(wanted, Date):
        if (order := question.metadata.get("date_order")) in ("day_first", "month_first"):
            month_first = order == "month_first"
            said, wanted = said.resolve(month_first), wanted.resolve(month_first)
        if all(reading.within(wanted) for reading in said.readings()) and not wanted.ambiguous:
            return Match.SAME  # it is more exact than the gold, or as exact
        return compare_meanings(said, wanted, asked)
    if isinstance(said, Amount) and isinstance(wanted, Amount) and not gold.subject:
        return _match_by_row(said, wanted, asked, question) or compare_values(given, gold, asked)
    if isinstance(said, Time) and isinstance(wanted, Time) and wanted.ambiguous and said.has_suffix:
        return Match.SAME if said.minutes % 720 == wanted.minutes % 720 else Match.DIFFERENT
    if _LOWERED.fullmatch(gold.text) and wanted is None and not asked.verbatim:
        given = read_value(re.sub(r"\b[A-Z]+\b", lambda word: word[0].lower(), given.text))
    # One of them may leave out the commas and hyphens between words.
    if not asked.verbatim and sum(bool(_BETWEEN_WORDS.search(v.text)) for v in (given, gold)) == 1:
        given, gold = (read_value(_BETWEEN_WORDS.sub(" ", v.text)) for v in (given, gold))
    return compare_values(given, gold, asked)


def _match_by_row(said: Amount, wanted: Amount, asked: Asked, question: Question) -> Match | None:
    """Compare in the row's `unit` and to its `precision`. None if it has neither."""
    unit, places = question.metadata.get("unit"), str(question.metadata.get("precision"))
    one = read_amount(f"1 {unit.strip()}") if isinstance(unit, str) and not wanted.unit else None
    # Of "minutes per year", an answer need not repeat all.
    if one and (said.readings(one.unit) or " per " not in str(unit)):
        wanted = replace(wanted, unit=one.unit)
    if not re.fullmatch(r"\d\d?(?:\.0)?", places):
        return compare_meanings(said, wanted, asked) if one else None
    digits = int(float(places))
    rounded = {_round(value, digits) for value in said.readings(wanted.unit)}
    return Match.SAME if _round(wanted.number, digits) in rounded else Match.DIFFERENT


def _round(number: Fraction, digits: int) -> int:
    size: int = floor(abs(number) * 10**digits + Fraction(1, 2))
    return size if number >= 0 else -size


def _match_list(answer: str, gold: str, *, ordered: bool) -> Match:
    wanted = [read_value(item) for item in split_items(gold)[0]]
    items, _ = split_items(_LIST_MARK.sub(", ", answer))
    if all(len(item.text) == 1 for item in wanted) and _LETTERS.fullmatch(answer):
        items = [*answer.replace(" ", "")]
    given = [read_value(item) for item in items[: len(wanted) + 1]]
    known = {item.tokens for item in wanted}
    is_list = all(item.tokens in known or len(item.tokens) == 1 for item in given)
    verdict = compare_items(given, wanted, ordered=ordered)
    return verdict if verdict is Match.SAME or is_list else Match.CANNOT_TELL


def _match_box(answer: str, gold: str) -> Match:
    given, wanted = _corners(answer), _corners(gold)
    if given is None or wanted is None:
        is_number = isinstance(read_value(answer).meaning, Amount)
        return Match.DIFFERENT if is_number else Match.CANNOT_TELL
    common = _area([*map(max, given[:2], wanted[:2]), *map(min, given[2:], wanted[2:])])
    union = _area(given) + _area(wanted) - common
    is_right = given == wanted or (union > 0 and common / union >= BOX_OVERLAP)
    return Match.SAME if is_right else Match.DIFFERENT


def _corners(text: str) -> list[float] | None:
    """Read a text that is four numbers, with brackets and commas at most."""
    parts = re.sub(r"[()\[\],;]", " ", text).split()
    is_box = len(parts) == 4 and all(re.fullmatch(r"-?\d{1,9}(?:\.\d+)?", part) for part in parts)
    return [*map(float, parts)] if is_box else None


def _area(box: list[float]) -> float:
    left, top, right, bottom = box
    return max(0.0, right - left) * max(0.0, bottom - top)
