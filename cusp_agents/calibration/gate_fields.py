"""A gate on structured answers, which decides field by field."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cusp_agents.records import Answer, Decision, Trace
from cusp_agents.replies.fielded import field_traces
from cusp_agents.replies.objects import as_json, json_object, kind_of, place
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.text import listed

_NAMED = 5


def one_field_of_each(
    traces: Iterable[Trace | None], seed: int, kinds: set[str]
) -> Iterator[Trace]:
    """A random labelled field in place of each structured question, whose kind joins `kinds`.

    The fields of one picture fail together, so only one of them can count in a test.
    Of a question without labels, any field of those `kinds` is taken.
    """
    for trace in filter(None, traces):
        fields = field_traces(trace)
        labelled = [name for name, each in fields.items() if each.question.answer is not None]
        if not (names := labelled or [name for name in fields if kind_of(name) in kinds]):
            yield trace.model_copy(update={"answer": None, "decision": None}) if fields else trace
            continue
        kinds.update(map(kind_of, names))
        yield fields[
            min(names, key=lambda name: fingerprint(seed, "field", fields[name].question.id))
        ]


def together(fields: Mapping[str, Decision], whole: Decision, answer: Answer) -> Decision:
    """The decision on an object, which is accepted only if it is valid and every field is."""
    held = [name for name, each in fields.items() if each.action != "answer"]
    named = held[:_NAMED] + [f"{len(held) - _NAMED} more"] * (len(held) > _NAMED)
    reason = f"it holds back {listed(named)}" if held else answer.error
    scores = [each.score for each in fields.values() if each.score is not None]
    return whole.model_copy(
        update={
            "action": whole.action if reason else "answer",
            "score": max(scores) if len(scores) == len(fields) else None,
            "proposed": answer if reason else None,
            "reason": reason,
            "fields": dict(fields),
        }
    )


def _without(value: Any, name: str, held: set[str]) -> Any:
    if name in held:  # a list of doubtful length must not pass for a whole one
        return None
    if isinstance(value, list):
        return [_without(item, place(name, index), held) for index, item in enumerate(value)]
    if isinstance(value, dict):
        kept = {key: _without(inner, place(name, key), held) for key, inner in value.items()}
        return {k: v for k, v in kept.items() if v is not None or place(name, k) not in held}
    return value


def released(decision: Decision) -> Answer | None:
    """What is left of an answer that was not accepted: an object's accepted fields, if any."""
    held = {name for name, each in decision.fields.items() if each.action != "answer"}
    if decision.proposed is None or not 0 < len(held) < len(decision.fields):
        return None
    text = as_json(_without(json_object(decision.proposed.text), "", held))
    kept = {name: each for name, each in decision.proposed.fields.items() if name not in held}
    return Answer(text=text, value=text, fields=kept)
