"""The answer of the pool."""

from cusp_agents.consensus.updating import shares_of
from cusp_agents.records import Answer, Round


def pooled_answer(round_: Round, multiple_choice: bool) -> Answer:
    """The team's answer after this round: its winner, unless weights or a fit give another."""
    if round_.answer is not None:
        return round_.answer
    if (value := round_.statement) is None:
        failed = any(o.main and o.main.status == "failed" for o in round_.opinions)
        causes = [f"{o.agent}: {o.error}" for o in round_.opinions if o.error][:1]
        error = "; ".join(["no model gave a valid sample", *causes])
        if {s.status for o in round_.opinions for s in o.samples} == {"refused"}:
            return Answer(status="refused", error="every model declined, or saw no image")
        return Answer(status="failed" if failed else "unreadable", error=error)
    if not multiple_choice:
        return Answer(text=value, value=value, probabilities=round_.pool)
    return Answer(text=value, value=value, choice=round_.winner, probabilities=shares_of(round_))
