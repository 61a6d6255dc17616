"""Forming a round of objects: `parts.pooling`, with the team's judge, policy and fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cusp_agents.consensus.clustering import Clusters, cluster
from cusp_agents.consensus.explain import explain
from cusp_agents.consensus.fitted import Support
from cusp_agents.consensus.rounds import Policy, form_round, score_round
from cusp_agents.judges import ExactJudge, Judge
from cusp_agents.parts.objects import field_kind
from cusp_agents.parts.pooling import field_answer, pool_objects
from cusp_agents.records import Opinion, Round
from cusp_agents.scenario.fit import Fit, Stage


@dataclass(frozen=True)
class _FieldConsensus:
    judge: Judge | None = None
    context: str = ""
    policy: Policy = field(default_factory=Policy)
    planned: Sequence[str] = ()
    stage: Stage | None = None

    async def sort(self, texts: list[str], name: str) -> Clusters:
        if self.judge is None or isinstance(self.judge, ExactJudge):
            return await cluster(texts, rule="literal")
        context, policy = f"{self.context} ({name})".lstrip(), self.policy
        return await cluster(
            texts, self.judge, context, comparing=policy.compare, rule=policy.classes
        )

    def score(self, round_: Round) -> Round:
        planned = round_.model_copy(update={"planned": [*self.planned]})
        return score_round(planned, self.policy, multiple_choice=False)

    def conclude(self, round_: Round, name: str) -> Round:
        if self.stage is None:
            return round_.model_copy(update={"answer": field_answer(round_)})
        asked = list(self.stage.weights)
        support, _ = Support.of([round_], asked, field_kind(name))
        (shares,) = support.shares(self.stage, support.evidence(self.stage))
        answer = field_answer(round_, shares.tolist()).model_copy(update={"asked": asked})
        return explain(round_.model_copy(update={"answer": answer}))

    def has_a_say(self, member: str) -> bool:
        return self.stage is None or member in self.stage.weights


async def object_round(
    opinions: Sequence[Opinion], schema: str, fit: Fit | None = None, **how: Any
) -> Round:
    """Form the round of sampled objects. `how` holds the keywords of `form_round`.

    Under a fit the round keeps only the members that were needed, and any second opinion, since
    the items of lists are matched among all who are there.
    """
    if fit is None:
        return await pool_objects(opinions, schema, _FieldConsensus(**how))
    watching = [fit.second_opinion.member] if fit.second_opinion else []
    for stage in fit.stages:
        asked = list(stage.weights)
        heard = [opinion for opinion in opinions if opinion.agent in (*asked, *watching)]
        consensus = replace(_FieldConsensus(**how), planned=asked, stage=stage)
        round_ = await pool_objects(heard, schema, consensus)
        answer = round_.team_answer.model_copy(update={"asked": asked})
        if answer.doubt is not None and answer.doubt <= fit.stop_at:
            break
    return explain(round_.model_copy(update={"answer": answer}))


async def round_of(
    opinions: Sequence[Opinion],
    schema: str | None,
    *,
    choices: Sequence[str] = (),
    fit: Fit | None = None,
    **how: Any,
) -> Round:
    """Form a round of objects if there is a `schema`, and otherwise a plain one.

    A `fit` weighs the fields of objects here. A plain round is left to `Aggregator.conclude`.
    """
    if schema is None:
        return await form_round(opinions, choices=choices, **how)
    return await object_round(opinions, schema, fit, **how)
