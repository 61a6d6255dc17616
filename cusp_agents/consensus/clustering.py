"""Sorting statements into classes of one meaning.

The paper's rule takes one sample at a time: it joins the first class with any equivalent member.
Here one *class* is filled at a time: each member, in order, is compared with all later samples
that are still free. That asks the very same pairs and gives the same classes, for any judge, but
the pairs come in batches.
"""

import heapq
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from cusp_agents.judges.base import Judge, Pair
from cusp_agents.judges.exact import ExactJudge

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


class _Equivalence:
    """The three tests of equivalence, asking the judge about no pair twice."""

    def __init__(self, statements: Sequence[str], judge: Judge, context: str) -> None:
        self._judge = judge
        self._context = context
        self._numbers = {text: stated_numbers(text) for text in statements}
        self.verdicts: dict[Pair, bool | None] = {}

    async def _ask(self, pairs: list[Pair]) -> None:
        if new := [pair for pair in pairs if pair not in self.verdicts]:
            verdicts = await self._judge.entails(new, self._context)
            self.verdicts.update(zip(new, (v.entails for v in verdicts), strict=True))

    def _refuted(self, a: str, b: str) -> bool:
        ours, theirs = self._numbers[a], self._numbers[b]
        if ours and theirs and ours != theirs:
            return True
        return False in (self.verdicts.get((a, b)), self.verdicts.get((b, a)))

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
) -> Clusters:
    """Classes by the paper's rule, or by comparing with representatives alone.

    A statement that joins no class, and for which a verdict failed, founds none: it is left out.
    """
    if judge is None or isinstance(judge, ExactJudge):
        return _cluster_exactly(statements)
    equivalent = _Equivalence(statements, judge, context)
    found = Clusters([None] * len(statements), [None] * len(statements))
    in_doubt: set[int] = set()
    for founder, representative in enumerate(statements):
        if found.labels[founder] is not None or founder in in_doubt:
            continue
        label = found.labels[founder] = len(found.representatives)
        found.representatives.append(representative)
        members = [founder]
        while members:
            member = heapq.heappop(members)
            free = [i for i in range(member + 1, len(statements)) if found.labels[i] is None]
            same = await equivalent.to(statements[member], [statements[i] for i in free])
            for index in free:
                if same[statements[index]] is None:
                    in_doubt.add(index)
                elif same[statements[index]]:
                    found.labels[index], found.joined_by[index] = label, statements[member]
                    if not representatives_only:
                        heapq.heappush(members, index)
    found.failed_verdicts = sum(verdict is None for verdict in equivalent.verdicts.values())
    return found
