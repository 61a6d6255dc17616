"""A graph's state and settings, and the nodes that work on them.

State is plain JSON, so that any checkpointer can hold it. Images are references.
"""

from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from langchain_core.messages import AnyMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.graph.message import add_messages
from langgraph.runtime import get_runtime
from pydantic import BaseModel, Field, ValidationError
from typing_extensions import TypedDict

from cusp_agents.backends.findings import collect_findings
from cusp_agents.consensus.opinions import unwrap
from cusp_agents.errors import InputError
from cusp_agents.plans import Plan, RoundPlan, Samples
from cusp_agents.protocol.client import answer_given
from cusp_agents.records import Answer, Decision, Question, Round, Trace
from cusp_agents.scenario.model_specs import Temperature
from cusp_agents.scenario.specs import Scenario
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.sync import run_shared
from cusp_agents.support.validation import Settings

Json = dict[str, Any]
Update = dict[str, Any]
Stored = TypeVar("Stored", bound=BaseModel)

UNPLANNED = Plan(rounds=[RoundPlan(asks="question")], answer_by="pool")


def merge_evidence(known: Json | None, new: Json | None) -> Json:
    """Replace the evidence of each subagent that gives any. None clears everyone's."""
    return {} if new is None else {**(known or {}), **new}


def merge_rounds(known: list[Json] | None, new: list[Json] | None) -> list[Json]:
    """Replace fields of the round with the same index. None clears all rounds."""
    if new is None:
        return []
    rounds = {round_["index"]: round_ for round_ in known or ()}
    for round_ in new:
        rounds[round_["index"]] = {**rounds.get(round_["index"], {}), **round_}
    return [rounds[index] for index in sorted(rounds)]


def merge_turn(known: Json | None, new: Json | None) -> Json:
    """Replace the turn if `new` has an `id`, and otherwise add up what was `spent`."""
    if not (known and new) or "id" in new:
        return new or {}
    return {**known, "spent": [*known["spent"], *new["spent"]]}


def merge_served(known: list[list[str]] | None, new: list[list[str]] | None) -> list[list[str]]:
    """Add the versions that have answered. None clears them."""
    if new is None:
        return []
    return [list(each) for each in sorted({*map(tuple, known or ()), *map(tuple, new)})]


class CuspState(TypedDict, total=False):
    """What the CUSP node reads and writes. Derive your own state from it.

    Attributes:
        evidence: Samples by subagent, which the CUSP node pools and then clears.
        rounds: Each pooled round, as a `Round` in JSON.
        statement: The latest round's winning statement; None if it has no score.
        uncertainty: Its U. Like `conflict`, it is None if the round is degraded or has no score.
        degraded_rounds: How many rounds in a row have been degraded, in this call of the graph.
        cusp_served: The role, name and version of each model that has answered.
    """

    evidence: Annotated[Json, merge_evidence]
    rounds: Annotated[list[Json], merge_rounds]
    statement: str | None
    uncertainty: float | None
    conflict: float | None
    degraded_rounds: Annotated[int, UntrackedValue]
    cusp_served: Annotated[list[list[str]], merge_served]


class TeamInput(TypedDict, total=False):
    """A question, as the built graphs take it: a conversation, or else `question` and the rest.

    All but `messages` last for one step, so that none becomes part of a thread's next question.
    """

    messages: Annotated[list[AnyMessage], add_messages]
    question: Annotated[str, EphemeralValue]
    images: Annotated[list[str], EphemeralValue]
    image: Annotated[str, EphemeralValue]
    choices: Annotated[list[str], EphemeralValue]
    hint: Annotated[str, EphemeralValue]
    id: Annotated[str, EphemeralValue]
    reply_to_check: Annotated[str, EphemeralValue]


class TeamState(CuspState, TeamInput, total=False):
    """The state that the team's nodes work on.

    Attributes:
        asked: The checked `Question`.
        step: The place in `plan` of the round that is under way or comes next.
        asking: The members that are drawing, once the aggregator has asked for further ones.
        instructions: A subagent's own instruction for this round, in place of `instruction`.
        crop: The part of the pictures that this round sees: left, top, right, bottom, from 0 to 1.
        subject: The text and the claims that a round on claims is about.
        direct: The round in which each member answered alone, beside a trajectory.
        cusp_turn: A `GraphTurn`, if the question is answered with a message or recorded.
    """

    asked: Json
    plan: Json
    step: int
    caption: str | None
    instruction: str
    instructions: dict[str, str]
    crop: list[float] | None
    subject: Json | None
    wave: int
    asking: list[str]
    direct: Json | None
    answer: Json | None
    decision: Json | None
    error: str | None
    failed_role: str | None
    cusp_turn: Annotated[Json, merge_turn]


