"""A scripted chat model, small teams and messages."""

import base64
import io

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from PIL import Image

from cusp_agents import Gate, Team
from cusp_agents.calibration.gate import Logistic, gate_identity
from cusp_agents.testing import ScriptedBackend

QUESTION = "Which colour?\nA. red\nB. green"


class Scripted(BaseChatModel):
    """Gives `replies` in turn, and then the last again. Its copies share `calls`."""

    replies: list
    calls: list = []
    model_name: str = "scripted-chat"
    temperature: float = 0

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self.replies[min(len(self.calls), len(self.replies) - 1)]
        self.calls.append({"messages": messages, "temperature": self.temperature, **kwargs})
        if isinstance(reply, Exception):
            raise reply
        message = AIMessage(reply) if isinstance(reply, str) else reply.model_copy()
        message.usage_metadata = {"input_tokens": 5, "output_tokens": 1, "total_tokens": 6}
        message.response_metadata = {"model_name": self.model_name}
        return ChatResult(generations=[ChatGeneration(message=message)])

    def bind_tools(self, tools, **kwargs):
        return self


def calling(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": "call-1"}])


def team_saying(a="red", b=("red", "green"), **overrides):
    """By default, three quarters of the pool are on red."""
    members = {"a": ScriptedBackend(a, model="a"), "b": ScriptedBackend(b, model="b")}
    team = Team.of(members, overrides={"samples": 4, "judge.kind": "exact", **overrides})
    team.requests = members["a"].requests
    return team


def gate_for(team, path, threshold, otherwise="ask"):
    Gate(
        signal="doubt",
        threshold=threshold,
        error_map=Logistic(intercept=0, weights={"doubt": 1}),
        risk=0.1,
        delta=0.1,
        scenario=gate_identity(team.scenario, team.prompts.hashes),
    ).save(path)
    return {"file": str(path), "otherwise": otherwise}


def gated(team, folder, threshold):
    return team.changed({"gate": gate_for(team, folder / "gate.json", threshold)})


def png(colour="red"):
    Image.new("RGB", (24, 16), colour).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def encoded(colour="red"):
    return base64.b64encode(png(colour)).decode()


def asking(text=QUESTION, colour="red"):
    block = {"type": "image", "base64": encoded(colour), "mime_type": "image/png"}
    return HumanMessage([block, {"type": "text", "text": text}])


def colours_seen(request):
    return [image.open().getpixel((0, 0)) for image in request.images]
