"""Pooling sampled objects. Whole objects would seldom agree, so each field is a round of its own.

A list's length is pooled first. Its items are then matched to those of a typical list of that
length, and pooled field by field in their turn.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice
from typing import Any, Protocol

import numpy as np

from cusp_agents import limits
from cusp_agents.parts.matching import compare_fields, is_prose, marks_of, pair_items
from cusp_agents.parts.objects import (
    ABSENT,
    CUT_OFF,
    LOST,
    Json,
    as_json,
    field_name,
    in_words,
    json_object,
    outline,
)
from cusp_agents.parts.schemas import UnfitError, ValueShape, shape_of
from cusp_agents.parts.unfinished import CUT, is_cut
from cusp_agents.records import Answer, Opinion, Round, Sample
from cusp_agents.replies.comparison import Match

Vote = Any  # one reply's value of a field; `ABSENT`; or the `Sample` that says why it has none

_UNANSWERED = object()
_CUT_FIRST = Sample(status="cut_off", error="the reply was cut off before it")


class Judged(Protocol):
    """The classes into which a judge sorted some texts."""

    labels: list[int | None]
    representatives: list[str]
    verdicts: int
    failed_verdicts: int
    judge_error: str | None


class Consensus(Protocol):
    """The steps that a part shares with any other round."""

    async def sort(self, texts: list[str], name: str) -> Judged:
        """Sort the values of the part `name` that rules keep apart."""

    def score(self, round_: Round) -> Round:
        """Pool a round whose samples are in their classes."""

    def conclude(self, round_: Round, name: str) -> Round:
        """Add the team's answer to the pooled round of the field `name`."""

    def has_a_say(self, member: str) -> bool:
        """Tell whether a member's replies may shape the answer."""


def _replies(opinions: Sequence[Opinion]) -> Iterator[Sample]:
    """Yield every sample, and after those the main responses, which are in no pool."""
    yield from (sample for opinion in opinions for sample in opinion.samples)
    yield from (opinion.main for opinion in opinions if opinion.main)


def _with_replies(opinions: Sequence[Opinion], replies: Sequence[Sample]) -> list[Opinion]:
    rest = iter(replies)
    drawn = [[*islice(rest, len(opinion.samples))] for opinion in opinions]
    return [
        opinion.model_copy(update={"samples": samples, "main": opinion.main and next(rest)})
        for opinion, samples in zip(opinions, drawn, strict=True)
    ]


def _check_keys(reply: Sample, shape: ValueShape) -> Sample:
    """A reply such as {"error": "no image"} must not pass for one whose fields are all empty."""
    keys = json.loads(reply.claim or "{}") if reply.status == "ok" else {}
    if keys and not any(shape.member(key) for key in keys if key != CUT):
        return Sample(status="unreadable", text=reply.text, error="it has no field of the schema")
    return reply.model_copy(update={"class_index": None})


def _coerce(vote: Vote, shape: ValueShape) -> Vote:
    if isinstance(vote, Sample) or vote is ABSENT:
        return vote
    if isinstance(vote, dict) and LOST in vote:
        return Sample(status="unreadable", error=str(vote[LOST]))
    try:
        return shape.coerce(vote)
    except UnfitError as error:
        return Sample(status="unreadable", text=as_json(vote), error=str(error))


def _member(vote: Vote, key: str, shape: ValueShape) -> Vote:
    if not isinstance(vote, dict):
        return vote if isinstance(vote, Sample) else ABSENT
    if key not in vote and is_cut(vote):
        return _CUT_FIRST
    given = key in vote and (vote[key] is not None or shape.takes_null)
    return vote[key] if given else shape.keyword("default")


def _align(vote: Vote, typical: list[Any]) -> list[Vote]:
    if not isinstance(vote, list):
        return [vote if isinstance(vote, Sample) else ABSENT] * len(typical)
    items, lacking = (vote[:-1], _CUT_FIRST) if is_cut(vote) else (vote, ABSENT)
    return [lacking if index is None else items[index] for index in pair_items(typical, items)]


def _typical(lists: list[list[Any]]) -> list[Any]:
    marks = [marks_of(each) for each in lists]
    counts = Counter(mark for own in marks for mark in own)
    support = [sum(counts[mark] for mark in own) for own in marks]
    return lists[support.index(max(support))]


