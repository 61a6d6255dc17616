"""Saying in words why a round scored as it did, and who dissents from the team's answer."""

from itertools import combinations

from cusp_agents.records import Explanation, Opinion, Round, Scores
from cusp_agents.replies.comparison import Match, compare, group_same
from cusp_agents.support.text import listed

AGREEMENT = 0.7  # the winner's pooled mass from which subagents of one mind "agree"
SATURATION = 0.75  # classes per valid sample from which a round says nothing
SIGNIFICANCE = 0.05


def explain(round_: Round) -> Round:
    """Add an explanation to a scored round: any fault in it, and then its pattern."""
    return round_.model_copy(update={"explanation": _pattern(round_).marked(round_.health)})


def _dissenters(round_: Round, counted: list[Opinion], winner: int) -> list[str]:
    """Name the members that prefer another class to the team's answer."""
    answer = round_.answer
    if answer is None or answer.value is None or round_.fields:
        return [o.agent for o in counted if o.mass[winner] < max(o.mass)]
    if answer.value in round_.classes:
        places = [round_.classes.index(answer.value)]
    else:  # it has an earlier round's wording, or nobody gave it in this one
        first = group_same((answer.value, *round_.classes))
        places = [n for n, text in enumerate(round_.classes) if first[text] == answer.value]
    return [o.agent for o in counted if all(o.shares[n] < max(o.shares) for n in places)]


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


def _only_wordings_differ(round_: Round, counted: list[Opinion], winner: int) -> bool:
    """Whether nothing, neither a rule nor a judge, has found the members' answers different."""
    if round_.fields:
        patterns = {each.explanation.pattern for each in round_.fields.values() if each.explanation}
        return "wording" in patterns and "conflict" not in patterns
    if round_.multiple_choice or round_.verdicts > round_.failed_verdicts:
        return False
    favourites = {opinion.mass.index(max(opinion.mass)) for opinion in counted} | {winner}
    pairs = combinations((round_.classes[index] for index in favourites), 2)
    return all(compare(a, b) is not Match.DIFFERENT for a, b in pairs)


def _pattern(round_: Round) -> Explanation:
    scores, winner = round_.scores, round_.winner
    if scores is None or winner is None:
        cause = "The judge failed" if round_.unjudged else "No subagent gave enough valid samples"
        return Explanation(pattern="no_score", text=f"{cause}.")
    counted = [opinion for opinion in round_.opinions if opinion.counted]
    valid = sum(sum(opinion.counts) for opinion in counted)
    crowded = valid >= max(6, 2 * len(counted)) and scores.classes >= SATURATION * valid
    if crowded and not round_.multiple_choice:
        text = f"Saturated: {valid} samples fall into {scores.classes} classes"
        return Explanation(pattern="saturated", text=f"{text}, so U and D say little.")

    dissenters, dissent = _dissenters(round_, counted, winner), ""
    if dissenters:
        dissent = f"{listed(dissenters)} {'dissents' if len(dissenters) == 1 else 'dissent'}."
    is_split = any(opinion.mass[winner] < max(opinion.mass) for opinion in counted)
    if is_split and _contradict(scores, counted):
        if _only_wordings_differ(round_, counted, winner):
            text = "The wordings differ, and no judge has said whether they mean the same"
            return Explanation(pattern="wording", text=f"{text}: {dissent}", dissenters=dissenters)
        text = f"The subagents contradict each other: {dissent}{_against_floor(scores)}"
        return Explanation(pattern="conflict", text=text, dissenters=dissenters)
    only = f"Only {counted[0].agent} is counted" if len(counted) == 1 else None
    if not is_split and (share := round_.pool[winner]) >= AGREEMENT:
        if dissenters:
            text = f"This round contradicts the team's answer: {dissent}"
            return Explanation(pattern="conflict", text=text, dissenters=dissenters)
        if round_.is_single_draw:
            text = f"{only}, with one draw, which cannot show how sure it is."
            return Explanation(pattern="unsure", text=text)
        who = f"{only}, and it is sure" if only else "The subagents agree"
        return Explanation(pattern="agree", text=f"{who}: {share:.0%} of the pool is on one class.")

    within = scores.entropy_bits - scores.jsd_bits
    why = f"{only}, and it is unsure" if only else "Each subagent is unsure"
    if is_split and within < scores.jsd_bits:
        why = "Too few samples to tell conflict from chance"
    text = (
        f"{why}: {within:.2f} of {scores.entropy_bits:.2f} bits lie within subagents. "
        f"{dissent}{_against_floor(scores) if is_split else ''}"
    )
    return Explanation(pattern="unsure", text=text.strip(), dissenters=dissenters)
