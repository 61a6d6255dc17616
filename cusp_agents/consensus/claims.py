"""Pooling what the members say of a reply's claims. Each claim is a round of its own."""

import json
from collections.abc import Sequence
from statistics import fmean

from cusp_agents.consensus.rounds import Policy, pool_rounds
from cusp_agents.judges import Judge
from cusp_agents.parts.claims import CLASSES, TRUE, find_support
from cusp_agents.parts.phrases import split_sentences
from cusp_agents.records import Answer, Claim, Explanation, Opinion, Round, Sample
from cusp_agents.support.text import listed

_AGREEMENT = 0.7  # the probability of "true" from which members without a dissenter "agree"
_TRUE, _FALSE = CLASSES.index("true"), CLASSES.index("false")


def claim_name(number: int) -> str:
    """Return the name of a claim among the parts of an answer, counting from 0."""
    return f"claims[{number}]"


async def round_from_replies(
    reply: str,
    claims: Sequence[Claim],
    opinions: Sequence[Opinion],
    *,
    judge: Judge | None = None,
    context: str = "",
    policy: Policy = Policy(),  # noqa: B008 - frozen
    planned: Sequence[str] = (),
) -> Round:
    """Pool the support that `claims` have in other replies, which are the opinions' samples.

    A reply supports a claim by its words. With a `judge`, it also supports all the claims of any
    sentence that it entails.
    """
    others = [s.claim for o in opinions for s in o.samples if s.status == "ok" and s.claim]
    support = find_support(reply, claims, others)
    counts: dict[str, object] = {}
    if judge is not None:
        meanings = [_meaning(claim, reply) for claim in claims]
        open_ = [
            (other, n) for other, own in support.items() for n, s in enumerate(own) if s != TRUE
        ]
        pairs = list(dict.fromkeys((other, meanings[number]) for other, number in open_))
        verdicts = dict(zip(pairs, await judge.entails(pairs, context), strict=True))
        for other, number in open_:
            if verdicts[other, meanings[number]].entails:
                support[other][number] = TRUE
        errors = [each.error or "no verdict" for each in verdicts.values() if each.entails is None]
        counts = {"verdicts": len(pairs), "failed_verdicts": len(errors)}
        if errors and len(errors) == len(pairs):
            counts["judge_error"] = errors[0]

    def with_support(sample: Sample) -> Sample:
        found = support.get(sample.claim or "") if sample.status == "ok" else None
        return sample.model_copy(update={"support": tuple(map(tuple, found or ()))})

    read = [o.model_copy(update={"samples": [*map(with_support, o.samples)]}) for o in opinions]
    round_ = claim_round(reply, claims, read, policy=policy, planned=planned)
    return round_.model_copy(update=counts)


def _meaning(claim: Claim, reply: str) -> str:
    """What a judge is asked about: a phrase's whole sentence, or a statement itself."""
    if claim.text == reply[claim.start : claim.end]:
        for sentence in split_sentences(reply):
            if sentence.start <= claim.start < sentence.end:
                return reply[sentence.start : max(sentence.end, claim.end)]
    return claim.text


def claim_round(
    reply: str,
    claims: Sequence[Claim],
    opinions: Sequence[Opinion],
    *,
    policy: Policy = Policy(),  # noqa: B008 - frozen
    planned: Sequence[str] = (),
) -> Round:
    """Pool the `support` of the opinions' samples into a round with a part for each claim.

    The round's own pool and scores, and its answer's doubt, are those of its most doubtful claim.
    """
    counted = [_with_count(opinion, len(claims), policy) for opinion in opinions]
    parts = [
        Round(
            instruction=claim.text,
            classes=list(CLASSES),
            planned=list(planned),
            opinions=[_on_claim(opinion, number) for opinion in counted],
        )
        for number, claim in enumerate(claims)
    ]
    pooled = [_concluded(*each) for each in zip(pool_rounds(parts, policy), claims, strict=True)]
    if not pooled:
        why = Explanation(pattern="no_score", text="The reply makes no claim that can be checked.")
        return Round(explanation=why, answer=Answer(text=reply, value=reply))

    worst = min(pooled, key=lambda part: part.pool[_TRUE] if part.pool else 0.0)
    fields = {claim_name(number): part for number, part in enumerate(pooled)}
    whole = [
        opinion.model_copy(update={"distribution": own.distribution})
        for opinion, own in zip(counted, worst.opinions, strict=True)
    ]
    answers = {name: part.team_answer for name, part in fields.items()}
    answer = worst.team_answer.model_copy(update={"text": reply, "claim": None, "fields": answers})
    if answer.status == "ok":
        answer = answer.model_copy(update={"value": reply})
    round_ = worst.model_copy(
        update={"instruction": "", "opinions": whole, "fields": fields, "answer": answer}
    )
    return round_.model_copy(update={"explanation": _summary(pooled, worst).marked(round_.health)})


