import json

from langchain.agents import create_agent
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests

from cusp_agents.langchain import CuspTool
from tests.langchain.models import Scripted, asking, calling, colours_seen, team_saying


class Example:
    tool_constructor = CuspTool
    tool_invoke_params_example = {"question": "Which colour?", "choices": ["red", "green"]}

    @property
    def tool_constructor_params(self):
        return {"team": team_saying()}


class TestStandard(Example, ToolsUnitTests):
    pass


class TestStandardCalls(Example, ToolsIntegrationTests):
    pass


def test_an_agent_asks_about_the_conversations_picture_and_no_sample_is_streamed():
    tool = CuspTool(team := team_saying())
    shown = convert_to_openai_tool(tool)["function"]["parameters"]["properties"]
    assert list(shown) == ["question", "choices", "images"]
    llm = Scripted(replies=[calling("ask_team", question="Which colour?"), "It is red."])
    agent = create_agent(llm, [tool])
    stream = agent.stream({"messages": [asking()]}, stream_mode="messages", subgraphs=True)
    _, result, _ = (message for _, (message, _) in stream)
    assert json.loads(result.text).items() >= {"answer": "red", "doubt": 0.25}.items()
    assert result.artifact["signals"]["uncertainty"] > 0
    assert colours_seen(team.requests[0]) == [(255, 0, 0)]


def test_a_path_that_a_model_chooses_must_be_in_the_folder(picture):
    asked = {"question": "Which colour?", "images": [str(picture)]}
    assert "is not in images.folder" in CuspTool(team_saying()).invoke(asked)
    allowed = team_saying(**{"images.folder": str(picture.parent)})
    assert json.loads(CuspTool(allowed).invoke(asked))["answer"] == "red"
