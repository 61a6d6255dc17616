"""What a model said, apart from its reasoning, its control tokens and the turns it made up.

Every shipped family's wrappers are looked for in every reply, since a model's name is often
unknown. Each pattern does a bounded amount of work at each position.
"""

import re
from functools import lru_cache

from cusp_agents.replies.families import Wrapper, shipped_families
from cusp_agents.replies.markup import answer_spans, plain

_BARE_HARMONY = r"\Aanalysis(?=[A-Z])"  # what opens reasoning once a server has dropped the marks
_TURN = r"(?:<\|(?:im_start|start|start_header_id|turn)\|?>|<start_of_turn>)"
_OTHERS_TURN = re.compile(rf"{_TURN} ?(?:user|system)\b|<[|｜](?:user|system)[|｜]>|\[INST\]", re.I)
_OWN_TURN = re.compile(
    rf"{_TURN} ?(?:assistant|model)\b|<[|｜]assistant[|｜]>|\[/INST\]", re.IGNORECASE
)
_END = re.compile(
    r"<[|｜](?:im_end|endoftext|eot_id|eom_id|eot|eos|end|return|end_of_turn(?:_token)?|end_of_text"
    r"|end▁of▁sentence)[|｜]>|<turn\|>|<end_of_(?:turn|utterance)>|<eos>",
    re.IGNORECASE,
)
_CONTROL = re.compile(
    r"<\|constrain\|> ?\w{0,20}|<[|｜][\w▁]{1,40}[|｜]>"
    r"|<(?:start|end)_of_\w{1,20}>|</?s>|<pad>|<bos>"
)
_BOX = re.compile(r"<\|begin_of_box\|>([^<\n]{1,200}+)<\|end_of_box\|>")
_ANSWER_TAG = re.compile(r"<(/?)answer>", re.IGNORECASE)
_NEXT_QUESTION = re.compile(
    r"\n[ #*]{0,8}(?:(?:next |new )?(?:question|problem)|q|user|human|问题|题目|frage|pregunta)"
    r"(?: ?\d{1,3})?\*{0,2} ?[:：]",
    re.IGNORECASE,
)
_BARE_ANSWER = re.compile(r"\s*(?!(?i:sure|ok|okay|certainly)\b)\(?\w[\w.,/%°-]{0,30}\)?\.?\s*")


@lru_cache(maxsize=64)
def _marks(extra: tuple[Wrapper, ...]) -> re.Pattern[str]:
    """Any opening or closing mark. Group 1 is set for a closing one."""
    pairs = [*(pair for one in shipped_families().values() for pair in one.wrappers), *extra]
    opening, closing = (
        "|".join(map(re.escape, sorted(set(marks), key=len, reverse=True)))
        for marks in zip(*pairs, strict=True)
    )
    firsts = re.escape("".join({mark[0] for pair in pairs for mark in pair}))
    return re.compile(rf"(?i:(?=[{firsts}])(?:({closing})|{opening}))|{_BARE_HARMONY}")


def outside_reasoning(reply: str, wrappers: tuple[Wrapper, ...] = ()) -> list[tuple[int, int]]:
    """Find the stretches of `reply` that are no reasoning, even if a block lacks a mark."""
    kept: list[tuple[int, int]] = []
    start, thinking = 0, False
    for mark in _marks(wrappers).finditer(reply):
        closes = bool(mark[1])
        if not thinking and closes:  # the chat template opened the block
            kept.clear()
        elif not thinking:
            kept.append((start, mark.start()))
        start, thinking = mark.end(), not closes
    return kept if thinking else [*kept, (start, len(reply))]


def _own_turn(reply: str) -> str:
    """The model's first turn: it may echo the prompt before it, and make up more after it."""
    first, *later = _OTHERS_TURN.split(reply)
    if later and not _CONTROL.sub("", first).strip():
        first = next((parts[1] for turn in later if (parts := _OWN_TURN.split(turn))[1:]), "")
    return _OWN_TURN.sub("", first)


def spoken(reply: str, wrappers: tuple[Wrapper, ...] = ()) -> str:
    """Return the words of `reply` that are meant for the reader: none if its reasoning never ends.

    An answer that is boxed within a longer reply is repeated on a last line, after "Answer:".
    """
    marked = "<" in reply or "[" in reply
    turn = _own_turn(reply) if marked else reply
    text = "\n".join(turn[start:end] for start, end in outside_reasoning(turn, wrappers))
    if not marked:
        return text.strip()
    text = next((part for part in _END.split(text) if _CONTROL.sub("", part).strip()), "")
    boxed = [box.strip() for box in _BOX.findall(text)]
    text = _CONTROL.sub("", text).strip()
    if boxed and "{" not in text[:10] and boxed[-1] != text.rstrip(".。"):
        return f"{text}\nAnswer: {boxed[-1]}"
    return text


def first_exchange(text: str) -> str:
    """Cut `text` at a question that the model puts to itself after it has given its answer."""
    for question, _ in zip(_NEXT_QUESTION.finditer(text), range(3), strict=False):
        before = text[: question.start()]
        answered = any(start < end for start, end in answer_spans(plain(before)))
        if answered or _BARE_ANSWER.fullmatch(before.strip()):
            return before.rstrip()
    return text


def without_reasoning(reply: str) -> str:
    """Return the spoken part of `reply`, with answer tags as markers."""
    return first_exchange(
        _ANSWER_TAG.sub(lambda tag: "\n" if tag[1] else "\nAnswer: ", spoken(reply))
    )
