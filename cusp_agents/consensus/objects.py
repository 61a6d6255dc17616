"""Forming a round of objects: `parts.pooling`, with the team's judge and policy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cusp_agents.consensus.clustering import Clusters, cluster
from cusp_agents.consensus.rounds import Policy, form_round, score_round
from cusp_agents.judges import ExactJudge, Judge
from cusp_agents.parts.pooling import pool_objects
from cusp_agents.records import Opinion, Round


@dataclass(frozen=True)
class _FieldConsensus:
    judge: Judge | None = None
    context: str = ""
    policy: Policy = field(default_factory=Policy)
    planned: Sequence[str] = ()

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


async def object_round(opinions: Sequence[Opinion], schema: str, **how: Any) -> Round:
    """Form the round of sampled objects. `how` holds the keywords of `form_round`."""
    return await pool_objects(opinions, schema, _FieldConsensus(**how))


async def round_of(
    opinions: Sequence[Opinion], schema: str | None, *, choices: Sequence[str] = (), **how: Any
) -> Round:
    """Form a round of objects if there is a `schema`, and otherwise a plain one."""
    if schema is None:
        return await form_round(opinions, choices=choices, **how)
    return await object_round(opinions, schema, **how)
