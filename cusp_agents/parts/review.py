"""What a gate holds back, and the object once a person or a stronger model has filled that in.

Corrections are values by a field's name. The name "" is the whole object. `ABSENT` removes a list's
item, a name past its end adds one, and a list's or an object's outline confirms only that.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pydantic import JsonValue

from cusp_agents.errors import InputError
from cusp_agents.parts.matching import labelled_fields, pair_items
from cusp_agents.parts.objects import (
    ABSENT,
    LOST,
    Json,
    as_json,
    field_name,
    in_words,
    json_object,
    leaves,
    outline,
)
from cusp_agents.parts.paths import Path, lengthened_lists, path_of, value_at, with_value, without
from cusp_agents.parts.schemas import ANY_OBJECT, UnfitError, ValueShape, shape_of
from cusp_agents.parts.unfinished import is_cut
from cusp_agents.records import Answer, Decision, Record, Round, Trace
from cusp_agents.support.validation import suggest

DROPPED = "[…]"


class Candidate(Record):
    """A value that some of the members gave, with its share of the pool."""

    value: str
    share: float
    members: list[str]


class HeldBack(Record):
    """A field that nobody has vouched for. The name "" stands for the whole answer.

    Attributes:
        value: The team's own, which is None if it has none.
        answer: That in words. Of a list, it is the length.
    """

    name: str
    value: JsonValue = None
    answer: str | None = None
    doubt: float | None = None
    candidates: list[Candidate] = []
    reason: str = ""


@dataclass(frozen=True)
class Finished:
    """An object with its corrections. It lacks the fields that are still `pending`.

    If only "" is pending, each field is accepted, but the whole waits for a person.
    """

    value: Json
    pending: list[str]
    corrected: list[str]


def is_structured(trace: Trace) -> bool:
    """Tell whether the question was to be answered with an object."""
    answer = trace.team_answer
    return bool(_schema(trace) or (answer and answer.fields and not answer.claims))


def _schema(trace: Trace) -> str | None:
    return trace.plan.output_schema if trace.plan else None


def _shape(trace: Trace) -> ValueShape:
    return shape_of(_schema(trace) or ANY_OBJECT)


def _proposed(trace: Trace) -> Json:
    return json_object(trace.team_answer and trace.team_answer.text) or {}


def _has_valid_object(trace: Trace) -> bool:
    """Such an object's accepted fields are given, even while it waits to be confirmed whole."""
    decision, answer = trace.decision, trace.team_answer
    return bool(decision and decision.fields and answer and answer.status == "ok")


def _held_names(trace: Trace) -> list[str]:
    """Name what the gate held back and what has no answer."""
    answer, decision = trace.team_answer, trace.decision
    decisions = decision.fields if decision else {}
    names = [
        name
        for name, field in (answer.fields if answer else {}).items()
        if field.status != "ok" or (name in decisions and decisions[name].action != "answer")
    ]
    is_given = answer and answer.status == "ok" and (not decision or decision.action == "answer")
    return names or ([] if is_given else [""])


def _corrections(trace: Trace) -> dict[str, Any]:
    return (trace.decision.corrections if trace.decision else {}) | trace.question.corrections


def held_back(trace: Trace) -> list[HeldBack]:
    """List what still waits for a person, with the candidates for each."""
    answer, last = trace.team_answer or Answer(), trace.rounds[-1] if trace.rounds else Round()
    if is_structured(trace):
        names, proposed = finish(trace).pending, json_object(answer.text)
    elif answer.claims:
        unlabelled = (n for n in _held_names(trace) if answer.fields.get(n, answer).correct is None)
        names, proposed = [name for name in unlabelled if name], None
    else:
        is_settled = trace.question.selected or (trace.answer and trace.answer.status == "ok")
        names, proposed = [] if is_settled else [""], None
    held = []
    for name in names:
        own, round_ = answer.fields.get(name, answer), last.fields.get(name, last)
        decision = trace.decision and trace.decision.fields.get(name, trace.decision)
        held.append(
            HeldBack(
                name=name,
                value=own.value if proposed is None else value_at(proposed, path_of(name)),
                answer=own.value,
                doubt=own.doubt,
                candidates=[] if round_.fields else _candidates(round_),
                reason=own.error or trace.error or (decision and decision.reason) or "",
            )
        )
    return held


