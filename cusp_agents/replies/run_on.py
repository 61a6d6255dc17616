"""What was whole in a reply before the token limit cut it off. An unfinished answer stays out."""

import re
from collections.abc import Sequence

from cusp_agents.replies.choices import read_choice
from cusp_agents.replies.markup import SECOND_THOUGHTS, answer_spans, plain
from cusp_agents.replies.sentences import finished_sentence

_END = re.compile(r"[.!?][\"')\]”*]{0,3}(?=\s)|[?。！？\n]")
_OPENS_WITH_LABEL = re.compile(r"(?:option )?\(?[A-Z](?:[.):]|$)", re.IGNORECASE)
_NO_ANSWER = re.compile(
    r"#|\d+[.)] |.*:$|(?:let|to|first|step|sure|ok|okay|certainly|of course|here|i|we|solution"
    r"|given|analysis|explanation)\b",
    re.IGNORECASE,
)
_SHORT_WORDS = 5


def finished_part(text: str) -> str:
    """`text` up to the end of its last finished sentence or line."""
    return text[: max((end.end() for end in _END.finditer(text)), default=0)].rstrip()


def whole_answer(text: str, choices: Sequence[str]) -> str | None:
    """The part of a cut-off reply that gives its answer: after a marker, or as its opening."""
    finished = plain(finished_part(text))
    marked = [start for start, end in answer_spans(finished) if start < end]
    if not finished or SECOND_THOUGHTS.search(plain(text), marked[-1] if marked else 0):
        return None
    if marked:
        return finished
    line = finished.partition("\n")[0]
    first = finished_sentence(line) or line
    if not choices:
        short = len(first.split()) <= _SHORT_WORDS and not _NO_ANSWER.match(first)
        return first if short else None
    if (choice := read_choice(first, choices)) is None or choice != read_choice(text, choices):
        return None
    is_option = first.rstrip(". ").casefold() == plain(choices[choice]).rstrip(". ").casefold()
    return first if is_option or _OPENS_WITH_LABEL.match(first) else None