def field_answer(round_: Round, fitted: list[float] | None = None) -> Answer:
    """Pick the likeliest value. Whether its item or object is there is another field.

    Args:
        fitted: The probabilities of the classes, in place of the uniform pool's.
    """
    pool = round_.pool if fitted is None else fitted
    given = [index for index, text in enumerate(round_.classes) if text not in (ABSENT, CUT_OFF)]
    if CUT_OFF in round_.classes and not given:
        return Answer(status="cut_off", error="every reply was cut off within it")
    if not pool or not (given := [index for index in given if pool[index]]):
        return round_.model_copy(update={"winner": None}).uniform_answer
    top = round_.winner if fitted is None else int(np.argmax(np.round(fitted, 12)))
    best = top if top in given else max(given, key=pool.__getitem__)
    first = next(s for s in _replies(round_.opinions) if s.class_index == best)
    choice = None if best == top else best
    shares = fitted or round_.uniform_answer.probabilities
    return Answer(text=first.text, value=first.claim, choice=choice, probabilities=shares)


def _first_equals(texts: list[str]) -> dict[str, str]:
    """Map each value's JSON to that of the commonest value that is the same."""
    groups: list[list[Any]] = []
    first = {}
    for text, _ in Counter(texts).most_common():
        value = json.loads(text)
        fitting = (g for g in groups if all(compare_fields(value, v) is Match.SAME for v in g))
        if not (group := next(fitting, [])):
            groups.append(group)
        group.append(value)
        first[text] = as_json(group[0])
    return first


def _as_sample(vote: Vote, heads: dict[str, str | None], classes: list[str]) -> Sample:
    if isinstance(vote, Sample):
        return vote
    if (text := as_json(outline(vote))) not in heads:  # a main response's own
        return Sample(text=text, claim=in_words(outline(vote)))
    if (head := heads[text]) is None:
        return Sample(status="unjudged", error="the judge failed, so its class is unknown")
    return Sample(text=head, claim=in_words(json.loads(head)), class_index=classes.index(head))


@dataclass
class _Pooling:
    opinions: Sequence[Opinion]
    consensus: Consensus
    fields: dict[str, Round] = field(default_factory=dict)

    @property
    def drawn(self) -> int:
        return sum(len(opinion.samples) for opinion in self.opinions)

    def deciding(self, values: Iterable[Vote]) -> list[Vote]:
        """Keep, of one value for each reply, those of the samples that have a say."""
        says = (self.consensus.has_a_say(o.agent) for o in self.opinions for _ in o.samples)
        return list(compress(values, says))

    def score(self, replies: Sequence[Sample], classes: list[str], **more: Any) -> Round:
        opinions = _with_replies(self.opinions, replies)
        return self.consensus.score(Round(classes=classes, opinions=opinions, **more))

    async def _round(self, name: str, votes: list[Vote]) -> Round:
        valid = [as_json(outline(v)) for v in votes[: self.drawn] if not isinstance(v, Sample)]
        first = _first_equals(valid)
        prose = [*filter(is_prose, map(json.loads, dict.fromkeys(first.values())))]
        found = await self.consensus.sort(prose, name)
        joined = {
            as_json(text): None if label is None else as_json(found.representatives[label])
            for text, label in zip(prose, found.labels, strict=True)
        }
        heads = {text: joined.get(head, head) for text, head in first.items()}
        classes = [*dict.fromkeys(filter(None, map(heads.get, valid)))]
        round_ = self.score(
            [_as_sample(vote, heads, classes) for vote in votes],
            [in_words(json.loads(text)) for text in classes],
            instruction=name,
            verdicts=found.verdicts,
            failed_verdicts=found.failed_verdicts,
            judge_error=found.judge_error,
        )
        return self.consensus.conclude(round_, name)

    async def value(self, name: str, shape: ValueShape, given: list[Vote]) -> Any:
        """Pool the value at one place, and add its rounds to `fields`."""
        votes = [_coerce(vote, shape) for vote in given]
        others = any(not isinstance(v, dict | Sample) and v is not ABSENT for v in votes)
        if shape.declared and shape.required and not (shape.takes_null or others):
            return await self.members(name, shape, votes)
        self.fields[name] = round_ = await self._round(name, votes)
        if round_.answer is None or round_.answer.status != "ok":
            cut = [v[:-1] for v in self.deciding(votes) if isinstance(v, list) and is_cut(v)]
            # The items that are whole are kept, and the error of the length marks the list.
            return await self._items(name, shape, votes, max(cut, key=len)) if cut else _UNANSWERED
        won = [
            vote
            for vote, sample in self.deciding(zip(votes, _replies(round_.opinions), strict=True))
            if sample.status == "ok" and sample.text == round_.answer.text
        ]
        if isinstance(won[0], dict):
            return await self.members(name, shape, votes)
        if not isinstance(won[0], list):
            return json.loads(round_.answer.text)
        return await self._items(name, shape, votes, _typical(won))

    async def _items(
        self, name: str, shape: ValueShape, votes: list[Vote], typical: list[Any]
    ) -> list[Any]:
        columns = enumerate(zip(*(_align(vote, typical) for vote in votes), strict=True))
        items = [await self.value(field_name(name, n), shape.item(n), [*own]) for n, own in columns]
        return [None if item is _UNANSWERED else item for item in items]

    async def members(self, name: str, shape: ValueShape, votes: list[Vote]) -> Json:
        """Pool the object at one place. It lacks the fields that have no answer."""
        met = Counter(key for v in self.deciding(votes) if isinstance(v, dict) for key in v)
        found: Json = {}
        for key in dict.fromkeys([*shape.declared, *dict(met.most_common(limits.FIELDS))]):
            if key == CUT or (inner := shape.member(key)) is None:
                continue
            own = [_member(vote, key, inner) for vote in votes]
            value = await self.value(field_name(name, key), inner, own)
            if value is not _UNANSWERED and (value is not None or inner.takes_null):
                found[key] = value
        return found


