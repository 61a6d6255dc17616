"""The answer of the pool."""

from collections.abc import Sequence

from cusp_agents.consensus.explain import explain
from cusp_agents.consensus.fitted import fitted_answer
from cusp_agents.consensus.updating import answering, mixed_answer, shares_of
from cusp_agents.plans import ONE_ROUND, Plan
from cusp_agents.records import Answer, Round
from cusp_agents.scenario.fit import Fit


def with_answer(
    round_: Round, fit: Fit | None, earlier: Sequence[Round] = (), plan: Plan = ONE_ROUND
) -> Round:
    """`round_` with the team's answer so far, if `fit` or the plan's weights give one."""
    if round_.fields:  # its answer is the object that they make
        return round_
    if fit is None or not (rounds := answering([*earlier, round_], plan)):
        return round_.model_copy(update={"answer": mixed_answer([*earlier, round_], plan)})
    answer = fitted_answer(fit, rounds)
    planned = answer.asked if rounds[0] is round_ else round_.planned  # nobody else is missing
    round_ = round_.model_copy(update={"answer": answer, "planned": planned})
    explanation = round_.explanation and explain(round_, multiple_choice=round_.multiple_choice)
    return round_.model_copy(update={"explanation": explanation})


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
