"""Sorting statements into classes of one meaning.

The paper's rule takes one sample at a time: it joins the first class with any equivalent member.
Here one *class* is filled at a time: each member, in order, is compared with all later samples
that are still free. That asks the very same pairs and gives the same classes, for any judge, but
the pairs come in batches.

That is the "literal" rule. Under "values", statements that are plainly equal are grouped first,
the judge sees one of each group, and no class takes two that plainly differ.
"""

import heapq
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

from cusp_agents.consensus.equals import first_equals
from cusp_agents.judges.base import Judge, Pair
from cusp_agents.judges.exact import ExactJudge
from cusp_agents.records import ClassRule
from cusp_agents.replies.short_answers import gist
from cusp_agents.replies.values import same, value_of

Differ = Callable[[str, str], bool]

_NUMBER = re.compile(r"(?:(?<![\w)])[-−])?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_WORD = re.compile("[a-z]+")
# "One" is left out: it is as often a pronoun as a count.
_SPELLED = {
    word: Decimal(value)
    for value, word in enumerate(
        [
            *("zero", "", "two", "three", "four", "five", "six"),
            *("seven", "eight", "nine", "ten", "eleven", "twelve"),
        ]
    )
    if word
}
_COMPOUND = re.compile(r"\b(?:\w+ty[- ]\w|hundred|thousand|million|billion|dozen|half|point)")


def stated_numbers(text: str) -> frozenset[Decimal]:
    """The numbers in `text`: in digits, or spelled out up to twelve."""
    found = {Decimal(n.replace(",", "").replace("−", "-")) for n in _NUMBER.findall(text)}
    lower = text.lower()
    if not _COMPOUND.search(lower):  # the "two" of "two hundred" is not 2
        found.update(_SPELLED[word] for word in _WORD.findall(lower) if word in _SPELLED)
    return frozenset(found)


@dataclass
class Clusters:
    """Where each statement went.

    Attributes:
        labels: Each statement's class. None if a failed verdict left its class unknown.
        joined_by: The member that each was found equivalent to; None for a representative.
    """

    labels: list[int | None]
    joined_by: list[str | None]
    representatives: list[str] = field(default_factory=list)
    failed_verdicts: int = 0
    verdicts: int = 0


class _Equivalence:
    """The three tests of equivalence, asking the judge about no pair twice."""

    def __init__(self, judge: Judge, context: str, differ: Differ) -> None:
        self._judge = judge
        self._context = context
        self._differ = differ
        self.verdicts: dict[Pair, bool | None] = {}

    async def _ask(self, pairs: list[Pair]) -> None:
        if new := [pair for pair in pairs if pair not in self.verdicts]:
            verdicts = await self._judge.entails(new, self._context)
            self.verdicts.update(zip(new, (v.entails for v in verdicts), strict=True))

    def _refuted(self, a: str, b: str) -> bool:
        return self._differ(a, b) or False in (self.verdicts.get((a, b)), self.verdicts.get((b, a)))

    async def to(self, member: str, others: Sequence[str]) -> dict[str, bool | None]:
        """Whether each of `others` means the same as `member`; None if the judge failed."""
        distinct = [other for other in dict.fromkeys(others) if other != member]
        # The shorter statement seldom entails the longer, and one "no" settles a pair.
        pairs = [(a, member) if len(a) <= len(member) else (member, a) for a in distinct]
        await self._ask([(a, b) for a, b in pairs if not self._refuted(a, b)])
        await self._ask([(b, a) for a, b in pairs if not self._refuted(a, b)])
        return {member: True} | {
            other: not self._refuted(a, b) and self.verdicts[a, b] and self.verdicts[b, a]
            for other, (a, b) in zip(distinct, pairs, strict=True)
        }


def _cluster_exactly(statements: Sequence[str]) -> Clusters:
    classes = {text: label for label, text in enumerate(dict.fromkeys(statements))}
    return Clusters([classes[text] for text in statements], [None] * len(statements), [*classes])


async def cluster(
    statements: Sequence[str],
    judge: Judge | None = None,
    context: str = "",
    *,
    representatives_only: bool = False,
    rule: ClassRule = "values",
) -> Clusters:
    """Classes by comparing with every member, as the paper does, or with representatives alone.

    A statement that joins no class, and for which a verdict failed, founds none: it is left out.
    If every verdict failed, all are.
    """
    judge = None if isinstance(judge, ExactJudge) else judge
    if rule == "values" and len(set(statements)) > 1:
        return await _cluster_values(statements, judge, context, representatives_only)
    if judge is None:
        return _cluster_exactly(statements)
    numbers = {text: stated_numbers(text) for text in statements}

    def differ(a: str, b: str) -> bool:
        return bool(numbers[a] and numbers[b]) and numbers[a] != numbers[b]

    equivalent = _Equivalence(judge, context, differ)
    return await _fill(statements, equivalent, representatives_only, lambda a, b: False)


async def _cluster_values(
    statements: Sequence[str], judge: Judge | None, context: str, representatives_only: bool
) -> Clusters:
    values = {text: value_of(gist(text, context)) for text in dict.fromkeys(statements)}
    first = first_equals(values)
    firsts = [first[text] for text in statements]
    if judge is None:
        return _cluster_exactly(firsts)
    groups: dict[str, list[str]] = {text: [] for text in firsts}
    for text in values:
        groups[first[text]].append(text)

    @cache
    def differ(a: str, b: str) -> bool:
        return any(same(values[x], values[y]) is False for x in groups[a] for y in groups[b])

    return await _fill(firsts, _Equivalence(judge, context, differ), representatives_only, differ)


async def _fill(
    statements: Sequence[str], equivalent: _Equivalence, representatives_only: bool, apart: Differ
) -> Clusters:
    """Fill one class at a time. None takes two statements that must stay `apart`."""
    found = Clusters([None] * len(statements), [None] * len(statements))
    in_doubt: set[int] = set()
    for founder, representative in enumerate(statements):
        if found.labels[founder] is not None or founder in in_doubt:
            continue
        label = found.labels[founder] = len(found.representatives)
        found.representatives.append(representative)
        members, held, compared = [founder], {representative}, set()
        while members:
            member = heapq.heappop(members)
            if statements[member] in compared:  # its earlier copy took all that it could
                continue
            compared.add(statements[member])
            free = [i for i in range(member + 1, len(statements)) if found.labels[i] is None]
            equal = await equivalent.to(statements[member], [statements[i] for i in free])
            for index in free:
                text = statements[index]
                if equal[text] is None:
                    in_doubt.add(index)
                elif equal[text] and (text in held or not any(apart(text, t) for t in held)):
                    held.add(text)
                    found.labels[index], found.joined_by[index] = label, statements[member]
                    if not representatives_only:
                        heapq.heappush(members, index)
    found.failed_verdicts = sum(verdict is None for verdict in equivalent.verdicts.values())
    found.verdicts = len(equivalent.verdicts)
    if found.failed_verdicts == found.verdicts > 0:  # the first class would stand alone, and sure
        found.labels, found.representatives = [None] * len(statements), []
    return found
