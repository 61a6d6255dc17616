"""The first node, which checks the question and sets out the protocol."""

from typing import Any

from cusp_agents import limits
from cusp_agents.datasets.options import split_options
from cusp_agents.errors import InputError, LimitError
from cusp_agents.graph.context import call_settings
from cusp_agents.graph.conversation import read_conversation
from cusp_agents.graph.nodes.base import Node
from cusp_agents.graph.pictures import admitted, images_of
from cusp_agents.graph.state import TeamState, Update
from cusp_agents.graph.team import Team
from cusp_agents.graph.turns import GraphTurn
from cusp_agents.plans import Plan
from cusp_agents.records import Question
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.text import encodable

_FRESH: Update = {"instruction": "", "instructions": {}, "step": 0, "wave": 0} | dict.fromkeys(
    ("evidence", "rounds", "statement", "uncertainty", "conflict"),
)
_UNKNOWN: Update = dict.fromkeys(("caption", "crop", "answer", "decision", "error", "failed_role"))


def checked_question(
    text: object, choices: object, hint: object, images: object, id: object = ""
) -> Question:
    """A user's question within the limits. `images` are references."""
    if not (isinstance(choices, list | tuple) and isinstance(images, list | tuple)):
        raise InputError("choices and images must each be a list")
    texts = [text, hint, *choices, *images]
    if not all(isinstance(each, str) for each in texts):
        raise InputError("the question, its hint, each choice and each image path must be text")
    if not (str(text).strip() or (images and choices)):
        raise InputError("the question is empty: give its text")
    if not all(choice.strip() for choice in choices):
        raise InputError("a choice is empty: fill it in or remove it")
    if len(choices) > limits.OPTIONS:
        raise LimitError(f"{len(choices):,} options are over the limit of {limits.OPTIONS}")
    if len(images) > limits.IMAGES_PER_QUESTION:
        raise LimitError(
            f"{len(images):,} images are over the limit of {limits.IMAGES_PER_QUESTION}"
        )
    if max(len(str(each)) for each in (text, hint, *choices)) > limits.TEXT_CHARS:
        raise LimitError(f"a text is over {limits.TEXT_CHARS:,} characters: shorten it")
    return Question(
        id=str(id or fingerprint(texts)[:8]),
        text=encodable(str(text)),
        hint=encodable(str(hint)),
        choices=[encodable(choice) for choice in choices],
        images=list(images),
    )


def _given(state: TeamState) -> list[Any]:
    """The pictures of `image`, which may be one or several, and of `images`."""
    one: Any = state.get("image") or []
    many = state.get("images") or []
    if not isinstance(many, list | tuple):
        raise InputError("choices and images must each be a list")
    return [*(one if isinstance(one, list | tuple) else [one]), *many]


def intake_node(team: Team, plan: Plan | None = None) -> Node:
    """Checks the question, and clears what an earlier one left. `plan` replaces the scenario's."""
    protocol = team.checked(plan or team.plan).model_dump(mode="json")
    structured = "output_schema" in protocol

    async def step(state: TeamState) -> Update:
        given, settings = _given(state), call_settings()
        if team.gate and (changed := settings.changes(team.scenario).keys() - {"seed"}):
            raise InputError(f"the gate holds for one value of '{min(changed)}': leave it out")
        text = state.get("question") or ""
        choices = state.get("choices") or settings.choices
        hint = state.get("hint") or settings.hint
        in_chat = bool(state.get("messages")) and not (text or (given and choices))
        checked_question(text or "?", choices, hint, [""] * len(given))  # before reading any image
        images = [await admitted(team, source) for source in given]
        if in_chat:
            text, hint, images = await read_conversation(team, state["messages"], hint, images)
            if not (choices or structured):
                text, choices = split_options(text, None) or (text, choices)
        if structured and choices:
            raise InputError("a structured answer has no choices: make them an enum of the schema")
        question = checked_question(text, choices, hint, images, state.get("id"))
        await images_of(team, question)
        turn = GraphTurn.begun(team.scenario, state.get("id"), in_chat=True) if in_chat else None
        asked = {"asked": question.model_dump(mode="json"), "plan": protocol}
        return _FRESH | _UNKNOWN | asked | {"cusp_turn": turn and turn.model_dump(mode="json")}

    return Node(step, "intake")
