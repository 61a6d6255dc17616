"""Whether a free-form answer is a gold one. A grade may be lenient where a class may not be:
the gold is known, so it can be looked for in the answer."""

import re
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from math import floor

from cusp_agents.records import GradedBy, Question
from cusp_agents.replies.amounts import Amount, amount_of
from cusp_agents.replies.dates import Date, Time
from cusp_agents.replies.short_answers import concluding_number, read_answer, short_answer
from cusp_agents.replies.values import Listed, Value, same, value_of
from cusp_agents.replies.words import english_in_digits, stem, stems, words_of

Finding = tuple[bool, GradedBy] | None  # None where rules cannot tell

_MINOR = stems("a an the of in on at to by his her their")
_KINDS = stems(
    "president king queen sir dr doctor mr mrs general actor saint st mount mt lake river ocean"
    " sea city tower bridge island stadium university company inc ltd fc"
)
_ANOTHER_THING = stems(
    "new north south east west northern southern eastern western san los las united great vice"
    " non anti half hot"
)
_DENIALS = stems("not no never isnt arent wasnt doesnt didnt cant cannot neither nor")
_DENIALS |= stems("without than unlike instead except whether nicht kein pas")
_CLAUSE_END = re.compile(r"(?<=\w\w)[.;!] |\b(?:but|because|although|while|whereas)\b|, (?=not )")
_OTHER_SUBJECT = re.compile(r"(?:,? (?:and|but|while)|[,;]) (?=the \w+ (?:is|are) )")
_LOOKED_AT = 400  # characters; a longer answer mentions too much for a mention to count


def golds_of(question: Question) -> list[str]:
    """Every accepted answer. Of a worked solution, that is what follows its last marker."""
    golds = [str(question.answer), *question.accepted]
    return [(re.search(r"####|\\boxed", gold) and read_answer(gold)) or gold for gold in golds]


def _forms(gold: str) -> list[str]:
    """A gold and what it comes to: "tin (Sn)" is also "tin" and "Sn"."""
    with suppress(UnicodeError):  # UTF-8 that was once read as a code page
        gold = gold.encode("cp1252").decode()
    if aside := re.fullmatch(r"([^\W\d][\w .'-]{1,60}) \(([^\W\d][\w .'-]{0,60})\)", gold):
        is_alias = aside[2][0].isupper() and len(aside[2]) <= 5
        return [gold, aside[1], *[aside[2]] * is_alias]
    return [gold, *re.findall(r"^(?:in|at|on|early|late) (.*\d.*)", gold[:80])]


def find_gold(answer: str, question: Question) -> Finding:
    """The grade of `answer` by rules alone."""
    whole = value_of(read_answer(answer) or answer)
    short = value_of(short_answer(answer, question.text) or answer)
    golds = [value_of(form) for gold in golds_of(question) for form in _forms(gold)]
    findings = []
    for gold in golds:
        verdict = same(whole, gold) if whole.text == gold.text else _equal(short, gold, question)
        if verdict is not None:
            findings.append((verdict, "words" if gold.meaning is None else "value"))
        elif _names(whole, short, gold, golds, question):
            findings.append((True, "words"))
    for right, by in findings:
        if right:
            return True, "words" if by == "words" else "value"
    return (False, "value") if len(findings) == len(golds) else None


def _equal(answer: Value, gold: Value, question: Question) -> bool | None:
    wanted, given = gold.meaning, answer.meaning
    if isinstance(wanted, Amount):
        if isinstance(given, Date):
            return given.year == wanted.number
        if given is None or (isinstance(given, Listed) and len(answer.stated) == 1):
            number = concluding_number(answer.text, question.text)
            given = amount_of(number) if number else given
        if isinstance(given, Amount) and not (answer.subject and gold.subject):
            return _equal_amounts(given, wanted, question)
        if given is not None or answer.stated or not wanted.noun:
            return bool(same(answer, gold))
    if isinstance(wanted, Date | Time):
        stated = [one for one in answer.stated if isinstance(one, Date | Time)]
        if not stated and len(answer.stated) == 1 and isinstance(year := answer.stated[0], Amount):
            stated = [Date(int(year.number))] if year.number > 999 and not year.unit else []
        if len(stated) == 1 and not _DENIALS & set(answer.words):
            [one] = stated
            if isinstance(one, Date) and isinstance(wanted, Date):
                # A year answers "When?", but not "On which date?".
                enough = one.year and re.match(
                    r"(?i)when\b|.{0,9}(?:what|which) year", question.text
                )
                return (
                    one.within(wanted) or bool(enough and wanted.within(one)) or one.equals(wanted)
                )
            return isinstance(one, Time) and isinstance(wanted, Time) and one.equals(wanted)
    verdict = same(answer, gold)
    # A sentence may well hold the gold's numbers and others beside them.
    has_more = len(answer.stated) > len(gold.stated) and answer.meaning is None
    return None if verdict is False and has_more else verdict


