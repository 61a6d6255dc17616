"""Options that are not where we look: inside the question's text, or under another name."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from string import ascii_uppercase

from cusp_agents import limits
from cusp_agents.datasets.answers import AnswerKey
from cusp_agents.datasets.base import Draft
from cusp_agents.datasets.cells import SPELT_MISSING, is_blank
from cusp_agents.datasets.fields import in_order, is_known, is_withheld, listed_choices, plain_name
from cusp_agents.errors import DataError
from cusp_agents.scenario.specs import AnswerFormat

_LABEL = re.compile(
    r"(?<![^\s,;:?，；：？。])(?P<open>[(\[（]?)(?P<letter>[A-Za-z])"
    r"(?P<close>[)\]][.:]?|[）．、：]|[.:](?=\s)|\s[-–](?=\s))"
)
_HEADING = re.compile(r"(?:(?:answer )?choices|options|选项|選択肢)\s?[:：]?$", re.IGNORECASE)
_HOW_TO_ANSWER = re.compile(
    r"(?:^|(?<=\. ))(?:please )?(?:answer|select|choose|reply|respond)\b[^\n?]{0,200}$",
    re.IGNORECASE,
)
_GOLD_LETTER = re.compile(r"[(\[]?([A-Za-z])(?:[)\].:]+(?: .+)?)?", re.DOTALL)

_NUMBERED = re.compile(r"(.*?)_?([a-z]|\d\d?)")
_LIKE_OPTIONS = re.compile(r"option|choice|candidate|alternative|ending|^opt?s?$|^$")
_LIKE_ANSWERS = re.compile(r"a|ans|answer|response")
_WRONG_ANSWERS = re.compile(r"distractor|incorrect|wrong")
_RIGHT_ANSWERS = re.compile(r"answers$|alias|accept|(?<!in)correct|gold|reference")
_ROWS_SURVEYED = 200  # for each column

_PERHAPS_MISSING = {"None", "?", "-", "hidden"}  # which are also real answers
_AS_TEXT = "set answer_format to text"


def review_draft(draft: Draft, answer_format: AnswerFormat, find_options: bool = True) -> Draft:
    """Read a spelt-out gap as no answer and options out of the text, with a remark on each."""
    remarks = list(draft.remarks)
    gold = draft.answer.strip() if isinstance(draft.answer, str) else None
    if answer_format != "text":
        if gold in SPELT_MISSING and gold not in draft.choices:
            draft = replace(draft, answer=None)
            remarks.append(f"the answer {gold} was read as no answer; if it is one, {_AS_TEXT}")
        elif gold in _PERHAPS_MISSING and not draft.choices:
            remarks.append(f"the answer {gold!r} is graded as it stands; for none, leave it empty")
        if (
            find_options
            and not draft.choices
            and (split := split_options(draft.text, draft.answer))
        ):
            draft = replace(draft, text=split[0], choices=split[1])
            remarks.append(
                f"options were read out of the question's text; if not meant, {_AS_TEXT}"
            )
    if len(set(draft.choices)) < len(draft.choices):
        remarks.append("two options have the same text, and count as one answer")
    return replace(draft, remarks=remarks) if remarks else draft


def gold_letter(answer: object) -> int | None:
    """The index that `answer` names, if it is written as an option's letter."""
    found = _GOLD_LETTER.fullmatch(answer.strip()) if isinstance(answer, str) else None
    return ascii_uppercase.index(found[1].upper()) if found else None


def split_options(text: str, answer: object) -> tuple[str, list[str]] | None:
    """The question and the options that its text lists, if the gold answer is one of them.

    With no gold answer, it takes capital letters at the start of lines to be sure.
    """
    gold, labelled = gold_letter(answer), not is_blank(answer)
    styles: dict[tuple[object, ...], list[re.Match[str]]] = defaultdict(list)
    for label in _LABEL.finditer(text):
        style = (label["open"], label["close"], label["letter"].isupper())
        before = text[max(0, label.start() - 9) : label.start()].rstrip(" \t")
        if gold is None and label["letter"].islower():  # the parts of a question, more likely
            continue
        if before[-1:] in ("", "\n"):
            styles[(*style, "on lines")].append(label)
        if labelled and (label["letter"] not in "Aa" or _may_open(label, before)):
            styles[style].append(label)
    runs = [_run(labels) for _, labels in sorted(styles.items(), key=lambda pair: -len(pair[0]))]
    run = max(runs, key=len, default=[])
    if len(run) < 2 or (gold or 0) >= len(run):
        return None
    last, _, after = text[run[-1].end() :].strip().partition("\n")
    texts = [text[one.end() : next_.start()] for one, next_ in itertools.pairwise(run)]
    options = [
        each.strip().rstrip(",;，；") for each in (*texts, _HOW_TO_ANSWER.sub("", last) or last)
    ]
    question = _HEADING.sub("", text[: run[0].start()].rstrip()).rstrip()
    question = f"{question}\n{_HOW_TO_ANSWER.sub('', after.strip())}".strip()
    options = [option.strip() for option in options]
    named = gold is not None or str(answer).strip().casefold() in map(str.casefold, options)
    return (question, options) if all(options) and (named or not labelled) else None


