"""The gold of a checked reply: whether each of its claims is true.

It is stored as a JSON object, such as {"10-15 a dog": false}. A key names a claim by its place and
its text, so a verdict never passes to another claim if the reply is split again.
"""

from collections.abc import Mapping
from typing import TypeGuard

from cusp_agents.errors import InputError
from cusp_agents.parts.objects import as_json, json_object
from cusp_agents.records import Answer, Claim, Question, Trace

FALSE_CLAIMS = "false_claims"  # the column of a row that lists them


def _key(claim: Claim) -> str:
    return f"{claim.start}-{claim.end} {claim.text}"


def claim_verdicts(answer: Answer, question: Question) -> dict[str, bool]:
    """Say whether each claim of `answer` that has a label is true, by the claim's name."""
    gold = json_object(question.answer) or {}
    given = {name: gold.get(_key(part.claim)) for name, part in answer.fields.items() if part.claim}
    return {name: verdict for name, verdict in given.items() if isinstance(verdict, bool)}


def graded_claims(answer: Answer, question: Question) -> Answer | None:
    """Grade a reply by its claims: it is right if all that have labels are. None if none has."""
    if not (verdicts := claim_verdicts(answer, question)):
        return None
    parts = {
        name: part.model_copy(
            update={
                "correct": verdicts.get(name),
                "graded_by": "value" if name in verdicts else None,
            }
        )
        for name, part in answer.fields.items()
    }
    whole = {"correct": all(verdicts.values()), "graded_by": "value", "fields": parts}
    return answer.model_copy(update=whole)


def with_verdicts(trace: Trace, verdicts: Mapping[str, bool]) -> str:
    """Return a trace's gold with these verdicts added, by names such as `claims[2]`."""
    answer = trace.team_answer or Answer()
    claims = {name: part.claim for name, part in answer.fields.items() if part.claim}
    if unknown := [name for name in verdicts if name not in claims]:
        raise InputError(
            f"the reply has no claim {unknown[0][:80]!r}: "
            f"its {len(claims):,} claims are named claims[0], claims[1] and so on"
        )
    known = claim_verdicts(answer, trace.question) | {**verdicts}
    return as_json({_key(claim): known[name] for name, claim in claims.items() if name in known})


def gold_of_false_claims(false: object, reply: str, claims: list[Claim]) -> str:
    """Make the gold in which the claims at these places are false, and all others are true.

    Args:
        false: A list of quotes from the reply, and of [start, end] pairs of its characters.
    """
    if not isinstance(false, list):
        raise InputError('false_claims is no list: give quotes, as in ["a dog"], or [] for none')
    verdicts = dict.fromkeys(map(_key, claims), True)
    for place in false:
        start, end = _span(place, reply)
        if not (met := [claim for claim in claims if claim.start < end and start < claim.end]):
            raise InputError(
                f"{reply[start:end][:80]!r} is in no claim of the reply: quote more words"
            )
        verdicts |= dict.fromkeys(map(_key, met), False)
    return as_json(verdicts)


def _is_pair(place: object) -> TypeGuard[list[int]]:
    return isinstance(place, list) and [*map(type, place)] == [int, int]


def _span(place: object, reply: str) -> tuple[int, int]:
    if _is_pair(place) and 0 <= place[0] < place[1] <= len(reply):
        return place[0], place[1]
    if not isinstance(place, str) or not place.strip():
        raise InputError(
            f"{str(place)[:80]} is no place in the reply: give a quote, or [start, end] "
            f"within its {len(reply):,} characters"
        )
    if (count := reply.count(place)) != 1:
        remedy = "give more words, or [start, end]" if count else "quote it exactly"
        raise InputError(f"{place[:80]!r} is in the reply {count} times: {remedy}")
    return reply.index(place), reply.index(place) + len(place)
