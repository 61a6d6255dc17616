"""Grouping the statements that are plainly equal, which takes no judge."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from cusp_agents.replies.amounts import Amount
from cusp_agents.replies.short_answers import gist
from cusp_agents.replies.values import Value, same, value_of


def group_same(answers: Iterable[str], question: str = "") -> dict[str, str]:
    """Map each answer to the first one that rules call the same, which may be itself."""
    return first_equals({text: value_of(gist(text, question)) for text in answers})


def first_equals(values: Mapping[str, Value]) -> dict[str, str]:
    """For each statement, the first one that is plainly equal to it, which may be itself.

    "12" equals both "12 cm" and "12 m", and must not join them: so bare numbers are placed last.
    """
    groups: list[list[str]] = []
    by_key: dict[Hashable, set[int]] = defaultdict(set)
    for text in sorted(values, key=lambda text: _is_bare(values[text])):
        value = values[text]
        near = sorted({index for key in value.keys for index in by_key[key]})
        fitting = (i for i in near if _fits(value, [values[member] for member in groups[i]]))
        if (index := next(fitting, len(groups))) == len(groups):
            groups.append([])
        groups[index].append(text)
        number = [value.meaning.number] if isinstance(value.meaning, Amount) else []
        for key in (*value.keys, *number):
            by_key[key].add(index)
    order = {text: position for position, text in enumerate(values)}
    firsts = [min(group, key=order.__getitem__) for group in groups]
    return {text: first for group, first in zip(groups, firsts, strict=True) for text in group}


def _is_bare(value: Value) -> bool:
    amount = value.meaning
    return isinstance(amount, Amount) and not (amount.unit or amount.noun or value.subject)


def _fits(value: Value, members: list[Value]) -> bool:
    peers = (member for member in members if _is_bare(member) == _is_bare(value))
    return all(same(value, peer) for peer in peers) and any(same(value, m) for m in members)