def _may_open(label: re.Match[str], before: str) -> bool:
    """The "A." of "at point A. Which..." ends a sentence, and opens no list."""
    return label["close"] != "." or not before[-1:].isalnum()


def _run(labels: list[re.Match[str]]) -> list[re.Match[str]]:
    """The last of the longest runs A, B, C."""
    best: list[re.Match[str]] = []
    run: list[re.Match[str]] = []
    for label in labels:
        index = ascii_uppercase.index(label["letter"].upper())
        if index == 0:
            run = [label]
        elif index == len(run):
            run.append(label)
        best = run if len(run) >= len(best) else best
    return best


class OptionSurvey:
    """Finds columns that may hold options: `add` each row that has none, then take `verdict`."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, tuple[str, ...]], Counter[str]] = defaultdict(Counter)

    def add(self, given: Mapping[str, object], answer: object) -> None:
        """Take one row into account."""
        fields = {plain_name(name): value for name, value in given.items()}
        for stem, names in _candidates(tuple(fields)):
            value = fields[names[0]] if len(names) == 1 else [fields[name] for name in names]
            written = isinstance(value, str) and (value[:1] == "[" or _LIKE_OPTIONS.search(stem))
            if not (written or isinstance(value, list | tuple | Mapping)):
                continue
            if len(self._counts) > limits.COLUMNS:
                return
            if (counts := self._counts[stem, names])["rows"] < _ROWS_SURVEYED:
                with suppress(DataError):
                    if len(choices := listed_choices(value)) > 1:
                        counts.update(["rows", *_evidence(answer, choices)])

    def verdict(self) -> tuple[list[str], bool]:
        """The likeliest columns, if any, and whether it is safe to read options from them."""
        sure, possible = [], []
        for (stem, names), counts in self._counts.items():
            labelled = counts["labelled"]
            if not counts["rows"]:
                continue
            named = _LIKE_OPTIONS.search(stem) and (2 * counts["fits"] > labelled or not labelled)
            fits = counts["fits"] > 0.9 * labelled
            if named or 2 * counts["letter"] > labelled or (fits and _LIKE_ANSWERS.fullmatch(stem)):
                sure.append(list(names))
            elif (
                fits
                or _LIKE_OPTIONS.search(stem)
                or _WRONG_ANSWERS.search(stem)
                or _LIKE_ANSWERS.fullmatch(stem)
            ):
                possible.append(list(names))
        return next(iter(sure + possible), []), len(sure) == 1


@lru_cache(maxsize=64)
def _candidates(names: tuple[str, ...]) -> list[tuple[str, tuple[str, ...]]]:
    """Each spare column, and each run of them such as opa, opb, opc, with what it is called."""
    spare = [name for name in names if not is_known(name) and not is_withheld(name)]
    runs: dict[str, dict[str, object]] = defaultdict(dict)
    for found in filter(None, map(_NUMBERED.fullmatch, spare)):
        runs[found[1]][found[2].lstrip("0") or "0"] = found[0]
    ordered = [(stem, tuple(map(str, in_order(run) or ()))) for stem, run in runs.items()]
    candidates = [*ordered, *((name, (name,)) for name in spare)]
    return [(stem, run) for stem, run in candidates if run and not _RIGHT_ANSWERS.search(stem)]


def _evidence(answer: object, choices: list[str]) -> Iterator[str]:
    if is_blank(answer):
        return
    yield "labelled"
    if len(set(choices)) < len(choices):  # as the answers of several annotators are
        return
    # A count would fit any list of numbers, such as a box's corners, as an index.
    worded = any(character.isalpha() for choice in choices for character in choice)
    forms: list[AnswerFormat] = ["text", "letter", "index0", "index1"]
    for form in forms if worded else forms[:2]:
        with suppress(DataError):
            AnswerKey(form).option(answer, choices)
            yield from ("fits", form)
            return
