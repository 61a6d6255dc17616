"""An answer as what it is. It is a value only if all of it parses as one, and otherwise text."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property, lru_cache

from cusp_agents.replies.amounts import Amount, amounts_in, read_amount
from cusp_agents.replies.arithmetic import MAX_CHARS, evaluate, without_latex
from cusp_agents.replies.dates import Date, Time, dates_in
from cusp_agents.replies.markup import plain
from cusp_agents.replies.words import english_in_digits, tokens_of

_YES = "yes|yeah|yep|true|ja|oui|sí|sì|sim|да|evet|是的?|对|有|はい|네|예|نعم|हाँ"
_NO = "no|nope|false|nein|nee|non|não|нет|hayır|不是|没有|沒有|否|いいえ|아니요|아니오|لا|नहीं"
YES_OR_NO = re.compile(  # group 1 is set for a yes
    rf"(?:({_YES})|{_NO})(?=$|[,;:!。、—\n]|\.(?! ?\d)| [-–—(]"
    r"| (?:because|since|it|there|they|the)\b)",
    re.IGNORECASE,
)
_SUBJECT = re.compile(r"((?:m?∠ ?)?[^\W\d]\w{0,3}(?:\(\w\))?) ?= ?(?=[^=]*$)")
_RELATION = re.compile("[<>≤≥≠=]")
_MIRRORED = {">": "<", "≥": "≤"}
_HAS_OPERATOR = re.compile(r"[+*^√×]| - |\)/\(|\b\d*[xyz] ?[-/]|[-/]\d*[xyz]\b|^\d+[xyz]$")
_NAMED_FUNCTION = re.compile(r"\b[fgh]\(")
_SEPARATOR = re.compile(r" ?(?:[,;] (?:and )?|[;、]|(?<!\d),|,(?!\d{3}\b)| and | & )")
_DATE_LEAD = re.compile(r"(?i)(?:on |in |at )?(?:the )?")
# In "A major" and "A or B", the first word is no article.
_ARTICLE = re.compile(
    r"(?:[Tt]he|THE|[Aa]n?) (?=[^\W\d]{2})"
    r"(?!(?i:major|minor|flat|sharp|positive|negative|plus|minus|and|or|to|is|then|vs)\b)"
)
_STATEMENT_CHARS = 2000  # of a longer text, only the tokens are compared


@dataclass(frozen=True, slots=True)
class Formula:
    """An expression in variables, or a relation between two, by its values at fixed points."""

    relation: str
    values: tuple[Fraction, ...]


@dataclass(frozen=True, slots=True)
class Items:
    """A list of short items, with the brackets around it."""

    values: tuple["Value", ...]
    brackets: str


Figure = Amount | Date | Time
Meaning = bool | Figure | Formula | Items | None


class Value:
    """An answer, read as far as a comparison needs.

    Attributes:
        text: The answer without its markup, its quotes and its closing full stop.
        subject: The x of "x = 12".
        meaning: What all of the text is. None for a name or a statement.
    """

    def __init__(self, text: str) -> None:
        self.text = _unwrap(without_latex(plain(text, dollars=True))) or text.strip()
        subject = _SUBJECT.match(self.text)
        self.subject = subject[1] if subject else ""
        rest = self.text[subject.end() :] if subject else self.text
        self.meaning = _read_meaning(rest) if len(rest) <= MAX_CHARS else None

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """The tokens, without an opening article, and with numbers in digits."""
        article = _ARTICLE.match(self.text)
        text = self.text[article.end() :] if article else self.text
        return tokens_of(english_in_digits(text) if len(text) <= _STATEMENT_CHARS else text)

    @cached_property
    def figures(self) -> list[Figure]:
        """The amounts, dates and times that it mentions. Within a text, amounts have no sign."""
        if isinstance(self.meaning, Figure):
            return [self.meaning]
        if len(self.text) > _STATEMENT_CHARS:
            return []
        text = english_in_digits(
            re.sub(r"(?i)\b(?:the|this|that|no) (?:\w+ )?one\b", "", self.text)
        )
        dates = dates_in(text)
        for _, start, end in dates:
            text = text[:start] + "|" * (end - start) + text[end:]
        amounts = [replace(amount, number=abs(amount.number)) for amount in amounts_in(text)]
        return [*(date for date, _, _ in dates), *amounts]


read_value = lru_cache(maxsize=2048)(Value)


def _unwrap(text: str) -> str:
    for _ in range(3):
        text = re.sub(r"(?<=[^\W\d]{2})!{1,3}$", "", text.rstrip(".。,; "))  # but 5! and n! stay
        pair = text[:1] + text[-1:]
        is_quoted = pair in ('""', "''", "**", "«»") and pair[0] not in text[1:-1]
        # Accountants write a loss in brackets, so those around a number stay.
        is_bracketed = re.fullmatch(r"[(\[{][^\d,()\[\]{}]*[)\]}]|\{[^,{}]*\}", text)
        if len(text) > 2 and (is_quoted or is_bracketed):
            text = text[1:-1].strip()
    return text


def _read_meaning(text: str) -> Meaning:
    if truth := YES_OR_NO.fullmatch(text):
        return bool(truth[1])
    dated = _DATE_LEAD.sub("", english_in_digits(text) if "o'clock" in text else text, count=1)
    if (dates := dates_in(dated)) and dates[0][1:] == (0, len(dated)):
        return dates[0][0]
    if re.fullmatch(r"[Ii]n [12]\d{3}", text):
        return Amount(Fraction(dated))
    return read_amount(text) or _read_formula(text) or _read_items(text)


def _read_formula(text: str) -> Formula | None:
    relations = _RELATION.findall(text)
    if len(relations) > 1 or _NAMED_FUNCTION.search(text):
        return None
    if not relations:
        values = evaluate(text) if _HAS_OPERATOR.search(text) else None
        return Formula("", values) if values and len(values) > 1 else None
    [relation] = relations
    left, right = _RELATION.split(text)
    values = evaluate(f"({right})-({left})" if relation in _MIRRORED else f"({left})-({right})")
    if not values or len(values) == 1 or not values[0]:
        return None
    scale = values[0] if relation in "=≠" else abs(values[0])
    with localcontext(prec=30):
        ratios = [value / scale for value in values]
        scaled = tuple(Fraction(Decimal(ratio.numerator) / ratio.denominator) for ratio in ratios)
    return Formula(_MIRRORED.get(relation, relation), scaled)


def split_items(text: str) -> tuple[list[str], str]:
    """Split a list into its items, and return them with the brackets around it."""
    if not re.fullmatch(r"[(\[{][^()\[\]{}]*[)\]}]", text):
        return _SEPARATOR.split(text), ""
    return text[1:-1].split(", " if ", " in text else ","), text[0] + text[-1]


def _read_items(text: str) -> Items | None:
    parts, brackets = split_items(text)
    if len(parts) < 2 or not all(0 < len(part.split()) <= 3 for part in parts):
        return None
    return Items(tuple(map(read_value, parts)), brackets)
