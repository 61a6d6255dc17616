"""What the user is told about rows that can be read, but perhaps not as they were meant."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cusp_agents.datasets.answers import AnswerFormat
from cusp_agents.datasets.cells import SPELT_MISSING
from cusp_agents.datasets.fields import Draft
from cusp_agents.datasets.options import split_options

_PERHAPS_MISSING = {"None", "?", "-", "hidden"}  # which are also real answers
_IMAGE_FILE = re.compile(r"\.(?:png|jpe?g|webp|gif|bmp|tiff?|avif)$", re.IGNORECASE)
_AS_TEXT = "set answer_format to text"


def reviewed(draft: Draft, answer_format: AnswerFormat, find_options: bool = True) -> Draft:
    """`draft` with a spelt-out gap as no answer, the options out of its text, and `remarks`."""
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


def unused_parts(draft: Draft) -> Iterator[str]:
    """Remarks on a question to be asked whose text or picture may be in a column left unread."""
    if not draft.text and not draft.choices:
        yield "there is no question but the picture; if a column has it, set data.columns.question"
    for name, value in () if draft.images else draft.metadata.items():
        if isinstance(value, str) and _IMAGE_FILE.search(value):
            yield f"{name!r} names a picture that is not shown; to show it, set data.columns.image"


class Remarks:
    """Counts the rows that each remark was made on, and remembers the first."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, remarks: Iterable[str], place: str) -> None:
        """Take one row's remarks."""
        for remark in remarks:
            if remark in self._first or len(self._first) < 20:
                self._counts[remark] += 1
                self._first.setdefault(remark, place)

    def notes(self) -> Iterator[str]:
        """One line for each remark."""
        for remark, place in self._first.items():
            more = self._counts[remark] - 1
            yield f"{place}{f' and {more:,} more' if more else ''}: {remark}"