def fields_of(state: Any) -> Mapping[str, Any]:
    """Read a state as a dictionary, also if it is a dataclass or a pydantic model."""
    if isinstance(values := getattr(state, "values", None), Mapping) and isinstance(state, tuple):
        return values  # what `get_state` gives
    if not (isinstance(state, Mapping) or hasattr(state, "__dict__")):
        raise InputError(f"a {type(state).__name__} is no state: give what `invoke` returned")
    return state if isinstance(state, Mapping) else vars(state)


def _ours(kind: type[Stored], value: object) -> Stored | None:
    """`value` as a `kind`; None where a user's state has a key of that name for its own ends."""
    keys = {*kind.model_fields, *kind.model_computed_fields}
    if isinstance(value, Mapping) and value and set(value) <= keys:
        with suppress(ValidationError):
            return kind.model_validate(value)
    return value if isinstance(value, kind) else None


def question_of(state: Mapping[str, Any]) -> Question:
    """Read the question. A state of your own gives its `question` and `choices`."""
    if asked := _ours(Question, state.get("asked")):
        return asked
    text, choices = str(state.get("question") or ""), [*map(str, state.get("choices") or ())]
    name = state.get("id") or fingerprint(text, choices)[:8]
    return Question(id=str(name), text=text, choices=choices)


def rounds_of(state: Mapping[str, Any]) -> list[Round]:
    """Parse the finished rounds."""
    return [Round.model_validate(round_) for round_ in state.get("rounds") or ()]


def plan_of(state: Mapping[str, Any]) -> Plan:
    """Read the protocol. Without one it is `UNPLANNED`: each round asks the question."""
    return _ours(Plan, state.get("plan")) or UNPLANNED


def trace_of(state: Any) -> Trace:
    """Parse a graph's state into a trace. Without an `answer` key, the latest pool answers."""
    fields = fields_of(state)
    question, rounds, answer = question_of(fields), rounds_of(fields), fields.get("answer")
    if "answer" not in fields and rounds:
        answer = rounds[-1].team_answer
    elif isinstance(answer := unwrap(answer), str | int | float):
        answer = answer_given(str(answer), question.choices)
    else:
        answer = _ours(Answer, answer)
    known: Json = {key: str(fields[key]) for key in ("caption", "error") if fields.get(key)}
    known["failed_role"] = fields.get("failed_role")
    known["served"] = fields.get("cusp_served") or []
    known["direct"] = _ours(Round, fields.get("direct"))
    known["decision"] = _ours(Decision, fields.get("decision"))
    return Trace.model_validate(
        {"question": question, "plan": plan_of(fields), "rounds": rounds, "answer": answer, **known}
    )


class CallSettings(Settings):
    """The built graphs' `context_schema`. A server's clients set it, so it grants no access."""

    choices: list[str] = Field([], description="The options, where the input has none.")
    hint: str = Field("", description="Context for the question, where the input has none.")
    samples: Samples | None = Field(None, description="For each subagent and round.")
    temperature: Temperature | None = Field(None, description="Of the samples.")
    seed: int | None = Field(None, description="From which each draw's seed comes.")

    def changes(self, scenario: Scenario) -> dict[str, float]:
        """List the keys of `scenario` that this call sets to another value."""
        if self.samples is not None and self.samples < scenario.min_valid:
            raise InputError(f"samples is below min_valid ({scenario.min_valid}): raise it")
        given = {"samples": self.samples, "temperature": self.temperature, "seed": self.seed}
        changed = {k: v for k, v in given.items() if v is not None and v != getattr(scenario, k)}
        if scenario.adaptive and self.samples:  # a number that is given is drawn in full
            changed["samples"] = self.samples
        return changed


_UNSET = CallSettings()


def call_settings() -> CallSettings:
    """Get the settings of the call under way. A parent graph's context is ignored."""
    try:
        context = getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # outside a graph
        return _UNSET
    return context if isinstance(context, CallSettings) else _UNSET


def apply_call_settings(scenario: Scenario) -> Scenario:
    """Apply the settings of the call under way to `scenario`."""
    changes = call_settings().changes(scenario)
    return scenario.model_copy(update=changes) if changes else scenario


Step = Callable[[Any], Coroutine[Any, Any, Update]]


class Node(Runnable[Any, Update]):
    """An async step as a runnable. Unlike `RunnableLambda` it never reads the step's source."""

    def __init__(self, step: Step, name: str) -> None:
        self.name = name
        self.step = step

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        return run_shared(self.ainvoke(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        outer = var_child_runnable_config.set(config or {})
        try:
            with collect_findings(log_notes=True) as found:
                update = await self.step(input)
        finally:
            var_child_runnable_config.reset(outer)
        if found.served and isinstance(update, dict):
            return {"cusp_served": [list(each) for each in sorted(found.served)], **update}
        return update


class Route(Runnable[Any, list[str]]):
    """A router that runs in place. LangGraph would send a plain function to a thread."""

    def __init__(self, router: Callable[[Any], list[str]], name: str = "route") -> None:
        self.name = name
        self._router = router

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> list[str]:
        return self._router(input)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **_: Any
    ) -> list[str]:
        return self._router(input)
