"""The team's answer: the rules that turn opinions into it, and that say whom to ask next."""

from collections.abc import Mapping, Sequence
from typing import final

import numpy as np
from numpy.typing import ArrayLike

from cusp_agents.consensus.explain import explain
from cusp_agents.consensus.fitted import Support, answering_rounds, apply
from cusp_agents.consensus.rounds import align_classes
from cusp_agents.errors import CuspError, InputError, ScenarioError
from cusp_agents.metrics.ranking import Floats
from cusp_agents.plans import ONE_ROUND, Plan
from cusp_agents.pooling import pool_counts
from cusp_agents.records import Answer, Round
from cusp_agents.scenario.fit import Fit
from cusp_agents.support.plugins import load_object
from cusp_agents.support.validation import suggest


def likeliest(classes: Sequence[str], shares: Floats, multiple_choice: bool) -> Answer:
    """Answer with the class that has the largest share. A tie goes to the earliest."""
    top = int(np.argmax(shares.round(12)))
    choice = top if multiple_choice else None
    return Answer(text=classes[top], value=classes[top], choice=choice, probabilities=[*shares])


def _explain_again(round_: Round) -> Round:
    return explain(round_) if round_.explanation else round_


class Aggregator:
    """A pooling rule. It gives the team's answer, its probabilities, doubt and dissenters.

    Most rules define `combine` alone. U and D always describe the uniform pool.

    >>> import numpy as np
    >>> from cusp_agents import pool
    >>> class Median(Aggregator):
    ...     def combine(self, opinions):
    ...         return np.median(list(opinions.values()), axis=0)
    >>> samples = {"a": ["x", "x", "y"], "b": ["x", "x", "y"], "c": ["y", "y", "y"]}
    >>> pool(samples).answer, pool(samples, aggregator=Median).answer
    ('y', 'x')
    """

    @property
    def name(self) -> str:
        """What rounds and messages call the rule."""
        return type(self).__name__

    def combine(self, opinions: Mapping[str, Floats]) -> ArrayLike:
        """Give each class a weight, from each counted member's probabilities of the classes.

        The weights need not add up to 1. If all are 0, the team has no answer. The default is the
        mean of the opinions.
        """
        return np.asarray(np.mean(list(opinions.values()), axis=0))

    def answer(self, rounds: Sequence[Round]) -> Answer:
        """Give the team's answer after these rounds. By default the last one alone counts."""
        last = rounds[-1]
        if last.is_single_draw or not any(opinion.counted for opinion in last.opinions):
            return last.uniform_answer
        weights = self._checked_weights(last)
        if not weights.any():
            return Answer(status="unreadable", error=f"{self.name} gave no class any weight")
        return likeliest(last.classes, weights / weights.sum(), last.multiple_choice)

    def next_members(self, round_: Round) -> list[str]:
        """Name the members to ask next, or none to end the round. By default all answer at once.

        `round_` has the `planned` members, and the opinions and the answer so far, if any.
        """
        return [] if round_.opinions else round_.planned

    def conclude(self, round_: Round, earlier: Sequence[Round] = ()) -> Round:
        """Add the team's answer to a scored round, and explain who dissents from that answer."""
        if round_.fields:  # its answer is the object that its fields make
            return round_
        answer = self.answer([*earlier, round_])
        return _explain_again(round_.model_copy(update={"answer": answer, "aggregator": self.name}))

    def _checked_weights(self, round_: Round) -> Floats:
        opinions = {o.agent: np.array(o.shares) for o in round_.opinions if o.counted}
        try:
            weights = np.asarray(self.combine(opinions), np.float64)
        except CuspError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the aggregator {self.name} failed ({cause}): mend it") from error
        is_valid = np.isfinite(weights.sum()) and (weights >= 0).all()
        if weights.shape != (len(round_.classes),) or not is_valid:
            raise InputError(
                f"the aggregator {self.name} gave {weights}: return a finite number from 0 for "
                f"each of the {len(round_.classes)} classes"
            )
        return weights


@final
class UniformPool(Aggregator):
    """The paper's rule: every member weighs the same."""

    def answer(self, rounds: Sequence[Round]) -> Answer:
        """Give the last round's winner."""
        return rounds[-1].uniform_answer

    def conclude(self, round_: Round, earlier: Sequence[Round] = ()) -> Round:
        """Leave the round as it is: scoring has recorded its uniform pool, and explained that."""
        return round_


class EntropyWeightedPool(Aggregator):
    """The paper's ablation: each member weighs the inverse of its entropy."""

    def combine(self, opinions: Mapping[str, Floats]) -> ArrayLike:
        """Weigh the opinions."""
        return pool_counts(list(opinions.values())).weighted_pool

    def answer(self, rounds: Sequence[Round]) -> Answer:
        """Give the likeliest class. The member with the lowest entropy breaks a tie."""
        answer, last = super().answer(rounds), rounds[-1]
        if answer.probabilities is None:
            return answer
        top = int(pool_counts([o.shares for o in last.opinions if o.counted]).weighted_winner)
        text, choice = last.classes[top], top if last.multiple_choice else None
        return answer.model_copy(update={"text": text, "value": text, "choice": choice})


