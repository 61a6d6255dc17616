"""Graph state. It is plain JSON, so that any checkpointer can hold it; images are references."""

from collections.abc import Mapping
from typing import Annotated, Any

from typing_extensions import TypedDict

from cusp_agents.records import Question, Round, Trace

Json = dict[str, Any]
Update = dict[str, Any]


def merge_evidence(known: Json | None, new: Json | None) -> Json:
    """Each subagent replaces its own evidence. None clears everyone's."""
    return {} if new is None else {**(known or {}), **new}


def merge_rounds(known: list[Json] | None, new: list[Json] | None) -> list[Json]:
    """Fields replace those of the round with the same index. None clears all rounds."""
    if new is None:
        return []
    rounds = {round_["index"]: round_ for round_ in known or ()}
    for round_ in new:
        rounds[round_["index"]] = {**rounds.get(round_["index"], {}), **round_}
    return [rounds[index] for index in sorted(rounds)]


class CuspState(TypedDict, total=False):
    """What the CUSP node reads and writes. Derive your own state from it.

    Attributes:
        evidence: Samples by subagent, which the CUSP node pools and then clears.
        rounds: Each pooled round, as a `Round` in JSON.
        statement: The latest round's winning statement; None, like U and D, if it has no score.
    """

    evidence: Annotated[Json, merge_evidence]
    rounds: Annotated[list[Json], merge_rounds]
    statement: str | None
    uncertainty: float | None
    conflict: float | None


class TeamInput(TypedDict, total=False):
    """A question, as the built graphs take it. `images` are paths."""

    question: str
    images: list[str]
    choices: list[str]
    hint: str
    id: str


class TeamState(CuspState, total=False):
    """The state of the built graphs."""

    question: str
    images: list[str]
    choices: list[str]
    hint: str
    id: str
    asked: Json  # the checked `Question`; the five keys above are emptied once it is made
    caption: str | None
    instruction: str
    wave: int
    answer: Json | None
    decision: Json | None
    error: str | None


def question_of(state: Mapping[str, Any]) -> Question:
    """The question being worked on."""
    return Question.model_validate(state["asked"])


def rounds_of(state: Mapping[str, Any]) -> list[Round]:
    """The finished rounds."""
    return [Round.model_validate(round_) for round_ in state.get("rounds") or ()]


def trace_of(state: Mapping[str, Any]) -> Trace:
    """The state of a built graph as a typed trace."""
    fields = {key: state.get(key) for key in ("caption", "answer", "decision", "error")}
    return Trace.model_validate(
        {"question": state["asked"], "rounds": state.get("rounds") or [], **fields}
    )
