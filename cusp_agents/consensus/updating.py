"""The team's answer so far, where that is more than the last round's winner."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from cusp_agents.consensus.equals import first_equals
from cusp_agents.metrics.ranking import Floats
from cusp_agents.plans import Plan
from cusp_agents.records import Answer, Round
from cusp_agents.replies.values import value_of


def shares_of(round_: Round) -> list[float]:
    """A round's pool. Where probabilities were recorded beside the samples, it is their mean."""
    exact = [opinion.probabilities for opinion in round_.opinions if opinion.probabilities]
    return [fmean(column) for column in zip(*exact, strict=True)] or round_.pool


def aligned(rounds: Sequence[Round]) -> tuple[list[str], list[Floats]]:
    """The classes of all these rounds, and for each a matrix that takes its classes to those."""
    if len(rounds) == 1 or all(round_.multiple_choice for round_ in rounds):
        return rounds[0].classes, [np.eye(len(rounds[0].classes))] * len(rounds)
    first = first_equals({text: value_of(text) for round_ in rounds for text in round_.classes})
    classes = list(dict.fromkeys(first.values()))
    places = [[classes.index(first[text]) for text in round_.classes] for round_ in rounds]
    return classes, [np.eye(len(classes))[each] for each in places]


def likeliest(classes: Sequence[str], shares: Floats, multiple_choice: bool) -> Answer:
    """The answer of a distribution over classes. A tie goes to the earliest."""
    top = int(np.argmax(shares.round(12)))
    choice = top if multiple_choice else None
    return Answer(text=classes[top], value=classes[top], choice=choice, probabilities=[*shares])


def mixed_answer(rounds: Sequence[Round], plan: Plan) -> Answer | None:
    """The mean of the rounds' pools, by the plan's weights. None if none of them has a weight."""
    weighed = [r for r in rounds if r.winner is not None and plan.at(r.step or 0).weight]
    if not weighed:
        return None
    classes, matrices = aligned(weighed)
    pools = [shares_of(round_) @ matrix for round_, matrix in zip(weighed, matrices, strict=True)]
    weights = [plan.at(round_.step or 0).weight for round_ in weighed]
    return likeliest(classes, np.average(pools, 0, weights), weighed[0].multiple_choice)


def answering(rounds: Sequence[Round], plan: Plan) -> list[Round]:
    """The latest direct round, and those after it that ask the question again."""
    asking = [round_ for round_ in rounds if plan.at(round_.step or 0).asks == "question"]
    direct = (
        i for i, r in enumerate(asking) if min(r.step or 0, len(plan.rounds) - 1) == plan.direct
    )
    return asking[max(direct, default=len(asking)) :]
