"""The CUSP node, which pools evidence into a round, and the router that acts on its scores."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from langchain_core.runnables import ensure_config
from langgraph.config import get_stream_writer

from cusp_agents import telemetry
from cusp_agents.consensus import Policy
from cusp_agents.consensus.aggregation import Aggregator, Rule, create_aggregator
from cusp_agents.consensus.explain import SATURATION
from cusp_agents.consensus.objects import round_of
from cusp_agents.consensus.opinions import read_objects, read_opinion
from cusp_agents.consensus.rounds import has_drawn_enough, wave_sizes
from cusp_agents.errors import InputError, Queued
from cusp_agents.graph.claims import pool_claims
from cusp_agents.graph.state import (
    UNPLANNED,
    Json,
    Node,
    Update,
    apply_call_settings,
    fields_of,
    plan_of,
    question_of,
    rounds_of,
    trace_of,
)
from cusp_agents.graph.team import Team
from cusp_agents.judges import JournalledJudge, Judge, create_judge, wrap_judge
from cusp_agents.plans import Plan, RoundPlan
from cusp_agents.records import Opinion, Round, Trace
from cusp_agents.scenario import JudgeSpec, Scenario
from cusp_agents.scenario.fit import Fit
from cusp_agents.signals import Signal, find_signal
from cusp_agents.store.journal import current_journal

_SCATTERED_SAMPLES = 6  # fewer may all differ by chance
_DEGRADED_ROUNDS = 5  # in a row, after which `route_on` ends a loop


def _is_high(signal: Signal, trace: Trace, above: float) -> bool:
    """Whether `signal` is above a threshold now, is degraded, or has no value.

    Until the team has answered, a question's signal judges the latest round's answer.
    """
    if not trace.rounds:
        return True
    latest = trace.rounds[-1]
    if signal.of_trace:
        now = trace.model_copy(update={"answer": trace.team_answer or latest.team_answer})
        value, health = signal.value(now), trace.health
    else:
        value, health = signal.in_round(latest), latest.health
    return value is None or value > above or health.degraded


def _degraded_rounds(state: Mapping[str, Any], trace: Trace) -> int:
    if "degraded_rounds" in state:
        return int(state["degraded_rounds"] or 0)
    # A state that does not derive from `CuspState` has only its rounds, perhaps of many questions.
    repeats = (r for r in reversed(trace.rounds) if r.instruction == trace.rounds[-1].instruction)
    return len(list(takewhile(lambda round_: round_.health.degraded, repeats)))


def route_on(
    signal: str = "uncertainty",
    *,
    above: float,
    then: str,
    otherwise: str,
    give_up: str | None = None,
) -> Callable[[Any], str | list[str]]:
    """Make a router for `add_conditional_edges`. A round's signal is read in the latest round.

    Args:
        then: The node for a signal that is above the threshold, is degraded, or has no value.
        otherwise: The node for any other.
        give_up: The node after five degraded rounds in a row, since a dead member would keep a
            loop going for ever. By default the graph ends there.
    """
    chosen = find_signal(signal)

    def route(state: Any) -> str | list[str]:
        trace = trace_of(state)
        if _degraded_rounds(fields_of(state), trace) >= _DEGRADED_ROUNDS:
            return give_up or []
        return then if _is_high(chosen, trace, above) else otherwise

    return route


def first_members(aggregator: Aggregator, step: int, planned: list[str]) -> list[str]:
    """Name those of the `planned` members that open a round."""
    chosen = aggregator.next_members(Round(step=step, planned=planned))
    return [name for name in chosen if name in planned] or planned


def _next_step(state: Mapping[str, Any], plan: Plan, rounds: list[Round]) -> int:
    """Find the place in the plan of the next round that is not skipped; past its end if none is."""
    for step in range(state["step"] + 1, len(plan.rounds)):
        last = rounds[-1]
        is_examined = last.examination or not last.handed_back
        if plan.rounds[step].examines == "handed_back" and is_examined:
            continue
        if (needed := plan.rounds[step].only_if) is None:
            return step
        trace = Trace(question=question_of(state), plan=plan, rounds=rounds)
        if _is_high(find_signal(needed.signal), trace, needed.above):
            return step
    return max(int(state["step"]) + 1, len(plan.rounds))


def _joined_nodes() -> list[str]:
    """Name the nodes that this one has waited for, if one edge joins several of them."""
    for trigger in ensure_config()["metadata"].get("langgraph_triggers", ()):
        if trigger.startswith("join:"):
            return list(trigger.split(":")[1].split("+"))
    return []


def _opinion(agent: str, given: Any, choices: Sequence[str], schema: str | None) -> Opinion:
    if isinstance(given, Mapping) and given.get("agent") == agent:
        return Opinion.model_validate(given)
    try:
        return read_objects(agent, given) if schema else read_opinion(agent, given, choices)
    except InputError as error:
        return Opinion(agent=agent, error=str(error))


def _is_scattered(evidence: Json, plan: Plan, step: int) -> bool:
    """Whether nearly every text of an adaptive round is new, so that later waves will add more."""
    round_plan = plan.at(step)
    if not round_plan.adaptive or round_plan.asks == "claims" or plan.schema_of(round_plan):
        return False
    opinions = [_opinion(name, given, (), None) for name, given in evidence.items()]
    texts = [s.claim for opinion in opinions for s in opinion.samples if s.status == "ok"]
    return len(texts) >= _SCATTERED_SAMPLES and len(set(texts)) >= SATURATION * len(texts)


def _handed_back(round_: Round, plan: RoundPlan) -> list[str]:
    if plan.hand_back == "separate":
        return [o.main.claim for o in round_.opinions if o.main and o.main.claim]
    return [] if round_.statement is None or plan.hand_back == "nothing" else [round_.statement]


def _with_examination(round_: Round, examination: Round, plan: RoundPlan) -> Round:
    """Record an examination in the round that it follows, which hands back only what survived."""
    examination = examination.model_copy(update={"index": round_.index})
    if plan.examines == "answer":
        return round_.model_copy(update={"answer_examination": examination})
    survivors = examination.handed_back
    return round_.model_copy(update={"examination": examination, "handed_back": survivors})


@dataclass(frozen=True)
class _Cusp:
    judge: JournalledJudge | None
    policy: Policy
    scenario: Scenario | None
    rule: Aggregator
    fit: Fit | None
    members: Sequence[str] | None
    question_key: str
    choices_key: str

    def _planned(self, plan: Plan, step: int, evidence: Json) -> list[str]:
        """Name the members that this round may ask."""
        team = list(self.scenario.subagents) if self.scenario else []
        if plan is UNPLANNED:
            return list(self.members or ())
        members = plan.at(step).members or list(team if self.members is None else self.members)
        if self.scenario and evidence.keys() - members:  # a node may use another name than its own
            return [name for name in members if name in evidence or name in team]
        return members

    def _asked(
        self, state: Mapping[str, Any], aggregator: Aggregator, plan: Plan, planned: list[str]
    ) -> list[str]:
        """Name the members that have just had their turn, whether or not they gave evidence."""
        if plan is not UNPLANNED:
            return state.get("asking") or first_members(aggregator, state["step"], planned)
        joined = _joined_nodes() if self.members is None else []
        return joined if set(joined).issuperset(state["evidence"] or ()) else []

    async def _pool(
        self, state: Mapping[str, Any], plan: Plan, step: int, evidence: Json, planned: list[str]
    ) -> Round:
        own = {"question": state.get(self.question_key), "choices": state.get(self.choices_key)}
        question, round_plan = question_of({**state, **own}), plan.at(step)
        text = state["instruction"] if round_plan.asks == "instruction" else question.text
        choices, schema = round_plan.options(question.choices), plan.schema_of(round_plan)
        team = self.scenario.subagents if self.scenario else ()
        order = dict.fromkeys([*team, *sorted(evidence)])
        index = len(state.get("rounds") or ())
        place: Json = {"index": index}
        if plan is not UNPLANNED:
            place |= {"step": step, "crop": state.get("crop")}
        heard = [name for name in order if name in evidence]
        opinions = [_opinion(name, evidence[name], choices, schema) for name in heard]
        judge = self.judge and self.judge.in_round(index)
        if round_plan.asks == "claims":
            round_ = await pool_claims(state, round_plan, opinions, judge, self.policy, planned)
            return round_.model_copy(update=place)
        round_ = await round_of(
            opinions,
            schema,
            choices=choices,
            fit=self.fit,
            judge=judge,
            context=text,
            policy=self.policy,
            planned=planned,
        )
        told = {"instruction": text, "handed_back": _handed_back(round_, round_plan)}
        return round_.model_copy(update=place | told)

    async def __call__(self, given: Any) -> Update:
        state = fields_of(given)
        if "evidence" not in state:
            raise InputError("the state has no 'evidence': derive its schema from CuspState")
        if (journal := current_journal()) and journal.waits_for_batch:
            raise Queued
        plan, evidence = plan_of(state), dict(state["evidence"] or {})
        step = 0 if plan is UNPLANNED else state["step"]
        aggregator = create_aggregator(self.rule, self.fit, plan)
        planned = self._planned(plan, step, evidence)
        for name in self._asked(state, aggregator, plan, planned):
            evidence.setdefault(name, {"agent": name, "error": "its node gave no evidence"})
        # A member that the aggregator has not asked for is not missing.
        due = [name for name in planned if name in evidence or plan is UNPLANNED]
        wave = state.get("wave") or 0
        scenario = self.scenario and apply_call_settings(self.scenario)
        waves = len(wave_sizes(scenario, plan.at(step))) if scenario else 1
        if wave + 1 < waves and self.judge and _is_scattered(evidence, plan, step):
            return {"wave": wave + 1, "evidence": evidence}  # the judge sees them all at once
        with telemetry.span("cusp", {}) as span:
            span.pooled(round_ := await self._pool(state, plan, step, evidence, due))
        if wave + 1 < waves and not has_drawn_enough(round_, plan.at(step)):
            return {"wave": wave + 1, "evidence": evidence}
        earlier = rounds_of(state)
        if plan.at(step).asks != "claims":
            round_ = aggregator.conclude(round_, earlier)
        if plan is UNPLANNED:
            return self._log(state, round_)
        wanted = aggregator.next_members(round_.model_copy(update={"planned": planned}))
        if self.fit and step == plan.direct and not wanted:
            wanted = self.fit.watchers(round_.team_answer.asked, question_of(state))
        if further := [name for name in wanted if name in planned and name not in evidence]:
            return {"wave": 0, "asking": further, "evidence": evidence}
        if plan.at(step).is_examination:
            round_ = _with_examination(earlier.pop(), round_, plan.at(step))
        onward = {"step": _next_step(state, plan, [*earlier, round_]), "wave": 0, "asking": []}
        return self._log(state, round_) | onward | {"instructions": {}, "crop": None}

    def _log(self, state: Mapping[str, Any], round_: Round) -> Update:
        """Stream a finished round, and write it to the state. A degraded one shows no scores."""
        logged = round_.model_dump(mode="json")
        with suppress(RuntimeError, KeyError):  # the node was called outside a graph
            get_stream_writer()({"cusp_round": logged})
        degraded = logged["health"]["degraded"]
        scores = None if degraded else round_.scores
        has_own_rule = self.fit or round_.fields or round_.aggregator
        return {
            "evidence": None,
            "rounds": [logged],
            "statement": round_.team_answer.value if has_own_rule else round_.statement,
            "uncertainty": scores and scores.uncertainty,
            "conflict": scores and scores.conflict,
            "degraded_rounds": (state.get("degraded_rounds") or 0) + 1 if degraded else 0,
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
    """Make a node that pools `state["evidence"]` into a round. The state derives from `CuspState`.

    A team's subagents are pooled in their order, and others by name, so that timing breaks no tie.

    Args:
        judge: What decides that two samples mean the same: "exact", "nli", a spec or an object.
            A `Team` brings its judge, its policy and its way of pooling.
        question_key: The key, if the state has it, of what the samples answer.
        choices_key: The key, if the state has it, of the options that the samples name.
        policy: See `Policy`.
        members: Who must give evidence for a round not to be degraded. By default it is the plan's
            members, or else the nodes of an edge that joins several into this one.
        fit: A fit or its file, which then gives `statement` and doubt.
        aggregator: A rule that gives those, as in `pool`.

    >>> update = cusp_node().invoke({"evidence": {"a": ["x", "x"], "b": ["x", "y"]}})
    >>> update["statement"], round(update["uncertainty"], 2)
    ('x', 0.81)
    """
    fitted, scenario = Fit.load(fit) if fit else None, None
    if isinstance(judge, Team):
        scenario, memory = judge.scenario, judge.judge
        policy = policy or Policy.of(scenario)
        if not (fit or aggregator):
            fitted, aggregator = scenario.fit, judge.rule
    else:
        if isinstance(judge, JudgeSpec):
            policy = policy or Policy(compare=judge.compare, classes=judge.classes)
        chosen = create_judge(judge) if isinstance(judge, str | JudgeSpec) else judge
        memory = wrap_judge(chosen, survive_outage=True)
        telemetry.enable_if_asked()
    rule = create_aggregator(aggregator or "uniform")
    step = _Cusp(
        memory, policy or Policy(), scenario, rule, fitted, members, question_key, choices_key
    )
    return Node(step, "cusp")
