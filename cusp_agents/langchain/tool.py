"""A team as a tool that an agent can call."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from langgraph.prebuilt import InjectedState
from pydantic import BaseModel, Field, PrivateAttr

from cusp_agents.errors import InputError
from cusp_agents.graph.intake import latest_pictures
from cusp_agents.graph.state import Json, fields_of
from cusp_agents.langchain.consultant import Consultant, Members, team_of
from cusp_agents.support.sync import run_shared

_TOLD = ("answer", "doubt", "uncertainty", "conflict", "degraded", "explanation", "error")


class ToolQuestion(BaseModel):
    """A question for the team."""

    question: str = Field(description="A question with a short answer, which stands on its own.")
    choices: list[str] = Field([], description="The possible answers, if they are known.")
    images: list[str] = Field(
        [], description="Paths or URLs of pictures. Leave it out for the conversation's latest."
    )
    state: Annotated[Any, InjectedState] = None


class CuspTool(BaseTool):
    """Gives the agent a team's answer and its doubt. The message's artifact has all the scores.

    A model chooses `images`, so they come only from the scenario's folder and hosts.
    """

    name: str = "ask_team"
    description: str = (
        "Ask several independent vision-language models one question, about the conversation's "
        "pictures or without any. Gives their pooled answer, and its doubt from 0 (sure) to 1. "
        "Do not rely on an answer that is degraded, or whose doubt is high or null."
    )
    args_schema: ArgsSchema | None = ToolQuestion
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    _consultant: Consultant = PrivateAttr()

    def __init__(
        self, team: Members = "demo", *, record: str | Path | None = None, **options: Any
    ) -> None:
        super().__init__(**{"handle_tool_error": True, **options})
        self._consultant = Consultant(team_of(team), record)

    def _run(self, question: str, **given: Any) -> tuple[str, Json]:
        return run_shared(self._ask(ToolQuestion(question=question, **given), ensure_config()))

    async def _arun(self, question: str, **given: Any) -> tuple[str, Json]:
        return await self._ask(ToolQuestion(question=question, **given), ensure_config())

    async def _ask(self, asked: ToolQuestion, config: RunnableConfig) -> tuple[str, Json]:
        conversation = fields_of(asked.state or {}).get("messages", ())
        pictures = asked.images or latest_pictures(conversation)
        blocks: list[str | Json] = [{"type": "image", "url": each} for each in pictures]
        message = HumanMessage([*blocks, asked.question])
        try:
            reply, _ = await self._consultant.consult([message], config, choices=asked.choices)
        except InputError as error:  # which the agent can mend
            raise ToolException(str(error)) from None
        scores = reply.response_metadata["cusp"]
        told = {k: round(v, 2) if isinstance(v := scores[k], float) else v for k in _TOLD}
        if scores["answer"] is None:  # the explanation would give a withheld answer away
            told["explanation"] = reply.text
        return json.dumps(told, ensure_ascii=False), scores
