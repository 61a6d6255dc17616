"""Deciding what comes next, from the signals so far."""

from collections.abc import Callable, Mapping
from typing import Any

from cusp_agents.graph.state import plan_of, trace_of
from cusp_agents.scenario.fit import Fit
from cusp_agents.signals import Signal, find_signal


def _is_high(signal: Signal, state: Any, above: float) -> bool:
    """Whether `signal` is above a threshold now, is degraded, or has no value.

    Until the team has answered, a question's signal takes the latest winner for its answer.
    """
    trace = trace_of(state)
    if not trace.rounds:
        return True
    latest = trace.rounds[-1]
    answer = trace.answer or latest.team_answer
    now = trace.model_copy(update={"answer": answer})
    value = signal.value(now) if signal.of_trace else signal.in_round(latest)
    return value is None or value > above or (trace if signal.of_trace else latest).health.degraded


def route_on(
    signal: str = "uncertainty", *, above: float, then: str, otherwise: str
) -> Callable[[Any], str]:
    """A router for `add_conditional_edges`. A round's signal is read in the latest round.

    It gives `then` if the signal is above the threshold, is degraded, or has no value.
    """
    chosen = find_signal(signal)

    def route(state: Any) -> str:
        return then if _is_high(chosen, state, above) else otherwise

    return route


def due_members(state: Mapping[str, Any], fit: Fit | None) -> list[str]:
    """Who draws next; all, if empty. A cascade asks a stage at a time, through all its waves."""
    plan = plan_of(state)
    if fit is None or state["step"] != plan.direct:
        return plan.at(state["step"]).members
    heard = [stage for stage in fit.stages if stage.weights.keys() <= state["evidence"].keys()]
    turn = len(heard) - bool(state["wave"])
    before = fit.stages[turn - 1].weights if turn else {}
    return [name for name in fit.stages[turn].weights if name not in before]


def next_step(state: Mapping[str, Any]) -> int:
    """The place in the plan of the next round that is not skipped; past its end if none is."""
    rounds, step = plan_of(state).rounds, state["step"] + 1
    for needed in (each.only_if for each in rounds[step:]):
        if needed is None or _is_high(find_signal(needed.signal), state, needed.above):
            break
        step += 1
    return int(step)
