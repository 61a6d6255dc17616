import json
from typing import Literal

import pytest
from langchain_core.callbacks import BaseCallbackHandler, get_usage_metadata_callback
from langchain_core.exceptions import OutputParserException
from langchain_tests.unit_tests import ChatModelUnitTests
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from cusp_agents import Team
from cusp_agents.errors import BackendError, InputError
from cusp_agents.langchain import ChatCusp
from cusp_agents.testing import ScriptedBackend
from tests.langchain.models import QUESTION, Scripted, asking, gated, team_saying


@pytest.mark.filterwarnings("ignore:ChatCusp ignores 'api_key'")
class TestStandard(ChatModelUnitTests):
    chat_model_class = ChatCusp

    @property
    def chat_model_params(self):
        return {"team": team_saying()}

    @pytest.fixture
    def benchmark(self):
        return lambda work: work()

    @pytest.fixture
    def snapshot(self):
        """A team holds live objects, so the model is not serializable."""


async def test_each_way_of_calling_gives_the_answer_and_its_scores():
    model = ChatCusp(team_saying(), temperature=0)
    replies = [model.invoke([asking()]), await model.ainvoke(QUESTION), *model.stream(QUESTION)]
    replies += [*model.batch([QUESTION] * 2), model.invoke("Which?", choices=["green", "red"])]
    assert {(r.text, r.response_metadata["cusp"]["doubt"]) for r in replies} == {("red", 0.25)}
    assert model.invoke(QUESTION, stop=["d"]).text == "re"
    with pytest.raises(InputError, match="did you mean 'samples'"):
        model.invoke(QUESTION, sample=3)


def test_a_failure_raises_so_that_a_fallback_answers_and_a_gate_abstains(tmp_path):
    broken = ChatCusp(team_saying(ValueError("no"), ValueError("no")))
    with pytest.raises(BackendError, match="the team has no answer"):
        broken.invoke(QUESTION)
    assert broken.with_fallbacks([Scripted(replies=["mine"])]).invoke(QUESTION).text == "mine"
    reply = ChatCusp(gated(team_saying(), tmp_path, 0.1)).invoke(QUESTION)
    assert ("not sure" in reply.text, reply.response_metadata["cusp"]["answer"]) == (True, None)


def test_callbacks_see_every_call_once_beneath_the_model():
    class Runs(BaseCallbackHandler):
        models, parents = [], []

        def on_chat_model_start(self, serialized, messages, *, metadata, parent_run_id, **_):
            self.models.append(metadata["ls_model_name"])
            self.parents.append(parent_run_id)

    chat = Scripted(replies=["red"], model_name="chat")
    team = Team.of([ScriptedBackend("red", model="own"), chat.with_retry()])
    with get_usage_metadata_callback() as usage:
        reply = ChatCusp(team).invoke(QUESTION, {"callbacks": [Runs()]}, samples=2)
    assert sorted(Runs.models) == ["chat", "chat", "chat", "ensemble", "own"]
    assert Runs.parents.count(None) == 1
    totals = {name: used["total_tokens"] for name, used in usage.usage_metadata.items()}
    assert (totals.keys(), totals["chat"]) == ({"own", "chat"}, 18)
    assert reply.usage_metadata["total_tokens"] == sum(totals.values())


class Size(BaseModel):
    width: float


class Scene(BaseModel):
    colour: Literal["green", "red"]
    count: int = Field(description="How many squares there are")
    plain: bool
    size: Size
    shapes: list[str]
    owner: str | None
    doubt: float


def scene(colour, **changes):
    said = {"colour": colour, "count": "3", "plain": "no", "size": {"width": "-2.5"}}
    return json.dumps(said | {"shapes": ["square", "circle"], "owner": None} | changes)


def test_structured_output_pools_each_field():
    class Count(TypedDict):
        count: int

    model = ChatCusp(team_saying(scene("green"), scene("red")))
    assert model.with_structured_output(Count).invoke([asking("Count.")]) == {"count": 3}
    found = model.with_structured_output(Scene, include_raw=True).invoke("Look.")
    assert (found["parsed"].doubt, found["parsed"].size) == (0.5, Size(width=-2.5))
    assert found["raw"].response_metadata["cusp"]["fields"]["colour"]["dissenters"] == ["b"]
    schema = {"properties": {"colour": {"type": "integer"}}, "required": ["colour"]}
    with pytest.raises(OutputParserException, match='"green" does not fit'):
        model.with_structured_output(schema).invoke("Look.")
    degraded = ChatCusp(team_saying(scene("green"), scene("green", count="many")))
    with pytest.raises(OutputParserException, match="there is no 'doubt'"):
        degraded.with_structured_output(Scene).invoke("Look.")