def _with_count(opinion: Opinion, claims: int, policy: Policy) -> Opinion:
    """`opinion`, with whether enough of its samples speak of the claims for it to count."""
    valid = sum(s.status == "ok" and len(s.support) == claims for s in opinion.samples)
    if valid >= max(1, min(policy.min_valid, len(opinion.samples))):
        return opinion.model_copy(update={"counted": True})
    causes = (s.error or s.status for s in opinion.samples if s.status != "ok")
    error = opinion.error or next(causes, "no samples")
    return opinion.model_copy(update={"counted": False, "error": error})


def _on_claim(opinion: Opinion, number: int) -> Opinion:
    """A member's opinion of one claim: the mean of its samples' support."""
    if not opinion.counted:
        lost = [Sample(status=s.status) for s in opinion.samples if s.status != "ok"]
        nothing = [0] * len(CLASSES)
        update = {"main": None, "samples": lost, "counts": nothing, "distribution": None}
        return opinion.model_copy(update=update)
    rows = [sample.support[number] for sample in opinion.samples if sample.status == "ok"]
    shares = [fmean(column) for column in zip(*rows, strict=True)]
    return Opinion(agent=opinion.agent, distribution=shares)


def _concluded(part: Round, claim: Claim) -> Round:
    """A pooled claim with its answer, whose doubt is the probability that it is not true."""
    if not part.pool:
        answer = part.uniform_answer.model_copy(update={"claim": claim})
        why = Explanation(pattern="no_score", text="No member could check it.")
        return part.model_copy(update={"answer": answer, "explanation": why})
    answer = Answer(
        text=json.dumps(claim.text, ensure_ascii=False),
        value=claim.text,
        choice=_TRUE,
        probabilities=part.pool,
        claim=claim,
    )
    return part.model_copy(update={"answer": answer, "explanation": _explain(part)})


def _explain(part: Round) -> Explanation:
    sides: dict[str, list[str]] = {"Supported by": [], "Denied by": [], "Not confirmed by": []}
    dissenters = []
    for opinion in (each for each in part.opinions if each.counted):
        shares = opinion.mass
        if shares[_TRUE] > 0.5:
            sides["Supported by"].append(opinion.agent)
        else:
            sides["Denied by" if shares[_FALSE] > 0.5 else "Not confirmed by"].append(opinion.agent)
        if shares[_TRUE] < max(shares):
            dissenters.append(opinion.agent)
    text = " ".join(f"{side} {listed(names)}." for side, names in sides.items() if names)
    if sides["Denied by"]:
        return Explanation(pattern="conflict", text=text, dissenters=dissenters)
    is_agreed = not dissenters and part.pool[_TRUE] >= _AGREEMENT
    return Explanation(pattern="agree" if is_agreed else "unsure", text=text, dissenters=dissenters)


def _summary(parts: Sequence[Round], worst: Round) -> Explanation:
    why = worst.explanation or Explanation(pattern="no_score", text="")
    if not worst.pool:
        return why
    supported = sum(part.team_answer.is_supported for part in parts)
    count = f"Claims supported: {supported} of {len(parts)}."
    text = f"{count} The most doubtful is “{worst.instruction}”. {why.text}"
    return why.model_copy(update={"text": text})
