"""Which of a run's questions are independent of each other, for splits, tests and intervals."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cusp_agents.records import Opinion, Question, Round, Trace
from cusp_agents.store.reader import Run
from cusp_agents.support.seeds import fingerprint

_SPACE = re.compile(r"(?<!\d) | (?!\d)")  # "1 2" is not "12"
_TELLING_BITS = 20  # replies that hold so much detail do not come twice by chance
_FINE_BITS = 7  # in a probability that is no simple fraction
_COPIES = 20  # a text on more rows than this, and on a tenth of the run, is a template
_PATTERNS = 6  # so many different rows do not all come a multiple of k times by chance


@lru_cache(maxsize=64)  # each model of a round has the same options
def _plain(text: str) -> str:
    return _SPACE.sub("", " ".join(unicodedata.normalize("NFC", text).casefold().split()))


def _content(question: Question) -> str:
    options = sorted(map(_plain, question.choices))
    pictures = question.images or question.image_names
    return fingerprint(_plain(question.text), _plain(question.hint), options, pictures)


def is_blank(question: Question) -> bool:
    """Tell whether a question has neither a text nor a picture to be known by."""
    return not (question.text.strip() or question.images or question.image_names)


def content_key(question: Question) -> str:
    """Hash what a question asks, whatever its id, the order of its options, case or spacing.

    A question with neither a text nor an image has only its id to be known by.
    """
    return fingerprint(question.id) if is_blank(question) else _content(question)


def _agree(ours: object, theirs: object) -> bool:
    """Tell whether two values are equal, or one of them is not known."""
    return not ours or not theirs or ours == theirs


def could_be_same(ours: Question, theirs: Question) -> bool:
    """Tell whether two questions agree in all that both of them hold.

    This compares as `content_key` does, but passes over a text, options or pictures that one of
    the two lacks. Ids and golds are not compared.
    """
    worded = bool(ours.text.strip() and theirs.text.strip())
    return (
        _agree(_plain(ours.text), _plain(theirs.text))
        and (not worded or _plain(ours.hint) == _plain(theirs.hint))
        and _agree(sorted(map(_plain, ours.choices)), sorted(map(_plain, theirs.choices)))
        and _agree(ours.images, theirs.images)
        and _agree(ours.image_names, theirs.image_names)
    )


def _said(opinion: Opinion, round_: Round) -> object:
    if opinion.distribution is None:
        return [sample.claim or sample.text for sample in opinion.samples]
    shares = (round(share, 9) for share in opinion.distribution)
    return sorted(zip(map(_plain, round_.classes), shares, strict=False))


def _detail(opinions: Sequence[Opinion]) -> float:
    """Estimate the bits in which two independent questions' replies would have to coincide."""
    nats = 0.0
    for opinion in opinions:  # given their counts, every order of the samples is as likely
        counts = Counter(sample.text for sample in opinion.samples).values()
        nats += math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)
    words = {word for o in opinions for sample in o.samples for word in sample.text.split()}
    bits = nats / math.log(2) + len(words) / 2
    if shares := {round(share, 9) for o in opinions for share in o.distribution or ()}:
        multiples = np.outer(list(shares), np.arange(1, 101))
        fine = (np.abs(multiples - multiples.round()) > 1e-6).all(1)
        bits += _FINE_BITS * int(fine.sum())
    return bits


@dataclass(frozen=True, slots=True)
class QuestionKeys:
    """What a copy of a question could be recognized by."""

    id: str
    group: str | None
    content: str
    whole: bool  # the content is all that the models were shown
    blank: bool
    answer: str  # the gold one, or else the team's
    replies: str  # a hash
    telling: bool  # the replies hold too much detail to come twice by chance

    @classmethod
    def of(cls, trace: Trace, shown: bool) -> "QuestionKeys":
        """Hash a trace. `shown` is whether the run itself put the question to the models."""
        question, blank = trace.question, is_blank(trace.question)
        whole = bool(question.images or question.image_names) or (shown and not blank)
        rounds = [] if whole else trace.rounds
        gold = question.answer
        if isinstance(gold, int) and gold < len(question.choices):
            gold = question.choices[gold]
        return cls(
            id=question.id,
            group=question.group,
            content=_content(question),
            whole=whole,
            blank=blank,
            answer=_plain(str(trace.answer and trace.answer.value if gold is None else gold)),
            replies=fingerprint([{o.agent: _said(o, r) for o in r.opinions} for r in rounds]),
            telling=_detail([o for r in rounds for o in r.opinions]) >= _TELLING_BITS,
        )


def _sharing(keys: Iterable[QuestionKeys], *fields: str) -> list[list[QuestionKeys]]:
    alike = defaultdict(list)
    for each in keys:
        alike[tuple(getattr(each, field) for field in fields)].append(each)
    return list(alike.values())


def _dependent(keys: list[QuestionKeys]) -> Iterator[list[QuestionKeys]]:
    """Give the sets of questions that belong together. They may overlap."""
    yield from _sharing((each for each in keys if each.group is not None), "group")
    yield from _sharing((each for each in keys if each.whole), "content")
    # Samples made elsewhere may be about pictures that the run never saw. There, one text with
    # several answers is a template, and a copy is known by its replies.
    partial = [each for each in keys if not each.whole]
    worded = (each for each in partial if each.group is None and not each.blank)
    for rows in _sharing(worded, "content"):
        if len(rows) <= max(_COPIES, len(keys) / 10) and len({r.answer for r in rows}) == 1:
            yield rows
    repeated = _sharing(partial, "content", "answer", "replies")
    copies = math.gcd(*map(len, repeated)) if len(repeated) >= _PATTERNS else 1
    for rows in repeated:
        size = len(rows) if rows[0].telling else copies
        yield from (rows[start : start + size] for start in range(0, len(rows), size))


def independent_groups(run: Run, traces: Iterable[Trace] | None = None) -> dict[str, str]:
    """Map each question's id to the label of its independent group: the least id in that group.

    Questions are joined by a row's `group` and by identical content. `_dependent` has the rules.

    Args:
        traces: The run's traces, from a caller that reads them anyway.
    """
    shown = run.manifest.asked_team
    return groups_of(
        [QuestionKeys.of(trace, shown) for trace in (run if traces is None else traces)]
    )


def groups_of(keys: list[QuestionKeys]) -> dict[str, str]:
    """Find the `independent_groups` of the questions that have these keys."""
    parents = {each.id: each.id for each in keys}

    def label(item: str) -> str:
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    for rows in _dependent(keys):
        labels = {label(each.id) for each in rows}
        parents.update(dict.fromkeys(labels, min(labels)))
    return {item: label(item) for item in parents}
