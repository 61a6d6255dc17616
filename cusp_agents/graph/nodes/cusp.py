"""The CUSP node, in the built graphs and in anyone's: it pools the evidence into a round."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.config import get_stream_writer

from cusp_agents import telemetry
from cusp_agents.consensus import Policy
from cusp_agents.consensus.aggregation import Aggregator, Rule, create_aggregator
from cusp_agents.consensus.objects import round_of
from cusp_agents.consensus.opinions import read_objects, read_opinion
from cusp_agents.consensus.waves import settled, wave_sizes
from cusp_agents.errors import InputError
from cusp_agents.graph.context import in_call
from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.routing import next_step
from cusp_agents.graph.state import (
    Update,
    fields_of,
    is_planned,
    plan_of,
    question_of,
    round_plan_of,
    rounds_of,
)
from cusp_agents.graph.team import Team
from cusp_agents.judges import JournalledJudge, Judge, create_judge, wrap_judge
from cusp_agents.plans import RoundPlan
from cusp_agents.records import Opinion, Round
from cusp_agents.scenario import JudgeSpec, Scenario
from cusp_agents.scenario.fit import Fit


def _opinion(agent: str, given: Any, choices: Sequence[str], schema: str | None) -> Opinion:
    if isinstance(given, Mapping) and given.get("agent") == agent:
        return Opinion.model_validate(given)
    try:
        return read_objects(agent, given) if schema else read_opinion(agent, given, choices)
    except InputError as error:
        return Opinion(agent=agent, error=str(error))


def _handed_back(round_: Round, plan: RoundPlan) -> list[str]:
    if plan.hand_back == "separate":
        return [o.main.claim for o in round_.opinions if o.main and o.main.claim]
    return [] if round_.statement is None or plan.hand_back == "nothing" else [round_.statement]


@dataclass(frozen=True)
class _Cusp:
    judge: JournalledJudge | None
    policy: Policy
    scenario: Scenario | None
    question_key: str
    choices_key: str
    members: Sequence[str] | None
    fit: Fit | None
    rule: Aggregator

    def _planned(self, state: Mapping[str, Any], plan: RoundPlan) -> Sequence[str]:
        if self.members is not None:
            return self.members
        return plan.members or [
            *(self.scenario.subagents if self.scenario and is_planned(state) else ())
        ]

    async def _pooled(self, state: Mapping[str, Any], plan: RoundPlan) -> Round:
        own = {"question": state.get(self.question_key), "choices": state.get(self.choices_key)}
        question, index = question_of({**state, **own}), len(state.get("rounds") or ())
        text = state["instruction"] if plan.asks == "instruction" else question.text
        choices, evidence = plan.options(question.choices), state["evidence"] or {}
        members = [*(self.scenario.subagents if self.scenario else ()), *sorted(evidence)]
        schema, heard = plan_of(state).schema_of(plan), [a for a in members if a in evidence]
        round_ = await round_of(
            [_opinion(a, evidence[a], choices, schema) for a in dict.fromkeys(heard)],
            schema,
            choices=choices,
            judge=self.judge and self.judge.in_round(index),
            context=text,
            policy=self.policy,
            planned=self._planned(state, plan),
        )
        planned = {key: state.get(key) for key in ("step", "crop")} if is_planned(state) else {}
        place = {"index": index, **planned}
        told = {"instruction": text, "handed_back": _handed_back(round_, plan)}
        return round_.model_copy(update=place | told)

    def _wants_more_members(self, state: Mapping[str, Any], round_: Round) -> bool:
        """Whether a cascade is still in doubt. In a graph without a plan, nobody can be asked."""
        cascades = self.fit and len(self.fit.stages) > 1 and is_planned(state)
        unheard = set(round_.planned) - set(state["evidence"] or ())
        return bool(cascades and unheard and state["step"] == plan_of(state).direct)

    async def __call__(self, given: Any) -> Update:
        state = fields_of(given)
        if "evidence" not in state:
            raise InputError("the state has no 'evidence': derive its schema from CuspState")
        plan, wave = round_plan_of(state), state.get("wave") or 0
        with telemetry.span("cusp", {}) as span:
            span.pooled(round_ := await self._pooled(state, plan))
        waves = len(wave_sizes(in_call(self.scenario), plan)) if self.scenario else 1
        if wave + 1 < waves and not settled(round_):
            return {"wave": wave + 1}
        aggregator = create_aggregator(self.rule, self.fit, plan_of(state))
        round_ = aggregator.conclude(round_, rounds_of(state))
        if self._wants_more_members(state, round_):
            return {"wave": 0}
        logged = round_.model_dump(mode="json")
        with suppress(RuntimeError, KeyError):  # the node was called outside a graph
            get_stream_writer()({"cusp_round": logged})
        onward: Update = {}
        if is_planned(state):
            step = next_step({**state, "rounds": [*state["rounds"], logged]})
            onward = {"wave": 0, "step": step, "instructions": {}, "crop": None}
        return onward | {
            "evidence": None,
            "rounds": [logged],
            "statement": round_.answer.value
            if (self.fit or round_.fields or round_.aggregator) and round_.answer
            else round_.statement,
            "uncertainty": round_.scores and round_.scores.uncertainty,
            "conflict": round_.scores and round_.scores.conflict,
        }


def cusp_node(
    judge: Team | Judge | JudgeSpec | str = "exact",
    *,
    question_key: str = "question",
    choices_key: str = "choices",
    policy: Policy | None = None,
    members: Sequence[str] | None = None,
    fit: Fit | str | Path | None = None,
    aggregator: Rule | None = None,
) -> Node:
    """A node that pools `state["evidence"]` into a round. The state must derive from `CuspState`.

    A team's subagents are pooled in their order, and others by name, so that timing breaks no tie.

    Args:
        judge: What decides that two samples mean the same: "exact", "nli", a spec or an object.
            A `Team` brings its judge and its policy.
        question_key: The key, if the state has it, of what the samples answer.
        choices_key: The key, if the state has it, of the options that the samples name.
        policy: See `Policy`.
        members: Who must give evidence for a round not to be degraded; by default the plan's.
        fit: A fit or its file, which then gives `statement` and doubt; by default the team's.
    """
    own = judge.scenario.fit if isinstance(judge, Team) else None
    rule = create_aggregator(aggregator or (judge.rule if isinstance(judge, Team) else "uniform"))
    keys = question_key, choices_key, members, Fit.load(fit) if fit else own, rule
    if isinstance(judge, Team):
        scenario = judge.scenario
        return Node(_Cusp(judge.judge, policy or Policy.of(scenario), scenario, *keys), "cusp")
    if isinstance(judge, JudgeSpec):
        policy = policy or Policy(compare=judge.compare, classes=judge.classes)
    chosen = create_judge(judge) if isinstance(judge, str | JudgeSpec) else judge
    memory = wrap_judge(chosen, survive_outage=True)
    telemetry.enable_if_asked()
    return Node(_Cusp(memory, policy or Policy(), None, *keys), "cusp")