def _candidates(round_: Round) -> list[Candidate]:
    def members(index: int) -> list[str]:
        return [o.agent for o in round_.opinions if any(s.class_index == index for s in o.samples)]

    shares = sorted(enumerate(round_.pool), key=lambda pair: -pair[1])
    return [Candidate(value=round_.classes[n], share=p, members=members(n)) for n, p in shares if p]


def finish(trace: Trace, more: Mapping[str, Any] = {}) -> Finished:
    """Apply the corrections that a trace has, and `more`, to the team's object."""
    value = _proposed(trace)
    given = {path_of(name): (name, new) for name, new in (_corrections(trace) | {**more}).items()}
    settled: set[Path] = set()  # these places alone
    replaced: set[Path] = set()  # with all that they hold
    removed: set[Path] = set()
    for path in sorted(given, key=lambda path: [(isinstance(s, str), s) for s in path]):
        new, old = given[path][1], value_at(value, path)
        if isinstance(old, list | dict) and new == outline(old):
            settled.add(path)
            continue
        replaced.add(path)
        if new == ABSENT:
            removed.add(path)
            settled.update([path[:-1]] if path and isinstance(path[-1], int) else [])
        else:
            settled.update(lengthened_lists(value, path))
            value = with_value(value, path, new)
    pending = [
        name
        for name in _held_names(trace)
        if (path := path_of(name)) not in settled
        if not any(path[:length] in replaced for length in range(len(path) + 1))
    ]
    # A list whose length is in doubt goes whole, as it must not pass for a complete one.
    held = {path_of(name) for name in pending if name or not _has_valid_object(trace)}
    value = without(value, (), held, removed) or {}
    return Finished(value, pending, [name for name, _ in given.values()])


def _finished_answer(trace: Trace) -> Answer | None:
    """Give the fields that were accepted or filled in, as an answer. None if there are none."""
    if not is_structured(trace):
        return None
    done, own = finish(trace), trace.team_answer or Answer()
    fields = {name: each for name, each in own.fields.items() if name not in done.pending}
    if done.corrected:  # which may have changed values and moved items
        fields = {
            name: kept
            if (kept := fields.get(name)) and kept.text == as_json(shown)
            else Answer(text=as_json(shown), value=in_words(shown))
            for name, shown, _ in labelled_fields(done.value, done.value)
        }
    if not done.value or not fields:
        return None
    return Answer(text=as_json(done.value), value=as_json(done.value), fields=fields)


def _kept_reply(answer: Answer, decision: Decision, mark: bool) -> Answer | None:
    """Give a reply whose held-back claims are dropped or marked. None if no claim is accepted."""
    accepted = {name for name, each in decision.fields.items() if each.action == "answer"}
    if not (kept := {name: part for name, part in answer.fields.items() if name in accepted}):
        return None
    held = [part.claim for name, part in answer.fields.items() if part.claim and name not in kept]
    places = {place for claim in held for place in range(claim.start, claim.end)}
    text = ""
    for is_held, run in groupby(enumerate(answer.text), key=lambda each: each[0] in places):
        words = "".join(character for _, character in run)
        if is_held:
            words = f"[unverified: {words}]" if mark else DROPPED
        text += words
    return Answer(text=text, value=text, fields=kept)


def apply_decision(
    trace: Trace, decision: Decision, corrections: Mapping[str, Any] = {}, *, mark: bool = False
) -> Trace:
    """Give the user what a gate accepts, with `corrections` for the fields that it holds back.

    The claims that it holds back are dropped from their reply, or with `mark` marked in it.
    """
    own, decision = trace.team_answer, decision.model_copy(update={"corrections": {**corrections}})
    trace = trace.model_copy(update={"decision": decision, "answer": own})
    if decision.action == "answer":
        return trace
    given = _kept_reply(own, decision, mark) if own and own.claims else _finished_answer(trace)
    return trace.model_copy(update={"answer": given})


def confirmation(trace: Trace, name: str) -> Any:
    """Give the correction that says that the team's own value of a field is right."""
    answer = trace.team_answer or Answer(status="failed")
    if name and name not in answer.fields:
        raise InputError(f"the team gave no field {name[:80]!r}; {suggest(name, answer.fields)}")
    if answer.fields.get(name, answer).status != "ok":
        raise InputError(f"the team has no value of {name or 'the object'!r} to confirm: give one")
    return json.loads(answer.fields[name].text) if name else outline({})