class RoundWeightedPool(Aggregator):
    """The mean of the rounds' pools under `rule`, by the weights that `plan` gives the rounds."""

    def __init__(self, rule: Aggregator, plan: Plan) -> None:
        self._rule, self._plan = rule, plan

    def answer(self, rounds: Sequence[Round]) -> Answer:
        """Mix the rounds that have a weight and a pool."""
        weighted = [round_ for round_ in rounds if self._weight(round_)]
        pools = [(r, own) for r in weighted if (own := self._rule.answer([r]).probabilities)]
        if not pools:
            return self._rule.answer([r for r in weighted if r.winner is not None] or rounds)
        classes, matrices = align_classes([round_ for round_, _ in pools])
        shares = [own @ matrix for (_, own), matrix in zip(pools, matrices, strict=True)]
        weights = [self._weight(round_) for round_, _ in pools]
        return likeliest(classes, np.average(shares, 0, weights), pools[0][0].multiple_choice)

    def next_members(self, round_: Round) -> list[str]:
        """Ask whom the rule asks."""
        return self._rule.next_members(round_)

    def conclude(self, round_: Round, earlier: Sequence[Round] = ()) -> Round:
        """Add the answer so far, once a round with a weight has a pool."""
        rounds = [*earlier, round_]
        concluded = self._rule.conclude(round_, earlier)
        if not any(self._weight(each) and each.winner is not None for each in rounds):
            return concluded
        concluded = concluded.model_copy(update={"answer": self.answer(rounds)})
        if self._plan.at(round_.step or 0).asks != "question":
            return concluded.model_copy(update={"explanation": round_.explanation})
        return _explain_again(concluded)

    def _weight(self, round_: Round) -> float:
        return self._plan.at(round_.step or 0).weight


class FittedPool(Aggregator):
    """A fit's log-linear pool. With several stages it is a cascade, which asks while in doubt."""

    def __init__(self, fit: Fit, plan: Plan = ONE_ROUND) -> None:
        self.fit, self._plan = fit, plan

    def answer(self, rounds: Sequence[Round]) -> Answer:
        """Give the answer of the direct round, as the later ones update it."""
        if not (answering := answering_rounds(rounds, self._plan)):
            return rounds[-1].uniform_answer
        support, classes = Support.of(answering, self.fit.members)
        (shares,), (stage,) = apply(self.fit, support)
        direct, asked = answering[0], list(self.fit.stages[stage].weights)
        if not shares.any():
            errors = (o.error for o in direct.opinions if o.agent in asked and o.error)
            cause = [f"the fit's members ({', '.join(asked)}) gave no valid sample", *errors][:2]
            return Answer(status="failed", error="; ".join(cause), asked=asked)
        answer = likeliest(classes, shares, direct.multiple_choice)
        return answer.model_copy(update={"asked": asked})

    def next_members(self, round_: Round) -> list[str]:
        """Name the members that the next stage adds, if the answer so far needs that stage."""
        if (round_.step or 0) != self._plan.direct:
            return super().next_members(round_)
        heard = {opinion.agent for opinion in round_.opinions}
        if round_.answer and heard.issuperset(round_.answer.asked):
            return []
        unheard = ([name for name in s.weights if name not in heard] for s in self.fit.stages)
        return next(filter(None, unheard), [])

    def conclude(self, round_: Round, earlier: Sequence[Round] = ()) -> Round:
        """Add the answer so far. A member that it does not need is not missing."""
        if round_.fields or not (answering := answering_rounds([*earlier, round_], self._plan)):
            return round_
        answer = self.answer([*earlier, round_])
        planned = answer.asked if answering[0] is round_ else round_.planned
        concluded = round_.model_copy(update={"answer": answer, "planned": planned})
        return _explain_again(concluded) if answering[-1] is round_ else concluded


Rule = Aggregator | type[Aggregator] | str

_BUILT_IN = {"uniform": UniformPool, "uncertainty": EntropyWeightedPool}


def create_aggregator(
    rule: Rule = "uniform", fit: Fit | None = None, plan: Plan = ONE_ROUND
) -> Aggregator:
    """Make the aggregator that answers under `plan`: that of `fit`, or else that of `rule`.

    Args:
        rule: "uniform", "uncertainty", "file.py:Class" or "module:Class"; a class or an object.
    """
    chosen = _load_rule(rule)
    if fit is not None:
        if type(chosen) is not UniformPool:
            raise InputError(f"a fit has its own weights: leave out the fit, or {chosen.name}")
        return FittedPool(fit, plan)
    return RoundWeightedPool(chosen, plan) if any(r.weight for r in plan.rounds) else chosen


def _load_rule(rule: Rule) -> Aggregator:
    found: object = rule
    if isinstance(rule, str):
        if rule not in _BUILT_IN and ":" not in rule:
            remedy = suggest(rule, [*_BUILT_IN, "file.py:Class"])
            raise ScenarioError(f"there is no aggregator '{rule}'; {remedy}")
        found = _BUILT_IN.get(rule) or load_object(rule)
    kind = found if isinstance(found, type) else type(found)
    methods = ("combine", "answer", "next_members")
    if not issubclass(kind, Aggregator) or all(
        getattr(kind, name) is getattr(Aggregator, name) for name in methods
    ):
        raise ScenarioError(
            f"{rule!r} is no aggregator: derive it from cusp_agents.Aggregator, and define combine"
        )
    try:
        return found if isinstance(found, Aggregator) else kind()
    except TypeError as error:
        remedy = "name an object of the class"
        raise ScenarioError(f"cannot make {kind.__name__} ({error}): {remedy}") from None
