"""Saying in words why a round scored as it did."""

from cusp_agents.records import Explanation, Opinion, Round, Scores
from cusp_agents.support.text import listed

AGREEMENT = 0.7  # the winner's pooled mass from which subagents of one mind "agree"
SATURATION = 0.75  # classes per valid sample from which a round says nothing
SIGNIFICANCE = 0.05


def _against_floor(scores: Scores) -> str:
    if scores.conflict_floor is None or scores.conflict_p is None:
        return ""
    above = "above" if scores.conflict_p <= SIGNIFICANCE else "not clearly above"
    return (
        f" D is {above} what chance gives "
        f"({scores.conflict:.2f} against {scores.conflict_floor:.2f}, p = {scores.conflict_p:.3f})."
    )


def _contradict(scores: Scores, counted: list[Opinion]) -> bool:
    if scores.conflict_p is not None and scores.conflict_p <= SIGNIFICANCE:
        return True
    # The permutation test cannot speak for an exact opinion or a single draw.
    untested = any(sum(opinion.counts) < 2 for opinion in counted)
    return untested and scores.jsd_bits >= scores.entropy_bits / 2


def explain(round_: Round, *, multiple_choice: bool) -> Explanation:
    """The pattern of a pooled round, from the split of its entropy, after any fault in it."""
    return _pattern(round_, multiple_choice).marked(round_.health)


def _pattern(round_: Round, multiple_choice: bool) -> Explanation:
    scores, winner = round_.scores, round_.winner
    if scores is None or winner is None:
        cause = "The judge failed" if round_.unjudged else "No subagent gave enough valid samples"
        return Explanation(pattern="no_score", text=f"{cause}.")
    counted = [opinion for opinion in round_.opinions if opinion.counted]
    valid = sum(sum(opinion.counts) for opinion in counted)
    crowded = valid >= max(6, 2 * len(counted)) and scores.classes >= SATURATION * valid
    if crowded and not multiple_choice:
        return Explanation(
            pattern="saturated",
            text=f"Saturated: {valid} samples fall into {scores.classes} classes, "
            "so U and D say little.",
        )
    dissenters = [o.agent for o in counted if (mass := o.mass)[winner] < max(mass)]
    dissent = ""
    if dissenters:
        dissent = f"{listed(dissenters)} {'dissents' if len(dissenters) == 1 else 'dissent'}."
    if dissenters and _contradict(scores, counted):
        text = f"The subagents contradict each other: {dissent}{_against_floor(scores)}"
        return Explanation(pattern="conflict", text=text, dissenters=dissenters)
    share, alone = round_.pool[winner], len(counted) == 1
    if not dissenters and share >= AGREEMENT:
        who = (
            f"Only {counted[0].agent} is counted, and it is sure"
            if alone
            else "The subagents agree"
        )
        return Explanation(pattern="agree", text=f"{who}: {share:.0%} of the pool is on one class.")
    who = f"Only {counted[0].agent} is counted, and it" if alone else "Each subagent"
    within = scores.entropy_bits - scores.jsd_bits
    why = f"{who} is unsure"
    if dissenters and within < scores.jsd_bits:
        why = "Too few samples to tell conflict from chance"
    text = (
        f"{why}: {within:.2f} of {scores.entropy_bits:.2f} bits lie within subagents. "
        f"{dissent}{_against_floor(scores) if dissenters else ''}"
    )
    return Explanation(pattern="unsure", text=text.strip(), dissenters=dissenters)
