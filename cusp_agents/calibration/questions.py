"""A run's questions as a gate's tests take them: independent, and as each decision sees them."""

from collections.abc import Iterable

from cusp_agents.records import Trace
from cusp_agents.signals import team_trace
from cusp_agents.store import Run, Summary
from cusp_agents.store.independence import independent_groups
from cusp_agents.support.seeds import fingerprint


def one_of_each(run: Run, summaries: Iterable[Summary], seed: int) -> list[Summary]:
    """A random one of `summaries` from each independent group, in an order that the seed fixes."""
    groups = independent_groups(run)
    shuffled = sorted(summaries, key=lambda each: fingerprint(seed, "within", each.id))
    chosen = {groups[each.id]: each for each in shuffled if each.id in groups}
    return [chosen[label] for label in sorted(chosen, key=lambda label: fingerprint(seed, label))]


def at_each_decision(trace: Trace, rounds: range | None) -> list[Trace]:
    """The trace as a gate would see it each time that it decides: at the end, or after `rounds`."""
    if rounds is None:
        return [team_trace(trace)]
    seen = []
    for index in rounds:
        so_far = [r.model_copy(update={"branches": []}) for r in trace.rounds[: index + 1]]
        probe = so_far[index].probe if index < len(so_far) else None
        error = None if probe else trace.error
        seen.append(trace.model_copy(update={"rounds": so_far, "answer": probe, "error": error}))
    return seen
