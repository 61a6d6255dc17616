"""Graph state. It is plain JSON, so that any checkpointer can hold it; images are references."""

from collections.abc import Mapping
from typing import Annotated, Any

from langgraph.channels import EphemeralValue
from typing_extensions import TypedDict

from cusp_agents.consensus.answers import pooled_answer
from cusp_agents.plans import Plan, RoundPlan
from cusp_agents.protocol.speaking import answer_given
from cusp_agents.records import Question, Round, Trace
from cusp_agents.support.seeds import fingerprint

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
    """A question, as the built graphs take it. `images` are paths.

    These keys last for one step, so that none can become part of a thread's next question.
    """

    question: Annotated[str, EphemeralValue]
    images: Annotated[list[str], EphemeralValue]
    choices: Annotated[list[str], EphemeralValue]
    hint: Annotated[str, EphemeralValue]
    id: Annotated[str, EphemeralValue]


class TeamState(CuspState, TeamInput, total=False):
    """The state that the team's nodes work on.

    Attributes:
        asked: The checked `Question`.
        step: The place in `plan` of the round that is under way or comes next.
        instructions: A subagent's own instruction for this round, in place of `instruction`.
        crop: The part of the pictures that this round sees: left, top, right, bottom, from 0 to 1.
    """

    asked: Json
    plan: Json
    step: int
    caption: str | None
    instruction: str
    instructions: dict[str, str]
    crop: list[float] | None
    wave: int
    answer: Json | None
    decision: Json | None
    error: str | None


def fields_of(state: Any) -> Mapping[str, Any]:
    """A state that is a dataclass or a pydantic model is read like a dictionary."""
    return state if isinstance(state, Mapping) else vars(state)


def question_of(state: Mapping[str, Any]) -> Question:
    """The question being worked on. A state of your own gives its `question` and `choices`."""
    if state.get("asked"):
        return Question.model_validate(state["asked"])
    text, choices = str(state.get("question") or ""), [*map(str, state.get("choices") or ())]
    name = state.get("id") or fingerprint(text, choices)[:8]
    return Question(id=str(name), text=text, choices=choices)


def rounds_of(state: Mapping[str, Any]) -> list[Round]:
    """The finished rounds."""
    return [Round.model_validate(round_) for round_ in state.get("rounds") or ()]


def plan_of(state: Mapping[str, Any]) -> Plan:
    """The protocol. In a graph without one, each round asks the question and the pool answers."""
    if state.get("plan"):
        return Plan.model_validate(state["plan"])
    return Plan(rounds=[RoundPlan(asks="question")], answer_by="pool")


def round_plan_of(state: Mapping[str, Any]) -> RoundPlan:
    """The plan of the round that is under way or comes next."""
    return plan_of(state).at(state.get("step") or 0)


def trace_of(state: Any) -> Trace:
    """A graph's state as a typed trace. Without an `answer` key, the latest winner answers."""
    fields = fields_of(state)
    question, rounds, answer = question_of(fields), rounds_of(fields), fields.get("answer")
    if "answer" not in fields and rounds:
        answer = pooled_answer(rounds[-1], rounds[-1].multiple_choice)
    elif isinstance(answer, str):
        answer = answer_given(answer, question.choices)
    known = {key: fields.get(key) for key in ("caption", "decision", "error")}
    return Trace.model_validate(
        {"question": question, "plan": plan_of(fields), "rounds": rounds, "answer": answer, **known}
    )