def read_corrections(
    trace: Trace, given: Mapping[str, Any], *, whole: bool = True
) -> dict[str, Any]:
    """Read a person's values as the schema holds them, such as "$1,200" as 1200.

    Raises `InputError` if one names no field or does not fit. With `whole` they are also tried
    together, and refused if they finish an object that breaks the schema.
    """
    root = _shape(trace)
    proposed = _proposed(trace)
    corrections = {}
    for name, value in given.items():
        shape, old = _shape_at(root, name), value_at(proposed, path_of(name))
        try:
            corrections[name] = _read_value(value, old, shape)
        except UnfitError as error:
            raise InputError(f"in {name or 'the object'!r}, {error}: correct it") from None
    done = finish(trace, corrections) if whole else None
    if done and not done.pending and (fault := root.fault_in(done.value)):
        raise InputError(f"the corrected object breaks the schema ({fault}): correct that too")
    return corrections


def _read_value(value: Any, old: Any, shape: ValueShape) -> Any:
    if value == ABSENT or (isinstance(old, list | dict) and value == outline(old)):
        return value
    if value == in_words(None):
        value = None
    holds_others = isinstance(old, list | dict) or shape.keyword("type") in ("array", "object")
    is_untyped_number = type(old) in (int, float) and not shape.keyword("type")
    if isinstance(value, str) and (holds_others or is_untyped_number):
        try:
            value = json.loads(value, parse_constant=str)
        except (ValueError, RecursionError):
            raise UnfitError(f"{value[:80]!r} is no JSON") from None
        if holds_others and not isinstance(value, list | dict | None):
            raise UnfitError("a list or an object must be written as JSON, or changed by its items")
    return _correction(value, shape)


def _correction(value: Any, shape: ValueShape) -> Any:
    """An optional field that cannot be null is emptied by leaving it out."""
    value = _coerce_all(value, shape)
    return ABSENT if value is None and not shape.takes_null else value


def _coerce_all(value: Any, shape: ValueShape) -> Any:
    value = shape.coerce(value)
    if isinstance(value, list):
        return [_coerce_all(item, shape.item(index)) for index, item in enumerate(value)]
    if isinstance(value, dict):
        members = (
            (key, _coerce_all(value[key], s), s) for key in value if (s := shape.member(key))
        )
        return {key: inner for key, inner, own in members if inner is not None or own.takes_null}
    return value


def escalated(trace: Trace, theirs: Json) -> dict[str, Any]:
    """Take the held-back fields from a stronger model's object, where it has values that fit."""
    root, corrections = _shape(trace), {}
    for name, value in _counterparts(_proposed(trace), theirs, "", set(_held_names(trace))):
        if not any(LOST in leaf for leaf, _ in leaves(value)) and not is_cut(value):
            try:
                corrections[name] = _correction(value, _shape_at(root, name))
            except UnfitError:
                continue  # so it stays held back
    done = finish(trace, corrections)
    return {} if not done.pending and root.fault_in(done.value) else corrections


def _counterparts(
    ours: Any, theirs: Any, name: str, held: Collection[str]
) -> Iterator[tuple[str, Any]]:
    """Yield their value of each held field. A list whose length is held is taken whole."""
    if name in held:
        yield name, theirs
    elif isinstance(theirs, dict) and LOST not in theirs:
        own = ours if isinstance(ours, dict) else {}
        for key in dict.fromkeys([*theirs, *(() if is_cut(theirs) else own)]):
            yield from _counterparts(own.get(key), theirs.get(key), field_name(name, key), held)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        # With another length, an item might be paired with the wrong line.
        for index, partner in enumerate([] if is_cut(theirs) else pair_items(ours, theirs)):
            yield from _counterparts(
                ours[index], theirs[partner or 0], field_name(name, index), held
            )


def _shape_at(shape: ValueShape, name: str) -> ValueShape:
    for step in path_of(name):
        inner = shape.item(step) if isinstance(step, int) else shape.member(step)
        if inner is None or not inner.schemas:
            raise InputError(
                f"the schema has no {name[:80]!r}; {suggest(str(step), shape.declared)}"
            )
        shape = inner
    return shape