def _equal_amounts(given: Amount, wanted: Amount, question: Question) -> bool | None:
    unit, places = question.metadata.get("unit"), str(question.metadata.get("precision"))
    if isinstance(unit, str) and not wanted.unit and (one := amount_of(f"1 {unit.strip()}")):
        # "$ per day" or "minutes per year": an answer need not repeat all of it.
        partial = " per " in unit and not given.readings(one.unit)
        wanted = wanted if partial else replace(wanted, unit=one.unit)
    if re.fullmatch(r"\d\d?(?:\.0)?", places):
        digits = int(float(places))
        target = _rounded(wanted.number, digits)
        return any(_rounded(value, digits) == target for value in given.readings(wanted.unit))
    if given.unit == "%" and wanted.unit == "%":
        return given.number == wanted.number
    return given.equals(wanted)


def _rounded(number: Fraction, digits: int) -> int:
    size: int = floor(abs(number) * 10**digits + Fraction(1, 2))
    return size if number >= 0 else -size


def _terms(text: str) -> list[str]:
    words = words_of(english_in_digits(re.sub(r"(?i)\bbce\b", "bc", text)))
    return [stem(word) for word in words if word not in _MINOR] or list(words)


def _names(whole: Value, short: Value, gold: Value, golds: list[Value], question: Question) -> bool:
    """Whether the answer says the gold's words and no rival's, or is the gold's name in short."""
    if len(whole.text) > _LOOKED_AT or not isinstance(gold.meaning, Listed | None):
        return False
    wanted, given = _terms(gold.text), _terms(short.text)
    core = [word for word in wanted if word not in _KINDS] or wanted
    if given == wanted or _is_short_for(given, core, wanted, gold):
        return True
    if _offers_rivals(short, gold, golds):
        return False
    # The question's own words prove nothing in a sentence that repeats them.
    asked = set(_terms(question.text[-_LOOKED_AT:]))
    if set(core) <= asked and len(given) > len(wanted):
        return _chooses(whole, core)
    has_middle_name = len(core) == 3 and _is_person(gold) and not _ANOTHER_THING & set(core)
    forms = [core, *[core[::2]] * has_middle_name]
    # Of "The bag is red and the hat is green", only the part about what was asked.
    part = max(_OTHER_SUBJECT.split(whole.text), key=lambda part: len(asked & set(_terms(part))))
    clauses = [_terms(clause) for clause in _CLAUSE_END.split(part)]
    return any(_holds(clause, form) for clause in clauses for form in forms)


def _is_short_for(given: list[str], core: list[str], wanted: list[str], gold: Value) -> bool:
    """As "Curie" is for "Marie Curie", "Everest" for "Mount Everest"."""
    if given == core:
        return True
    left_out = set(wanted) - set(given)
    if gold.meaning or _ANOTHER_THING & set(core) or not all(map(str.isalpha, left_out)):
        return False
    if _is_person(gold) and given == core[-1:]:
        return True
    in_order = iter(wanted)
    most = len(given) >= max(2, 0.6 * len(wanted)) and all(word in in_order for word in given)
    return most and not left_out & (_DENIALS | {"and", "or"})


def _is_person(gold: Value) -> bool:
    """Whether a gold may be a person's name, as far as its spelling tells."""
    names = gold.text.split()
    kinds = {stem(name.lower()) for name in names[1:]} & _KINDS
    return 2 <= len(names) <= 4 and all(name[0].isupper() for name in names) and not kinds


def _offers_rivals(short: Value, gold: Value, golds: list[Value]) -> bool:
    """As in "green or blue", and in a list of guesses."""
    if "or" in short.words and "or" not in gold.words:
        return True
    if not isinstance(items := short.meaning, Listed):
        return False
    if isinstance(gold.meaning, Listed):
        return len(items.values) > len(gold.meaning.values)
    is_place = len(items.values) == 2 and re.fullmatch(r"[A-Z][^,]*, [A-Z][^,]*", short.text)
    return not is_place and not all(any(same(v, g) for g in golds) for v in items.values)


def _chooses(whole: Value, core: list[str]) -> bool:
    """Whether a sentence opens with the gold, which the question offered among others."""
    terms = _terms(re.sub(r"(?i)^(?:it|this|that)(?: is|'s) ", "", whole.text))
    return terms[: len(core)] == core and not (_DENIALS - {"than"}) & set(whole.words)


def _holds(terms: list[str], core: list[str]) -> bool:
    """Whether a clause has the gold's words in order, a middle name aside, and denies none."""
    denials = _DENIALS - set(core)
    names = [word for word in core if len(word) > 1 or not word.isalpha()] or core
    names = names if names[-1] == core[-1] else core
    for start in (index for index, word in enumerate(terms) if word == names[0]):
        near = iter(terms[start : start + len(names) + 1])
        if all(word in near for word in names):
            before, after = terms[:start], terms[start + len(names) :][:2]
            changed = (before and before[-1] in _ANOTHER_THING) or after[:1] in (["+"], ["#"])
            if not changed and not denials & {*before[-4:], *after}:
                return True
    return False