def _assemble(whole: Round, value: Json, shape: ValueShape) -> Answer:
    """Give the object the doubt of its most doubtful field. An invalid one is no answer."""
    fields = {name: each.answer for name, each in whole.fields.items() if each.answer}
    failures: Iterator[str] = (
        f"there is no '{n}' ({each.error})" for n, each in fields.items() if each.error
    )
    parts = {"text": as_json(value), "fields": fields}
    if whole.winner is None:
        return whole.team_answer.model_copy(update=parts)
    samples = (s for opinion in whole.opinions for s in opinion.samples if s.claim)
    if all(is_cut(json_object(sample.claim)) for sample in samples):
        failures = chain(failures, ["every reply was cut off"])
    if fault := next(failures, None) or shape.fault_in(value) or (not fields and "it is empty"):
        return Answer(status="unreadable", error=fault).model_copy(update=parts)
    worst = max(fields.values(), key=lambda each: each.doubt or 0.0)
    return worst.model_copy(update=parts | {"value": parts["text"]})


async def pool_objects(opinions: Sequence[Opinion], schema: str, consensus: Consensus) -> Round:
    """Form the round of samples whose claims are JSON objects of `schema`.

    The round's own classes are whole objects: two are one class if they are so in every field.
    """
    shape, pooling = shape_of(schema), _Pooling(opinions, consensus)
    replies = [_check_keys(reply, shape) for reply in _replies(opinions)]
    votes = [
        json.loads(reply.claim or "{}")
        if reply.status == "ok"
        else Sample(status=reply.status, error=reply.error)
        for reply in replies
    ]
    value = await pooling.members("", shape, votes)
    columns = [[s.class_index for s in _replies(r.opinions)] for r in pooling.fields.values()]
    classes: dict[tuple[int | None, ...], tuple[int, str]] = {}
    for index, reply in enumerate(replies[: pooling.drawn]):
        if reply.status == "ok":
            key = tuple(column[index] for column in columns)
            label, _ = classes.setdefault(key, (len(classes), reply.claim or ""))
            replies[index] = reply.model_copy(update={"class_index": label})
    whole = pooling.score(
        replies,
        [text for _, text in classes.values()],
        fields=pooling.fields,
        verdicts=sum(each.verdicts for each in pooling.fields.values()),
        failed_verdicts=sum(each.failed_verdicts for each in pooling.fields.values()),
    )
    return whole.model_copy(update={"answer": _assemble(whole, value, shape)})
