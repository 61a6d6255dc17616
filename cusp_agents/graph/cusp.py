"""The CUSP node, for anyone's graph, and a router that acts on its scores."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from langgraph.config import get_stream_writer

from cusp_agents import telemetry
from cusp_agents.consensus import Policy, form_round
from cusp_agents.consensus.opinions import read_opinion
from cusp_agents.errors import InputError
from cusp_agents.graph.nodes import Node
from cusp_agents.graph.state import Update, rounds_of
from cusp_agents.judges import Judge, create_judge
from cusp_agents.judges.remembering import Remembering, remembering
from cusp_agents.records import Opinion, Round
from cusp_agents.scenario import JudgeSpec
from cusp_agents.signals import find_signal


def _fields(state: Any) -> Mapping[str, Any]:
    """A state that is a dataclass or a pydantic model is read like a dictionary."""
    return state if isinstance(state, Mapping) else vars(state)


def _opinion(agent: str, given: Any, choices: Sequence[str]) -> Opinion:
    try:
        return read_opinion(agent, given, choices)
    except InputError as error:
        return Opinion(agent=agent, error=str(error))


async def pool_round(
    opinions: Sequence[Opinion],
    index: int,
    instruction: str,
    *,
    choices: Sequence[str],
    judge: Remembering | None,
    policy: Policy,
) -> Round:
    """Cluster, pool and explain one round."""
    with telemetry.span("cusp", {}) as span:
        round_ = await form_round(
            opinions,
            choices=choices,
            judge=judge and judge.in_round(index),
            context=instruction,
            policy=policy,
        )
        winner = [] if round_.statement is None else [round_.statement]
        round_ = round_.model_copy(
            update={"index": index, "instruction": instruction, "handed_back": winner}
        )
        span.pooled(round_)
    return round_


def finish_round(round_: Round) -> Update:
    """Stream `round_`, and give the update that logs it."""
    logged = round_.model_dump(mode="json")
    with suppress(RuntimeError, KeyError):  # the node was called outside a graph
        get_stream_writer()({"cusp_round": logged})
    return {
        "evidence": None,
        "rounds": [logged],
        "statement": round_.statement,
        "uncertainty": round_.scores and round_.scores.uncertainty,
        "conflict": round_.scores and round_.scores.conflict,
    }


def cusp_node(
    judge: Judge | JudgeSpec | str = "exact",
    *,
    question_key: str = "question",
    choices_key: str = "choices",
    policy: Policy | None = None,
) -> Node:
    """A node that pools `state["evidence"]` into a round. The state must derive from `CuspState`.

    Subagents are pooled in the order of their names, so that timing cannot break a tie.

    Args:
        judge: What decides that two samples mean the same: "exact", "nli", a spec or an object.
        question_key: The key, if the state has it, of what the samples answer.
        choices_key: The key, if the state has it, of the options that the samples name.
        policy: See `Policy`.
    """
    if isinstance(judge, JudgeSpec):
        policy = policy or Policy(compare=judge.compare)
    memory = remembering(create_judge(judge) if isinstance(judge, str | JudgeSpec) else judge)
    telemetry.enable_if_asked()

    async def step(state: Any) -> Update:
        fields = _fields(state)
        if "evidence" not in fields:
            raise InputError("the state has no 'evidence': derive its schema from CuspState")
        evidence, choices = fields["evidence"] or {}, fields.get(choices_key) or ()
        round_ = await pool_round(
            [_opinion(agent, evidence[agent], choices) for agent in sorted(evidence)],
            len(fields.get("rounds") or ()),
            str(fields.get(question_key) or ""),
            choices=choices,
            judge=memory,
            policy=policy or Policy(),
        )
        return finish_round(round_)

    return Node(step, "cusp")


def route_on(
    signal: str = "uncertainty", *, above: float, then: str, otherwise: str
) -> Callable[[Any], str]:
    """A router for `add_conditional_edges`, which reads `signal` in the latest round.

    It gives `then` if the signal is above the threshold or the round has no score.
    """
    chosen = find_signal(signal)
    if chosen.of_trace:
        raise InputError(f"'{signal}' is a signal of a whole question: name one of a round")

    def route(state: Any) -> str:
        rounds = rounds_of(_fields(state))
        value = chosen.in_round(rounds[-1]) if rounds else None
        return then if value is None or value > above else otherwise

    return route
