"""Sorting statements into classes of one meaning.

By default, rules join what is plainly the same, and a judge is asked about the rest: in one call
if it can group, and otherwise pair by pair. No class takes two statements that plainly differ.

The paper's rule, "literal", takes one sample at a time: it joins the first class with any
equivalent member. Here one *class* is filled at a time: each member, in order, is compared with
all later samples that are still free. That asks the very same pairs and gives the same classes,
for any judge, but the pairs come in batches.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, lru_cache
from itertools import combinations, product

from cusp_agents.judges.base import ExactJudge, GroupingJudge, Judge, Pair, can_group
from cusp_agents.records import ClassRule, Comparing
from cusp_agents.replies.comparison import Match, compare, group_same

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


@lru_cache(maxsize=4096)
def stated_numbers(text: str) -> frozenset[Decimal]:
    """Find the numbers in `text`: in digits, or spelled out up to twelve."""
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
        verdicts: How many rulings the judge was asked for. A grouping counts as one.
        judge_error: Why the judge could not be asked to group them.
    """

    labels: list[int | None]
    joined_by: list[str | None]
    representatives: list[str] = field(default_factory=list)
    failed_verdicts: int = 0
    verdicts: int = 0
    judge_error: str | None = None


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


async def cluster(
    statements: Sequence[str],
    judge: Judge | None = None,
    context: str = "",
    *,
    comparing: Comparing = "together",
    rule: ClassRule = "values",
) -> Clusters:
    """Sort `statements`, which answer `context`, into classes.

    Where pairs are judged, a statement that joins no class, and for which a verdict failed, founds
    none: it is left out. If every verdict failed, all are. A failed grouping joins nothing.

    Args:
        comparing: Have the judge group all statements "together", if it can, or compare each with
            a class's "members" or with the "representatives" alone.
        rule: "literal" is the paper's rule, which always compares pairs.
    """
    if isinstance(judge, ExactJudge):
        judge = None
    if len(set(statements)) <= 1 or (rule == "literal" and judge is None):
        return _cluster_exactly(statements)
    representatives_only = comparing == "representatives"
    if rule == "literal" and judge is not None:
        equivalent = _Equivalence(judge, context, _numbers_differ)
        return await _fill(statements, equivalent, representatives_only, lambda a, b: False)

    first_equal = group_same(dict.fromkeys(statements), context)
    firsts = [first_equal[text] for text in statements]
    if judge is None:
        return _cluster_exactly(firsts)
    differ = _plain_difference(first_equal, context)
    if comparing == "together" and can_group(judge):
        return await _cluster_together(firsts, judge, context, differ)
    return await _fill(firsts, _Equivalence(judge, context, differ), representatives_only, differ)


def _cluster_exactly(statements: Sequence[str]) -> Clusters:
    classes = {text: label for label, text in enumerate(dict.fromkeys(statements))}
    return Clusters([classes[text] for text in statements], [None] * len(statements), [*classes])


def _numbers_differ(a: str, b: str) -> bool:
    ours, theirs = stated_numbers(a), stated_numbers(b)
    return bool(ours and theirs) and ours != theirs


def _plain_difference(first_equal: dict[str, str], context: str) -> Differ:
    """A test of whether two statements, or any that the rules joined to them, plainly differ."""
    spellings = defaultdict(list)
    for text, first in first_equal.items():
        spellings[first].append(text)

    @cache
    def differ(a: str, b: str) -> bool:
        pairs = product(spellings[a], spellings[b])
        return any(compare(x, y, context) is Match.DIFFERENT for x, y in pairs)

    return differ


async def _cluster_together(
    statements: Sequence[str], judge: GroupingJudge, context: str, differ: Differ
) -> Clusters:
    """Ask the judge once, about the statements that could be the same as some other."""
    counts = Counter(statements)
    undecided = [a for a in counts if any(b != a and not differ(a, b) for b in counts)]
    if not undecided:
        return _cluster_exactly(statements)
    grouping = await judge.group(undecided, context)
    heads: dict[str, str] = {}
    for group in grouping.groups:
        # A group with two different values shows that the judge misread it, so none of it counts.
        if not any(differ(a, b) for a, b in combinations(group, 2)):
            heads |= dict.fromkeys(group, max(group, key=counts.__getitem__))
    placed = [heads.get(text, text) for text in statements]
    found = _cluster_exactly(placed)
    found.joined_by = [
        None if head == text else head for text, head in zip(statements, placed, strict=True)
    ]
    found.verdicts = 1
    found.failed_verdicts = int(grouping.status != "ok")
    found.judge_error = grouping.error if grouping.status == "failed" else None
    return found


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
