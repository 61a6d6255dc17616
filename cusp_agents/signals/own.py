"""Users' own signals: a decorated function, in their program, a file or an installed package."""

import math
import os
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, Literal, TypeVar

from cusp_agents.errors import InputError
from cusp_agents.records import Answer, Question, Record, Round, Trace
from cusp_agents.signals.table import BUILT_IN, SIGNALS, Signal
from cusp_agents.support.plugins import load_object

Function = TypeVar("Function", bound=Callable[[Any], float | None])

_LABELS = {"answer", "accepted", "judged", "selected"}


def _without_grades(value: Any) -> Any:
    """Copy a record, with the grade taken from every answer in it, however deep that lies."""
    if isinstance(value, list):
        return [_without_grades(each) for each in value]
    if isinstance(value, dict):
        return {key: _without_grades(each) for key, each in value.items()}
    if not isinstance(value, Record):
        return value
    fields = {name: _without_grades(each) for name, each in value}
    if isinstance(value, Answer):
        fields |= {"correct": None, "graded_by": None}
    return value.model_copy(update=fields)


def _without_labels(record: Round | Trace) -> Any:
    """Copy a record as it was before a gate or a label saw it."""
    if isinstance(record, Trace):
        question = Question(**record.question.model_dump(exclude=_LABELS))
        # Counterfactuals are run for wrong answers alone, so even having one gives the label away.
        before = {"answer": record.team_answer, "decision": None, "counterfactuals": []}
        record = record.model_copy(update={"question": question, **before})
    return _without_grades(record)


def signal(
    of: Literal["round", "question"], name: str = "", *, label: str = ""
) -> Callable[[Function], Function]:
    """Make a function of a `Round`, or of a question's `Trace`, a signal. Higher means less trust.

    It returns None where it has no value. The gold answer and the grades are kept from it.
    """
    if of not in ("round", "question"):
        raise InputError('say what a signal is of: @signal("round") or @signal("question")')

    def register(function: Function) -> Function:
        key = name or function.__name__
        if key in BUILT_IN or key == "combined":
            raise InputError(f"'{key}' is a built-in signal: give yours another name")

        def read(record: Round | Trace) -> float | None:
            try:
                value = function(_without_labels(record))
                return float(value) if value is not None and math.isfinite(value) else None
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise InputError(f"the signal '{key}' failed ({cause}): mend it") from error

        of_round, of_trace = (read, None) if of == "round" else (None, read)
        SIGNALS[key] = Signal(key, label or key, paper=False, of_trace=of_trace, of_round=of_round)
        return function

    return register


def load_signals() -> None:
    """Import the modules that entry points name, and the files or modules in CUSP_SIGNALS."""
    sources = [entry.module for entry in entry_points(group="cusp_agents.signals")]
    for source in filter(None, [*sources, *os.environ.get("CUSP_SIGNALS", "").split(os.pathsep)]):
        load_object(f"{source}:__name__")


def own_values(record: Round | Trace) -> dict[str, float | None]:
    """The value of each of the users' signals that is of this kind of record, by its name."""
    own = [each for each in SIGNALS.values() if each.name not in BUILT_IN]
    if isinstance(record, Round):
        return {each.name: each.in_round(record) for each in own if each.of_round}
    return {each.name: each.value(record) for each in own if each.of_trace}
