"""Telling the calls of carried branches from the probe's, whose slot they share."""

from collections.abc import Sequence

from cusp_agents.records import Call, Event, Round, Trace


def _of_round(round_: Round, calls: list[Call]) -> dict[str, str]:
    real = {call.prompt for call in calls if call.slot.role == "answer"}
    others = {c.key: c.prompt for c in calls if c.slot.role == "probe" and c.prompt not in real}
    classes = [round_.classes[branch.class_index] for branch in round_.branches]
    told = [each for each in classes if [each] != round_.handed_back]
    # They are asked in turn, each with as many calls. A retry may have left further ones.
    each, spare = divmod(len(others), len(told) or 1)
    names = [name for name in told for _ in range(each)]
    if spare or not names or not all(map(str.__contains__, others.values(), names)):
        return dict.fromkeys(others, "carried branch")
    return {key: f"carried branch, told “{n}”" for key, n in zip(others, names, strict=True)}


def branch_roles(trace: Trace, events: Sequence[Event]) -> dict[str, str]:
    """What to call each call that was made for a branch, by its key."""
    roles: dict[str, str] = {}
    for round_ in (each for each in trace.rounds if each.branches):
        calls = [e for e in events if e.type == "call" and e.slot.round == round_.index]
        roles |= _of_round(round_, calls)
    return roles
